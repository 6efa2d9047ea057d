"""Products that have never sold, for a filtered list that the models cannot fill.

No count speaks for them, so they come last, with a score of 0. First come those whose names are
like that of the latest item in the cart or the history, then those of its category, then the rest.
"""

import heapq

import numpy as np

from nextevent.baskets.controls.allowed import Allowed
from nextevent.baskets.controls.arrangement import FILLER, extras_for
from nextevent.baskets.lists import entries
from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.similarity import SimilarNames
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Ints, Records

_ANY_CATEGORY = 0


def fillers_for(toolkit: Toolkit, query: CartQuery, allowed: Allowed, wanted: int) -> Records:
    """So many of each of the three kinds, as extras. Some may be there twice."""
    vocabulary, catalogue = toolkit.vocabulary, toolkit.catalogue
    latest = (
        query.basket[-1:].tolist() or vocabulary.known(query.history.latest_items()[-1:]).tolist()
    )
    similar: list[tuple[int, float]] = []
    categories = [_ANY_CATEGORY]
    for item in latest:
        if category := catalogue.traits.of["category"].item(item):
            categories.insert(0, category)
        if catalogue.traits.of["label"].item(item):
            skipped = allowed.blocked[: len(vocabulary)]
            matches = toolkit.shared(SimilarNames).most_like(item, skipped, query.top)
            similar = [each for each in matches if each[1] >= entries.CLEAR_SIMILARITY]
    named = [_first_by_name(toolkit, allowed, category, wanted) for category in categories]
    extras = extras_for(np.concatenate([[item for item, _ in similar], *named]), FILLER)
    extras["kind"] = entries.UNRANKED
    for extra, (_, similarity) in zip(extras, similar, strict=False):
        extra["kind"] = entries.SIMILAR
        extra["cause_item"] = latest[0]
        extra["cause_together"] = round(similarity, 2)
    return extras


def _first_by_name(toolkit: Toolkit, allowed: Allowed, category: int, wanted: int) -> Ints:
    wanted = 1 << wanted.bit_length()
    if (found := allowed.fillers.get((category, wanted))) is None:
        items = allowed.items[allowed.items < len(toolkit.vocabulary)]
        if category != _ANY_CATEGORY:
            items = items[toolkit.catalogue.traits.of["category"][items] == category]
        first = heapq.nsmallest(wanted, toolkit.vocabulary.names_of(items))
        found = allowed.fillers[category, wanted] = toolkit.vocabulary.numbers(first)
    return found
