"""The worker process: its rounds of fetch, compute and commit. Start at `worker.py`."""
