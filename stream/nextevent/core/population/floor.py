"""`--min-subjects`: the counts that may be shown, so that none tells of a handful of subjects.

A count can tell by what it leaves over. "6 of 6" says that everyone with a had b, and "7 of 19"
beside "20 had a" says that one subject had b first. Withholding such rules would lose the strongest
ones, so they are shown as bounds, "at least so many of so many": `together` is only ever lowered,
and `support` only raised. Scores and rates must be worked out from the bounds, or they would give
the exact counts away.

`least` is the floor. At 1, every count is shown as it is.
"""

from nextevent.kernels.arrays import Ints
from nextevent.kernels.jit import compiled, kernel


@compiled
def shown_count(count: int, subjects: int, least: int) -> int:
    """How many of all subjects had an item, leaving `least` who did not. 0 if too few to show.

    >>> [shown_count(count, 100, 5) for count in (4, 5, 95, 97, 100)]
    [0, 5, 95, 95, 95]
    """
    if least == 1:
        return count
    shown = min(count, subjects - least)
    return shown if shown >= least else 0


@compiled
def shown_rule(
    together: int, support: int, had_a: int, had_b: int, subjects: int, least: int
) -> tuple[int, int]:
    """The counts to show for a -> b. `together` is 0 if the rule may not be shown.

    `had_a` and `had_b` are the true numbers who ever had each. With them as they are shown, every
    group that a reader can work out is empty or has `least` subjects, and `support` has `least` who
    did not go on to b.

    >>> shown_rule(7, 19, 20, 30, 100, 5), shown_rule(20, 20, 20, 30, 100, 5)
    ((7, 20), (15, 20))
    >>> shown_rule(6, 6, 6, 30, 100, 5)
    (0, 6)
    """
    if least == 1:
        return together, support
    shown_a = shown_count(had_a, subjects, least)
    shown_b = shown_count(had_b, subjects, least)
    if shown_a - support < least:
        # The few who are not at risk join those who are: all with a, or all, if nearly all had a.
        support = max(support, had_a if shown_a == had_a else subjects)
    had_b_first = max(0, shown_a - support)
    together = min(together, support - least, shown_b)
    while together >= least:
        b_otherwise = shown_b - together
        b_without_a = b_otherwise - had_b_first
        neither = subjects - shown_b - (support - together)
        if not (0 < b_otherwise < least or 0 < b_without_a < least or 0 < neither < least):
            return together, support
        together -= 1
    return 0, support


@kernel
def _bound_row(
    together: Ints, supports: Ints, had_a: int, had_b: Ints, subjects: int, least: int
) -> None:
    for at in range(len(together)):
        together[at], supports[at] = shown_rule(
            together[at], supports[at], had_a, had_b[at], subjects, least
        )


def shown_row(
    together: Ints, supports: Ints, had_a: int, had_b: Ints, subjects: int, least: int
) -> tuple[Ints, Ints]:
    """As `shown_rule`, for all the rules from one item."""
    if least > 1:
        together = together.astype("i4")
        supports = supports.astype("i4")
        _bound_row(together, supports, had_a, had_b, subjects, least)
    return together, supports
