"""Statistics over all subjects: their counts, where those are kept, and what ranking reads.

All of it is derived from the subjects' histories, so it can always be counted again.
"""
