"""The scores that the blend weighs. Each is 0 for an item of which nothing is known.

docs/blend.md defines them.
"""

from typing import NamedTuple

# The kinds of rule that a score can be explained by.
OWN_FREQUENCY, OWN_RULE, OWN_NEIGHBOUR, POPULARITY, POPULATION_RULE, POPULATION_NEIGHBOUR = range(6)
GROUNDS = 6
VARIES = -1


class Score(NamedTuple):
    name: str
    """Weights are stored by name."""
    ground: int
    first_weight: float


SCORES = (
    Score("frequency", OWN_FREQUENCY, 0.0),
    Score("recent frequency", OWN_FREQUENCY, 0.2),
    Score("share of basket", OWN_FREQUENCY, 0.2),
    Score("bought", OWN_FREQUENCY, 0.0),
    Score("fresh", OWN_FREQUENCY, 0.0),
    Score("lapse", OWN_FREQUENCY, 0.0),
    Score("position", OWN_FREQUENCY, 0.0),
    Score("mean rule", OWN_RULE, 0.2),
    Score("neighbour", OWN_NEIGHBOUR, 0.2),
    Score("follower", OWN_NEIGHBOUR, 0.0),
    Score("adjusted confidence", VARIES, 1.0),
    Score("popularity", POPULARITY, 0.3),
    Score("lift", POPULATION_RULE, 0.5),
    Score("population neighbour", POPULATION_NEIGHBOUR, 0.2),
    Score("population follower", POPULATION_NEIGHBOUR, 0.2),
    Score("population area", POPULATION_NEIGHBOUR, 0.2),
    Score("reverse neighbour", POPULATION_NEIGHBOUR, 0.2),
)
FREQUENCY, RECENT, SHARE, BOUGHT, FRESH, LAPSE, POSITION, MEAN_RULE, NEIGHBOUR, FOLLOWER = range(10)
ADJUSTED, POPULAR, LIFT, CROWD_NEIGHBOUR, CROWD_FOLLOWER, AREA, REVERSE = range(10, len(SCORES))
COUNT = len(SCORES)
GROUND_OF = tuple(score.ground for score in SCORES)
CONTEXTS = 8
"""A score's weight is a sum over these: see `mixing.set_context`."""
