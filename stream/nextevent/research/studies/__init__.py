"""Offline work: the paper's experiment, choosing K, listing rules, and generalisation bounds."""
