"""The Kafka runtime: the only importer of Faust and aiokafka.

Start at `worker/worker.py`, which has the rounds and the order of a commit. Each folder imports
only those after it:

- `worker`: the process that owns partitions, and turns their events into lists
- `tools`: what the other commands do to a pipeline, such as `publish`, `backup` and `reset`
- `exchange`: what is in the records that partitions get from producers and from each other
- `commits`: exactly once, which is the transaction, the changelog and who may write it
- `topics`: a pipeline's topics, and what its workers have agreed on in them
- `client`: connecting, reading and sending. It knows nothing of pipelines
"""
