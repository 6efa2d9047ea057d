"""The papers' offline parts: classifiers, rule sets, bounds and experiments."""
