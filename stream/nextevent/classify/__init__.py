"""Classifiers that a person can check. Only `estimators` needs scikit-learn."""
