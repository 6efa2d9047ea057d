"""The models: each scores the items that may come next, and explains each with a rule."""
