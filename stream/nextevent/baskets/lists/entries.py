"""Ranked lists as arrays, which kernels append to and `rendering` turns into JSON.

An *entry* is one item with its score and its explanation. Consecutive lists of a basket are much
alike, so a list is only a sequence of *picks* among the entries, and lists may share an entry.
"""

from typing import Any, NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints, Record, Records, with_room
from nextevent.kernels.jit import compiled

# The kinds of cause, as in `baskets.records.Because`.
NO_KIND, RULE, POPULAR, HABIT, INTERVAL, TREND, TASTE, VIEWED, SUBSTITUTE = range(9)
# A substitute of the same group, and an item that no model has ranked.
VARIANT, UNRANKED = range(9, 11)
# These rest on a name that is like `cause_item`'s: the listed item's own, or in the second kind
# that of the rule's left side. `cause_together` is the similarity.
SIMILAR, SIMILAR_RULE, SIMILAR_SUBSTITUTE = range(11, 14)
CLEAR_SIMILARITY = 0.35
"""From this up, a shopper is told that two products are similar."""

LEFT_SIDE = [("first", "i4"), ("second", "i4"), ("third", "i4"), ("unless", "i4")]
"""Up to three items and one negation. Those that a rule lacks are NOTHING."""
ENTRY_FIELDS = [
    ("score", "f8"),
    ("together", "f8"),  # The subject's own counts.
    ("support", "f8"),
    ("prior_together", "f8"),  # The counts behind the prior; 0 if it has none.
    ("prior_support", "f8"),
    ("cause_together", "f8"),  # These five hold what the `kind` of cause calls for.
    ("cause_support", "f8"),
    ("cause_days", "f8"),
    ("cause_days_since", "f8"),
    ("quantity", "f8"),  # The shopper's usual, or 0.
    ("cause_item", "i4"),
    ("campaign", "i4"),  # The number of the one that moved it, plus one, or 0.
    ("kind", "i4"),
    ("item", "i4"),
    *LEFT_SIDE,
    ("prior_left", "i4"),  # The item whose population row gave the prior, if one did.
    ("within", "i4"),  # If not 0, the count is of pairs at most so many places apart.
    ("from_population", "?"),  # Whether the prior's counts are the main explanation.
    ("has_other", "?"),  # Whether the other side's counts are shown too.
    (
        "is_altered",
        "?",
    ),  # Whether the controls have changed it, so that no other list may share it.
    ("text_start", "i8"),  # Where `rendering` has written it.
    ("text_end", "i8"),
]
_NO_ITEM: Any = np.int32(NOTHING)
"""Of the fields' own type, since a kernel can loop only over a tuple of one type."""
_USED = np.dtype([("entries", "i8"), ("picks", "i8"), ("lists", "i8")])


class Lists(NamedTuple):
    """List n is `picks[ends[n] : ends[n + 1]]`, as indexes into `entries`."""

    entries: Records
    picks: Ints
    ends: Ints
    used: Records
    """One record: how many entries, picks and lists there are."""
    blank: Records
    """One entry, all zeros, from which each new one starts."""


def no_lists(entry_type: np.dtype) -> Lists:
    picks, ends = np.zeros(1, np.int32), np.zeros(1, np.int32)
    return Lists(np.zeros(1, entry_type), picks, ends, np.zeros(1, _USED), np.zeros(1, entry_type))


def with_room_for(lists: Lists, picks: int) -> Lists:
    """There are never more entries than picks, nor more lists than room was asked for."""
    entries, picked, ends = (with_room(each, picks) for each in lists[:3])
    return Lists(entries, picked, ends, lists.used, lists.blank)


@compiled
def new_entry(lists: Lists, item: int, score: float) -> int:
    """The index of a new entry, whose explanation is still blank."""
    index = lists.used[0].entries
    lists.used[0].entries += 1
    lists.entries[index] = lists.blank[0]
    entry = lists.entries[index]
    entry.item = item
    entry.score = score
    entry.first = entry.second = entry.third = entry.unless = entry.prior_left = NOTHING
    return int(index)


@compiled
def copy_entry(lists: Lists, original: int) -> int:
    index = new_entry(lists, NOTHING, 0.0)
    lists.entries[index] = lists.entries[original]
    return index


@compiled
def give_similar(entry: Record, kind: int, item: int, similarity: float) -> None:
    entry.kind = kind
    entry.cause_item = item
    entry.cause_together = round(100 * similarity) / 100


@compiled
def counts_of(entry: Record, of_prior: bool) -> tuple[float, float]:
    """#(a and b) and #a, either the prior's or the subject's own."""
    if of_prior:
        return entry.prior_together, entry.prior_support
    return entry.together, entry.support


@compiled
def left_side_of(entry: Record, of_prior: bool) -> tuple[int, int, int]:
    """A prior that came from a population row has that row's one item on its left."""
    if of_prior and entry.prior_left != NOTHING:
        return entry.prior_left, _NO_ITEM, _NO_ITEM
    return entry.first, entry.second, entry.third


@compiled
def pick(lists: Lists, entry: int) -> None:
    lists.picks[lists.used[0].picks] = entry
    lists.used[0].picks += 1


@compiled
def end_list(lists: Lists) -> None:
    used = lists.used[0]
    used.lists += 1
    lists.ends[used.lists] = used.picks
