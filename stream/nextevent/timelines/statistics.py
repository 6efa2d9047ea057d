"""What the population counts of timelines. Every count is of patients, or of their windows.

Whether a pair is new for a patient depends on their whole record, so `counts` works that out and
sends the pairs as blocks. Numbers and columns are stored with the counts, so they never change.

Of the patients who had a, those in `TRAILS` or `TIES` could no longer get b for the first time. The
rest are *at risk*, and are the denominator of a -> b.

With `--horizon`, a *window* of a is the horizon after an occurrence of it. The first opens at the
first a, and the next at the first a once that has ended, so they never overlap. Its *follow-up* is
how many whole quarters of it the patient's record covers. One that nothing follows is not counted.
"""

from typing import TYPE_CHECKING

from nextevent.core.population.statistic import Declared, ItemSum, Statistic

if TYPE_CHECKING:
    from nextevent.kernels.arrays import Ints


def _at_risk(counts: "Ints") -> "Ints":
    """By cell of a's row, of which the first is (a, a)."""
    ties = counts[:, TIES.column]
    at_risk: Ints = ties[:1].sum() - ties - counts[:, TRAILS.column]
    return at_risk


PATIENTS = Statistic(2, "patients")
"""#(a and b) in patients, each of whom counts once however often the pair recurs in their visits.

A whole basket adds only the patient and the supports.
"""

# The order of first occurrences. Each patient counts once for a pair.
LEADS = Statistic(14, "leads", column=0, is_meeting=True, denominators=_at_risk)
"""a came before b."""
TRAILS = Statistic(15, "trails", column=1, is_meeting=True)
"""a came after b."""
TIES = Statistic(16, "ties", column=2, is_meeting=True)
"""They came in the same moment. So (a, a) is #a."""

RECENT = Statistic(17, "recent", column=3)
"""As `LEADS`, but a counts `RECENT_UNIT`, halved for each moment between its latest time and b."""
RECENT_MOMENTS = 8
RECENT_UNIT = 2 ** (RECENT_MOMENTS - 1)

# The sums' columns are stored, and go on from those of baskets.
FOLLOWERS = ItemSum(18, "followers", column=9, per_right=1, is_of_baskets=False)
"""The sum of a's row of `LEADS`: the first occurrences that came when a was no longer possible."""

# How many women, and how many men, have had each item.
WOMEN = ItemSum(19, "women", column=10, constant=1, is_of_baskets=False)
MEN = ItemSum(20, "men", column=11, constant=1, is_of_baskets=False)

# What happens within the horizon, and for how long patients were followed.
QUARTERS = 4
TICKS = 64
"""The sums measure time in so many parts of the horizon."""

WITHIN = Statistic(21, "within", column=4, denominators=_at_risk)
"""The patients who had a at most the horizon before their first b."""
ONSETS = tuple(Statistic(22 + n, f"onsets {n}", column=5 + n) for n in range(QUARTERS))
"""By quarter: the windows of a in which b first occurred."""
REACHED = tuple(Statistic(31 + n, f"reached {n}", column=9 + n) for n in range(QUARTERS + 1))
"""By follow-up: the windows of a by whose end the patient had had b. So (a, a) is all of them."""

INCIDENT = ItemSum(26, "incident", column=12, constant=1, is_of_baskets=False)
"""The patients who first had the item after their first moment."""
TIME_SINCE = ItemSum(27, "time since", column=13, constant=1, is_of_baskets=False)
"""The ticks from a patient's first occurrence of the item to the end of their record."""
TIME_OBSERVED = ItemSum(28, "time observed", column=14, constant=1, is_of_baskets=False)
"""The ticks of a whole record, counted for its first item. Only the sum over all items matters."""

COLUMNS = (LEADS, TRAILS, TIES, RECENT, WITHIN, *ONSETS, *REACHED)
ITEM_SUMS = (FOLLOWERS, WOMEN, MEN, INCIDENT, TIME_SINCE, TIME_OBSERVED)
DECLARED = Declared(PATIENTS, *COLUMNS, *ITEM_SUMS)


def quarter_of(delay: int, horizon: int) -> int:
    """In which quarter of a window an onset falls. The delay is above 0, up to the horizon."""
    return (QUARTERS * delay - 1) // horizon


def quarters_in(time: int, horizon: int) -> int:
    """The follow-up of a window, if the record goes on for so long after its start."""
    return min(QUARTERS, QUARTERS * time // horizon)


def statistics_of_rules(has_horizon: bool) -> tuple[list[Statistic], list[ItemSum]]:
    """What the rules of every model are made of."""
    pairs = [LEADS, TRAILS, TIES]
    sums = [WOMEN, MEN]
    if has_horizon:
        pairs += WITHIN, *ONSETS, *REACHED
        sums += INCIDENT, TIME_SINCE, TIME_OBSERVED
    return pairs, sums
