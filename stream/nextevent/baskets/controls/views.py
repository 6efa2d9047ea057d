"""What a shopper's recent views say of the items that they will buy.

The population counts, of the baskets that followed a view of a, how many held each b. For another
item b, a view's chance is a lower bound on that share, less b's share of all baskets, and 0 if the
difference could be chance. For a itself it is that excess too, adjusted towards what it is for the
best-sellers. Older views fade. A view is never a purchase: it is in no support, rule or trend.
"""

import numpy as np

from nextevent.baskets.controls.arrangement import EXTRA, NO_EXTRAS, VIEW
from nextevent.baskets.lists.entries import VIEWED
from nextevent.baskets.placements.association import is_beyond_chance, least_share
from nextevent.baskets.statistics import AFTER_VIEW, VIEWS, VIEWS_BOUGHT
from nextevent.core.population.top_rows import WIDTH, TopRowArrays, top_row
from nextevent.core.population.view import Popularity, PopulationView
from nextevent.kernels.arrays import Bools, Floats, Ints, Record, Records
from nextevent.kernels.jit import Pinned, compiled, kernel

_VIEWS = VIEWS.column
_BOUGHT = VIEWS_BOUGHT.column
_FADING = 0.8
_BEST_SELLERS = 64
# Before any counts, a view is taken to add so much to its own item's chance.
_FIRST_EXCESS = 0.1
# A prior is worth so many baskets.
_PRIOR_BASKETS = 10


@compiled
def _describe(extra: Record, item: int, viewed: int, together: float, views: float) -> None:
    extra.item = item
    extra.role = VIEW
    extra.kind = VIEWED
    extra.cause_item = viewed
    extra.cause_together = together
    extra.cause_support = views


@compiled
def _own_counts(popularity: Popularity, sums: Floats, item: int) -> tuple[float, float, float]:
    """The baskets after a view of it, those that held it, and how many of those chance explains."""
    views = sums[item, _VIEWS] if sums.shape[1] > _VIEWS else 0.0
    bought = sums[item, _BOUGHT] if sums.shape[1] > _BOUGHT else 0.0
    return views, bought, views * popularity.support[item] / max(1, popularity.sizes[0].baskets)


@compiled
def _usual_excess(popularity: Popularity, sums: Floats) -> float:
    """What a view adds to its own item's chance, over the best-sellers."""
    all_views = float(_PRIOR_BASKETS)
    excess = _PRIOR_BASKETS * _FIRST_EXCESS
    for cell in popularity.popular[: min(_BEST_SELLERS, popularity.sizes[0].popular)]:
        views, bought, by_chance = _own_counts(popularity, sums, cell.item)
        all_views += views
        excess += bought - by_chance
    return excess / all_views


@kernel
def _find_chances(
    viewed: Ints,
    is_listed: Bools,
    popularity: Popularity,
    rows: TopRowArrays,
    sums: Floats,
    is_for_one_step: bool,
    extras: Records,
) -> int:
    """Returns how many `extras` it has filled."""
    found = 0
    baskets = max(1, popularity.sizes[0].baskets)
    usual = _usual_excess(popularity, sums)
    for age, left in enumerate(viewed):
        views, bought, by_chance = _own_counts(popularity, sums, left)
        cells = top_row(rows, left)
        purchases = bought
        for cell in cells:
            purchases += cell.count
        # An item that will be in the basket comes at only one of its steps.
        weight = _FADING**age / (max(1.0, purchases / max(1.0, views)) if is_for_one_step else 1.0)
        _describe(extras[found], left, left, bought, views)
        own = (bought - by_chance + _PRIOR_BASKETS * usual) / (views + _PRIOR_BASKETS)
        extras[found].chance = weight * own
        # Anything can be sent as a view, so only a product that we know is offered for one.
        found += own > 0 and (is_listed[age] or popularity.support[left] > 0)
        for cell in cells:
            base_rate = max(popularity.support[cell.item], cell.count) / baskets
            support = max(int(views), cell.count)
            excess = least_share(cell.count, support) - base_rate
            if excess > 0 and is_beyond_chance(cell.count, support, base_rate, len(cells)):
                _describe(extras[found], cell.item, left, cell.count, support)
                extras[found].chance = weight * excess
                found += 1
    return found


_FIND_CHANCES = Pinned(_find_chances)


def extras_from_views(
    population: PopulationView, viewed: Ints, is_listed: Bools, is_for_one_step: bool
) -> Records:
    """`viewed` has the latest first, and `is_listed` says whether the catalogue has each."""
    if not len(viewed):
        return NO_EXTRAS
    population.prepare(viewed)
    extras = np.zeros(len(viewed) * (WIDTH + 1), EXTRA)
    rows, sums = population.top_rows[AFTER_VIEW].arrays, population.item_sums.arrays.of
    found = _FIND_CHANCES.call(
        viewed, is_listed, population.popularity, rows, sums, is_for_one_step, extras
    )
    return extras[:found]
