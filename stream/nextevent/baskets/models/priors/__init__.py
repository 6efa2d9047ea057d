"""The priors: what a rule is worth before the subject's own baskets are counted."""
