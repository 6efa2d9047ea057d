"""The reasons that the blend can give for an item. Each feature speaks for one of them."""

# The first four are rules, with an item of the basket on their left. They are counted in the
# subject's own baskets or in everybody's, and a neighbour's only where the two were added close by.
OWN_RULE = 0
OWN_NEIGHBOUR = 1
POPULATION_RULE = 2
POPULATION_NEIGHBOUR = 3
RULE_KINDS = 4

HABIT = 4
INTERVAL = 5
POPULARITY = 6
TASTE = 7
SIMILAR = 8
"""Its name is like that of an item of the basket."""
COUNT = 9

NONE = 9
"""For a feature that is never given as the reason."""
VARIES = 10
"""For a feature that says for each candidate which cause it speaks for, in `varying_cause`."""
