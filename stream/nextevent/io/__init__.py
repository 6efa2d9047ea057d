"""Turns files and feeds into batches of events.

feeds/ decodes single records, from a file, a topic or a request. files.py is the way into a file,
and tables/ reads those that are rows and columns. Whatever depends on the kind of subject is asked
of the domain's `Sources` (sources.py).
"""
