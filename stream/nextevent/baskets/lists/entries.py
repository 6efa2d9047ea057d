"""Ranked lists as arrays, which kernels append to and `rendering` turns into JSON.

An *entry* is one item with its score and its explanation. Consecutive lists of a basket are much
alike, so a list is only a sequence of *picks* among the entries, and lists may share an entry.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints, Records
from nextevent.kernels.jit import compiled

# The kinds of cause, as in `baskets.records.Because`.
NO_KIND = 0
RULE = 1
POPULAR = 2
HABIT = 3
INTERVAL = 4
TREND = 5
TASTE = 6
SUBSTITUTE = 7

LEFT_SIDE = [("first", "i4"), ("second", "i4"), ("third", "i4"), ("unless", "i4")]
"""Up to three items and one negation. Those that a rule lacks are NOTHING."""
ENTRY = np.dtype(
    [
        ("score", "f8"),
        ("together", "f8"),  # The subject's own counts.
        ("support", "f8"),
        ("prior_together", "f8"),  # The counts behind the prior; 0 if it has none.
        ("prior_support", "f8"),
        ("base_rate", "f8"),  # The share of all subjects with the item; 0 if it is not shown.
        ("cause_together", "f8"),  # These five hold what the `kind` of cause calls for.
        ("cause_support", "f8"),
        ("cause_days", "f8"),
        ("cause_days_since", "f8"),
        ("cause_item", "i4"),
        ("kind", "i4"),
        ("item", "i4"),
        *LEFT_SIDE,
        ("prior_left", "i4"),  # The item whose population row gave the prior, if one did.
        ("within", "i4"),  # If not 0, the count is of pairs at most so many places apart.
        ("score_text", "i4"),  # These three are for `rendering`.
        ("text_start", "i4"),
        ("text_end", "i4"),
        ("from_population", "?"),  # Whether the prior's counts are the main explanation.
        ("is_bound", "?"),  # Whether any of its counts is a bound: see `population.floor`.
        ("has_other", "?"),  # Whether the other side's counts are shown too.
    ],
    align=True,
)
_USED = np.dtype([("entries", "i8"), ("picks", "i8"), ("lists", "i8")])


class Lists(NamedTuple):
    """List n is `picks[ends[n] : ends[n + 1]]`, as indexes into `entries`."""

    entries: Records
    picks: Ints
    ends: Ints
    used: Records
    """One record: how many entries, picks and lists there are."""


def no_lists() -> Lists:
    return Lists(
        np.zeros(1, ENTRY), np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, _USED)
    )


@compiled
def new_entry(lists: Lists, item: int, score: float) -> int:
    """The index of a new entry, whose explanation is still blank."""
    index = lists.used[0].entries
    lists.used[0].entries += 1
    entry = lists.entries[index]
    entry.item = item
    entry.score = score
    entry.first = entry.second = entry.third = entry.unless = entry.prior_left = NOTHING
    entry.together = entry.support = entry.prior_together = entry.prior_support = 0.0
    entry.base_rate = 0.0
    entry.within = 0
    entry.kind = NO_KIND
    entry.from_population = entry.has_other = entry.is_bound = False
    return int(index)


@compiled
def pick(lists: Lists, entry: int) -> None:
    lists.picks[lists.used[0].picks] = entry
    lists.used[0].picks += 1


@compiled
def end_list(lists: Lists) -> None:
    used = lists.used[0]
    used.lists += 1
    lists.ends[used.lists] = used.picks
