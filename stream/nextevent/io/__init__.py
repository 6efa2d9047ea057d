"""Turns files and feeds into batches of events.

feeds/ decodes single records, from any source. files.py is the way into a file, and tables/ reads
those that are not JSON. The settings import registry.py, so this module imports nothing.
"""
