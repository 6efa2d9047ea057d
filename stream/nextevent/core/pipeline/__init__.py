"""From a batch of events to lists, accuracy and changes of state. Start at `pipeline.py`.

This code writes nothing, and has no clock but the one that it is given. It reaches stored subjects
through a cache, and leaves the storing and the sending to a runtime, so both runtimes give the same
results.
"""
