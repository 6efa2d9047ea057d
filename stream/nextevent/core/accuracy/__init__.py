"""How well the models do: accuracy, shadows, slices, the holdout and the choice of K.

Accuracy scores the list that was served, and a basket is scored before it is learned.
"""
