"""The lists that a shop shows besides the next item: one file for each. See docs/placements.md."""
