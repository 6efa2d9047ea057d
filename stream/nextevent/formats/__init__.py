"""Readers and adapters that turn files and feeds into batches of events."""
