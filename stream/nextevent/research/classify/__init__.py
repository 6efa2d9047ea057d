"""Two-class classifiers that a person can check: Bayesian rule sets, and the max-score list.

Both take `examples` and give a `decision_list`, which is all that is saved or needed to predict.
`max_score` counts left sides. `rule_sets` searches: `annealing` tries `moves`, scored by
`posterior` over rows held as `bitsets`. Only `estimators` needs scikit-learn.
"""
