"""The papers' offline parts: two classifiers in `classify`, and the rest in `studies`."""
