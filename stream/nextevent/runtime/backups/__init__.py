"""Backing up, restoring and exporting, for either runtime.

Only primary state moves: subjects, marks, the catalogue, what models have learned, totals and input
positions. The population is counted again from the histories, so any partition count will do.
"""
