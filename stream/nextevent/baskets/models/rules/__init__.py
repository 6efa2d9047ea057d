"""What every rule model shares: it scores an item by its best rule a -> b.

A rule model's own file gives only a `ScoringRule`. This package finds the left sides, counts them
in the subject's history, asks the prior, and keeps each candidate's best rule as its explanation.
"""
