"""The runtime without a broker: one shard, in one process. Start at `runtime.py`."""
