"""Connecting to a broker, and reading and sending records. It knows nothing of a pipeline."""
