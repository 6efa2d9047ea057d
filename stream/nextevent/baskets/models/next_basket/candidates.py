"""The items that are scored for a next basket: the subject's likeliest, and the population's.

A rough score chooses among the subject's own, so that a long history costs little more than a short
one. All are chosen among the items that the request allows. An item's chance does not depend on
which others were chosen.
"""

from typing import NamedTuple

import numpy as np

from nextevent.baskets.models.next_basket.purchases import is_just_bought, rates_of, timing_of
from nextevent.baskets.models.next_basket.situation import (
    RECENT,
    Past,
    total_weight,
    weigh_baskets,
)
from nextevent.baskets.purchase_index import items_in
from nextevent.baskets.statistics import DAY_TREND, WEEK_TREND
from nextevent.core.catalogue.catalogue import Traits
from nextevent.core.population.item_sums import LEADERS, SumArrays
from nextevent.core.population.view import SHRINKAGE, Popularity
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference

OWN_ITEM = np.dtype(
    [("share", "f8"), ("since", "f8"), ("rough", "f8"), ("category", "i4"), ("just_bought", "?")],
    align=True,
)
"""Of each slot of the history. The rough score is 0 for an item that may not be listed."""

_WEEK = WEEK_TREND.column
_WITH_LEADERS = DAY_TREND.column, WEEK_TREND.column
# Of the leaders of each trend, so many are candidates.
_TRENDING = LEADERS // 2


class Evidence(NamedTuple):
    """All that the features are made from."""

    past: Past
    own: Records
    """Of type `OWN_ITEM`. `choose_candidates` fills it in, and `past.weighed` too."""
    popularity: Popularity
    item_sums: SumArrays
    traits: Traits


@compiled
def trend_of(evidence: Evidence, item: int, column: int) -> tuple[float, float]:
    """One of the item's sums with a half-life, and the same sum over all baskets."""
    sums = evidence.item_sums
    # On Kafka an item's sums can arrive before the hour and the totals that they belong with. No
    # trend has a term above 3.
    own = min(sums.of[item, column] * sums.scales[column], 3.0 * evidence.popularity.support[item])
    own = max(0.0, own)
    return own, max(own / 3, sums.baskets[column] * sums.scales[column])


@kernel
def _score_roughly(whole_evidence: Evidence) -> None:
    """The item's share + 0.15 x its frequency, and three baskets' worth of the week's trend."""
    evidence = reference(whole_evidence)
    past = evidence.past
    weigh_baskets(past)
    for slot, own in enumerate(evidence.own):
        bought = past.history.slots[slot]
        timing = timing_of(past, slot)
        frequency, share = rates_of(past, slot, RECENT)
        own["share"] = share
        own["since"] = timing.since
        own["category"] = evidence.traits.of[bought.item].category
        own["just_bought"] = is_just_bought(timing, bought.count)
        if not evidence.traits.blocked[bought.item]:
            sales, baskets = trend_of(evidence, bought.item, _WEEK)
            trend = 3 * sales / (baskets + SHRINKAGE) / (total_weight(past, RECENT) + 1)
            # The last term keeps an item in, though its weights have all faded to nothing.
            own["rough"] = share + 0.15 * frequency + trend + 1e-12


_SCORE_ROUGHLY = Pinned(_score_roughly)


def _new_items(evidence: Evidence, wanted: int) -> list[int]:
    """So many of the most popular, and the trends' leaders, less those that the subject has had."""
    blocked = evidence.traits.blocked
    popularity = evidence.popularity
    popular = popularity.popular["item"][: popularity.sizes["popular"].item()]
    leaders = evidence.item_sums.leaders["item"][_WITH_LEADERS, :_TRENDING].ravel()
    leaders = leaders[leaders != NOTHING]
    items = popular[~blocked[popular]][:wanted].tolist() + leaders[~blocked[leaders]].tolist()
    history = evidence.past.history
    bought = set(items_in(history).tolist())
    return [item for item in dict.fromkeys(items) if item not in bought]


def choose_candidates(evidence: Evidence, own: int, popular: int) -> tuple[Ints, Ints]:
    """The items, and the slots of those that the subject has had, which come first.

    `own` and `popular` say how many of each to take. With no popular ones, none is new.
    """
    _SCORE_ROUGHLY.call(evidence)
    rough: Floats = evidence.own["rough"]
    slots = np.argsort(-rough, kind="stable")[: np.count_nonzero(rough)].astype(np.int32)
    # `due` leaves out what was just bought, so that does not count towards the number.
    slots = slots[np.cumsum(~evidence.own["just_bought"][slots]) <= own]
    items = evidence.past.history.slots["item"][slots]
    new = _new_items(evidence, popular) if popular else []
    return np.concatenate((items, np.array(new, np.int32))), slots
