"""`sequential`, the default model: adjusted confidence over rules that say what comes next.

`model` joins it to the pipeline, `scores` has the formulas, and `scorer` answers the ranking loop.
"""
