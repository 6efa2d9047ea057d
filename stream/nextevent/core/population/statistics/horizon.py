"""What happens within `--horizon` on timelines, and for how long patients were followed.

A *window* of a is the horizon after an occurrence of it. The first opens at the first a, and the
next at the first a once that has ended, so they never overlap. Its *follow-up* is how many whole
quarters of it the patient's record covers. One that nothing follows is not counted.
"""

from nextevent.core.population.statistic import ItemSum, Statistic

QUARTERS = 4
TICKS = 64
"""The sums measure time in so many parts of the horizon."""

WITHIN = Statistic(21, "within", is_column=True)
"""The patients who had a at most the horizon before their first b."""
ONSETS = tuple(Statistic(22 + n, f"onsets {n}", is_column=True) for n in range(QUARTERS))
"""By quarter: the windows of a in which b first occurred."""
REACHED = tuple(Statistic(31 + n, f"reached {n}", is_column=True) for n in range(QUARTERS + 1))
"""By follow-up: the windows of a by whose end the patient had had b. So (a, a) is all of them."""

INCIDENT = ItemSum(26, "incident", constant=1, is_of_baskets=False)
"""The patients who first had the item after their first moment."""
TIME_SINCE = ItemSum(27, "time since", constant=1, is_of_baskets=False)
"""The ticks from a patient's first occurrence of the item to the end of their record."""
TIME_OBSERVED = ItemSum(28, "time observed", constant=1, is_of_baskets=False)
"""The ticks of a whole record, counted for its first item. Only the sum over all items matters."""


def quarter_of(delay: int, horizon: int) -> int:
    """In which quarter of a window an onset falls. The delay is above 0, up to the horizon."""
    return (QUARTERS * delay - 1) // horizon


def quarters_in(time: int, horizon: int) -> int:
    """The follow-up of a window, if the record goes on for so long after its start."""
    return min(QUARTERS, QUARTERS * time // horizon)
