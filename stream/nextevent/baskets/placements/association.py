"""How far two items go together beyond chance, from the population's counts."""

import math

from nextevent.kernels.jit import compiled

HARDLY_SOLD = 10
"""In fewer baskets than this an item's counts seldom prove anything, and its name is heard too."""

_LEAST_TOGETHER = 3
_Z_95 = 1.96


@compiled
def least_share(count: float, total: float) -> float:
    """The lower end of Wilson's 95% interval for count / total."""
    total = max(total, count)  # On Kafka, a row can be newer than the other item's support.
    spread = _Z_95 * math.sqrt(count * (total - count) / total + _Z_95**2 / 4)
    return (count + _Z_95**2 / 2 - spread) / (total + _Z_95**2)


@compiled
def is_beyond_chance(together: int, support: int, base_rate: float, compared: int) -> bool:
    """Whether `together` of `support` baskets is more than the base rate explains.

    It is a likelihood-ratio test, which holds up for rare items. The bar rises with the number of
    items that are `compared`, since the best of many will always look good.
    """
    expected = support * base_rate
    if together < _LEAST_TOGETHER or together <= expected:
        return False
    evidence = together * math.log(together / expected)
    if support > together:
        evidence += (support - together) * math.log((support - together) / (support - expected))
    return 2 * evidence >= (math.sqrt(2 * math.log(1 + compared)) + 0.7) ** 2
