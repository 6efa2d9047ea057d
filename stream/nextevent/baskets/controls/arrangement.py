"""What the controls ask of one ranking, as the arrays that `arranging` takes.

A set of campaigns is a row of 64-bit *words*, with one bit for each. An *offer* is an item that
might be listed: one of the model's candidates, or an *extra* that the controls bring.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.catalogue.catalogue import TRAIT
from nextevent.kernels.arrays import Bools, Ints, Longs, Records
from nextevent.kernels.vocabulary import NO_ITEMS

WORD = 64

# The rows of `Arrangement.sets`. The first two are the campaigns of this place and time: those that
# hold now, and those that wait for their `with`. The kernel keeps `ON` for the cart so far.
ALWAYS, IF_TRIGGERED, HIDING, BOOSTING, PINNING, ON = range(6)
# The last index of `Arrangement.campaigns_of`: whether an item is one of a campaign's products, or
# is in its `with`.
MEMBER, TRIGGER = range(2)

CAMPAIGN = np.dtype(
    [
        ("boost", "f8"),
        ("pin", "i8"),  # The place, from 1.
        ("first", "i8"),  # A pin's products are `pinned[first:last]`.
        ("last", "i8"),
    ]
)

# What an extra is there for.
WITHHELD, OWN_SIZE, VIEW, VARIANT, FILLER = range(5)
EXTRA = np.dtype(
    [
        ("item", "i4"),
        ("role", "i4"),
        ("chance", "f8"),  # For a view: that it leads to this item.
        ("kind", "i4"),  # These four go into its entry's explanation.
        ("cause_item", "i4"),
        ("cause_together", "f8"),
        ("cause_support", "f8"),
    ],
    align=True,
)
NO_EXTRAS = np.zeros(0, EXTRA)

OFFER = np.dtype(
    [
        ("tier", "f8"),
        ("score", "f8"),
        ("strongest", "f8"),  # The largest part of its score so far.
        ("item", "i4"),
        ("candidate", "i4"),  # The model's number for it, or NOTHING.
        ("extra", "i4"),  # The one that explains it, or NOTHING.
        ("campaign", "i4"),  # The one that moved it, or NOTHING.
        ("is_out", "?"),
        ("is_outsized", "?"),  # Whether the shopper's own size has taken its place.
        ("is_own", "?"),
        ("heap", "i4"),  # These two are not the offer's: they are cells of two arrays of offers.
        ("placed", "i4"),
    ],
    align=True,
)

# By the number of a group, or of a category. A field counts only if it has this list's serial.
TALLY = np.dtype(
    [
        ("group_taken", "i8"),
        ("group_open", "i8"),  # All its members may be listed.
        ("group_owned", "i8"),
        ("own_offer", "i8"),
        ("category_counted", "i8"),
        ("in_category", "i8"),
    ]
)
PROGRESS = np.dtype([("serial", "i8"), ("offers", "i8")])


class Arrangement(NamedTuple):
    is_needed: bool
    per_category: int
    """0 for no limit."""
    baskets: int
    """This and `support` are the population's."""
    support: Ints
    traits: Records
    blocked: Bools
    extras: Records
    campaigns: Records
    """The pins first, by their places."""
    sets: Longs
    campaigns_of: Longs
    """By item, word, and `MEMBER` or `TRIGGER`."""
    pinned: Ints
    offers: Records
    """This and the rest are scratch."""
    offer_of: Ints
    tallies: Records
    progress: Records


AS_RANKED = Arrangement(
    False,
    0,
    0,
    NO_ITEMS,
    np.zeros(0, TRAIT),
    np.zeros(0, np.bool_),
    NO_EXTRAS,
    np.zeros(0, CAMPAIGN),
    np.zeros((ON + 1, 0), np.int64),
    np.zeros((0, 0, 2), np.int64),
    NO_ITEMS,
    np.zeros(0, OFFER),
    NO_ITEMS,
    np.zeros(0, TALLY),
    np.zeros(1, PROGRESS),
)
"""Leaves the model's list as it is."""


def extras_for(items: Ints, role: int) -> Records:
    extras = np.zeros(len(items), EXTRA)
    extras["item"] = items
    extras["role"] = role
    return extras
