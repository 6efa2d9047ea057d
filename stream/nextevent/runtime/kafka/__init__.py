"""The Kafka runtime: the only importer of Faust and aiokafka.

Start at `worker`, the fetch loop, and `partition`, which holds the one commit. `topics` names the
topics, and `internals` holds all that depends on private names of the two libraries.
"""
