"""Ranked lists as arrays, which kernels append to."""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Rows
from nextevent.kernels.jit import part
from nextevent.rules.board import LEFT_SIDE

ENTRY = np.dtype(
    [
        ("score", "f8"),
        ("together", "f8"),  # The subject's own counts.
        ("support", "f8"),
        ("prior_together", "f8"),  # The counts behind the prior; 0 if it has none.
        ("prior_support", "f8"),
        ("base_rate", "f8"),  # The share of all patients with the item; 0 if it is not shown.
        ("item", "i4"),
        *LEFT_SIDE,
        ("lender", "i4"),  # The item whose population row gave those, if one did.
        ("within", "i4"),  # If not 0, the count is of pairs at most so many places apart.
        ("score_text", "i4"),
        ("start", "i4"),  # Where its text is in the output, once written.
        ("end", "i4"),
        ("from_population", "?"),
        ("has_other", "?"),  # Whether both sides' counts are shown.
    ],
    align=True,
)
_USED = np.dtype([("entries", "i8"), ("picks", "i8"), ("lists", "i8")])


class Lists(NamedTuple):
    """List n is `picks[ends[n] : ends[n + 1]]`, as indexes into `entries`."""

    entries: Rows
    picks: Ints
    ends: Ints
    used: Rows


def no_lists() -> Lists:
    return Lists(
        np.zeros(1, ENTRY), np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, _USED)
    )


@part
def pick(lists: Lists, entry: int) -> None:
    lists.picks[lists.used[0].picks] = entry
    lists.used[0].picks += 1


@part
def end_list(lists: Lists) -> None:
    used = lists.used[0]
    used.lists += 1
    lists.ends[used.lists] = used.picks
