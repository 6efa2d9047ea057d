"""What the population counts of timelines. Every count is of patients, or of their windows.

Whether a pair is new for a patient depends on their whole record, so `counts` works that out and
sends the pairs as blocks. Numbers and columns are stored with the counts, so they never change.

Of the patients who had a, those in `TRAILS` or `TIES` could no longer get b for the first time. The
rest are *at risk*, and are the denominator of a -> b.

With `--horizon` there are life tables too: see `risk.windows`.
"""

from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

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

WITHIN = Statistic(21, "within", column=4, denominators=_at_risk)
"""The patients who had a at most the horizon before their first b."""

# A life table has four counts for each of its bins, which are quarters of the horizon. These are
# the lanes at which each count starts.
BINS = 8
EXPOSED, ONSETS, ENDS, IN_CONTACT = range(0, 4 * BINS, BINS)
LANES = range(4 * BINS)

WINDOWS = tuple(Statistic(36, f"windows {n}", column=5 + n, lane=n) for n in LANES)
"""(a, a) is the life table of a's windows, and (a, b) the part of it that is of patients with b."""


class Cohort(NamedTuple):
    """The life tables of some windows that open whatever the patient has had."""

    parts: tuple[ItemSum, ...]
    """By lane, as (a, b)."""
    totals: tuple[ItemSum, ...]
    """As (a, a). They are counted for a patient's first item, and summed over all items."""


def _table(number: int, name: str, place: int) -> tuple[ItemSum, ...]:
    first = _FIRST_TABLE + place * len(LANES)
    return tuple(
        ItemSum(number, f"{name} {n}", first + n, constant=1, is_of_baskets=False, lane=n)
        for n in LANES
    )


_FIRST_TABLE = 13
HAVE_LEFT = ItemSum(37, "have left", column=12, constant=1, is_of_baskets=False)
"""The patients with a stated end of follow-up. It is counted as a cohort's totals are."""
NEW_PATIENTS = Cohort(_table(38, "new", 0), _table(39, "new total", 1))
KNOWN_PATIENTS = Cohort(_table(40, "known", 2), _table(41, "known total", 3))
_OF_RISKS = HAVE_LEFT, *chain(*NEW_PATIENTS, *KNOWN_PATIENTS)

COLUMNS = (LEADS, TRAILS, TIES, RECENT, WITHIN, *WINDOWS)
ITEM_SUMS = (FOLLOWERS, WOMEN, MEN, *_OF_RISKS)
_RETIRED = sum(1 << number for number in (*range(22, 29), *range(31, 36)))
DECLARED = Declared(PATIENTS, *COLUMNS, *ITEM_SUMS, retired=_RETIRED)


def statistics_of_rules(has_horizon: bool) -> tuple[list[Statistic], list[ItemSum]]:
    """What the rules of every model are made of."""
    pairs = [LEADS, TRAILS, TIES]
    sums = [WOMEN, MEN]
    if has_horizon:
        pairs += WITHIN, *WINDOWS
        sums += _OF_RISKS
    return pairs, sums
