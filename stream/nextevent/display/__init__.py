"""What a person is shown, by the commands, the demos and the report alike.

`terminal` has tables and progress bars, `accuracy` the totals of a run, and `reasons` the counts
behind a recommendation in words.
"""
