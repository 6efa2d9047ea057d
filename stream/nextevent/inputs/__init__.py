"""Readers that turn files into batches of events."""
