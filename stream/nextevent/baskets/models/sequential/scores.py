"""The candidates and their scores. docs/models.md states the same formulas.

A rule a -> b scores (#(a, b) + K p) / (#a + K). #(a, b) says how closely b has followed a in the
subject's own baskets. The prior p mixes b's *share* of what is bought with how closely it follows a
for everybody. An item's score is that of its best rule, and the rules of earlier adds fade.
"""

import numpy as np

from nextevent.baskets.models.sequential.context import LEFT_SIDES, SequentialContext
from nextevent.baskets.purchase_index import find_item
from nextevent.baskets.statistics import TRENDING_SHARE
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import NOTHING, Floats
from nextevent.kernels.jit import compiled, inlined, vectorised

ALWAYS = 2**31 - 1
TREND_BASKETS = 3
"""For an empty basket, the trend is worth so many of the subject's baskets."""
TREND_PURCHASES = 20
"""In a share, it is worth so many of the subject's purchases."""

_PLACES = 4
_AFTER = 0.7 ** np.arange(_PLACES)
_NEARNESS = np.concatenate([_AFTER[::-1] / 2, [0], _AFTER]) * 1.4 / (1.5 * _AFTER.sum())
"""By how many places b came after a, from -4 to 4."""
# For everybody, nearness is made of two plain counts: the places within two of a, and the one
# directly after it. Whole numbers subtract exactly, and can be shown as they are.
_NEAR = 0.25
_NEXT = 0.15
# Taken off every #(a, b), since most pairs that have met once will never meet again.
_DISCOUNT = 0.2
_FADING = 0.8
_SHARE_IN_PRIOR = 0.55
_USUAL_BASKETS = 10
"""In a trend, all time is worth so many recent baskets, which are taken to have as many items."""
_TREND = TRENDING_SHARE.column
_TREND_PER_BASKET = TRENDING_SHARE.over_size
_GRAIN = 2.0**-24


@inlined
def _rounded(trend_sum: float) -> float:
    """Its last digits depend on the order of counting, and must not show in a score."""
    return int(trend_sum / _GRAIN + 0.5) * _GRAIN


@inlined
def _weight_of(context: SequentialContext, basket: int) -> float:
    age = context.history.basket_count - 1 - basket
    return float(np.exp2(-age / context.options.half_life))


@compiled
def _prepare_shares(context: SequentialContext) -> None:
    """Once the subject's purchases have been weighed."""
    progress = context.space.progress[0]
    sums = context.item_sums
    progress.trend_baskets = _rounded(sums.baskets[_TREND] * sums.scales[_TREND])
    progress.per_trend = 1 / (progress.trend_baskets + _USUAL_BASKETS)
    progress.per_basket = 1 / (context.popularity.sizes[0].baskets + SHRINKAGE)
    weight = context.options.k * _SHARE_IN_PRIOR
    progress.per_purchase = weight / (progress.purchases + TREND_PURCHASES)


@inlined
def _set_share(context: SequentialContext, index: int) -> None:
    """An item's trend is its part of the recent baskets. Where those are few, all have a say."""
    progress = context.space.progress[0]
    candidate = context.space.candidates[index]
    sums = context.item_sums
    recent = sums.of[candidate.item, _TREND] * sums.scales[_TREND] * (1 / _TREND_PER_BASKET)
    # On Kafka an item's sums can arrive before the hour and the totals that they belong with.
    recent = _rounded(min(recent, progress.trend_baskets))
    usual = context.popularity.support[candidate.item] * progress.per_basket
    candidate.trend = (recent + usual) * progress.per_trend
    purchases = candidate.count + TREND_PURCHASES * candidate.trend
    context.space.from_share[index] = purchases * progress.per_purchase


@inlined
def _place(context: SequentialContext, index: int, item: int, until: int) -> None:
    candidate = context.space.candidates[index]
    candidate.item = item
    candidate.until = until
    candidate.is_withheld = False
    candidate.count = candidate.spread = 0.0
    context.space.candidate_of[item] = index


@inlined
def find_candidate(context: SequentialContext, item: int) -> int:
    """NOTHING if the item is no candidate."""
    space = context.space
    return find_item(space.candidates, space.progress[0].candidates, space.candidate_of, item)


@inlined
def ensure_candidate(context: SequentialContext, item: int, until: int) -> int:
    """The item's candidate, which may be listed at least until the basket has that length."""
    space = context.space
    index = find_candidate(context, item)
    if index == NOTHING:
        index = space.progress[0].candidates
        space.progress[0].candidates += 1
        _place(context, index, item, until)
        _set_share(context, index)
        for row in range(LEFT_SIDES):
            space.from_rule[row, index] = space.from_population[row, index] = 0.0
    space.candidates[index].until = max(until, space.candidates[index].until)
    return index


@compiled
def lay_out_candidates(context: SequentialContext) -> None:
    """Start afresh, with the subject's own items and those that lead the trend."""
    history = context.history
    progress = context.space.progress[0]
    progress.candidates = history.slot_count
    progress.baskets = progress.purchases = 0.0
    for slot in range(history.slot_count):
        _place(context, slot, history.slots[slot].item, ALWAYS)
    for basket in range(history.basket_count):
        start, end = history.starts[basket], history.starts[basket + 1]
        weight = _weight_of(context, basket)
        spread = weight / (end - start)
        progress.baskets += weight
        progress.purchases += weight * (end - start)
        for at in range(start, end):
            candidate = context.space.candidates[history.purchases[at].slot]
            candidate.count += weight
            candidate.spread += spread
    _prepare_shares(context)
    for slot in range(history.slot_count):
        _set_share(context, slot)
    for leader in context.item_sums.leaders[_TREND]:
        if leader.item != NOTHING:
            ensure_candidate(context, leader.item, ALWAYS)


@compiled
def add_popular(context: SequentialContext) -> None:
    """A list's worth, since the basket or a filter may rule out all that is trending."""
    wanted = context.top
    for cell in context.popularity.popular[: context.popularity.sizes[0].popular]:
        if not wanted:
            return
        if not context.traits.blocked[cell.item]:
            index = ensure_candidate(context, cell.item, ALWAYS)
            wanted -= not context.space.candidates[index].is_withheld


@vectorised
def _discount(counts: Floats, size: int) -> None:
    for index in range(size):
        counts[index] = max(0.0, counts[index] - _DISCOUNT)


@vectorised
def _clear(values: Floats, size: int) -> None:
    for index in range(size):
        values[index] = 0.0


@compiled
def _count_own_rules(context: SequentialContext, slot: int, row: int) -> float:
    """Put #(a, b) in the row, for the subject's item a in this slot. Returns #a."""
    history = context.history
    together = context.space.from_rule[row]
    support = 0.0
    at = history.slots[slot].latest
    while at != NOTHING:
        basket = history.purchases[at].basket
        start, end = history.starts[basket], history.starts[basket + 1]
        weight = _weight_of(context, basket)
        spread = weight / (end - start)
        support += weight
        for other in range(start, end):
            together[history.purchases[other].slot] += spread
        for other in range(max(start, at - _PLACES), min(end, at + _PLACES + 1)):
            together[history.purchases[other].slot] += weight * _NEARNESS[other - at + _PLACES]
        at = history.purchases[at].previous
    _discount(together, history.slot_count)
    return support


@compiled
def _add_population_rules(context: SequentialContext, left: int, row: int, until: int) -> None:
    """Only a pair in the row of near items counts, since that row explains it."""
    from_rule, from_population = context.space.from_rule[row], context.space.from_population[row]
    support = context.popularity.support[left]
    scale = context.options.k * (1 - _SHARE_IN_PRIOR) / (support + SHRINKAGE)
    for cell in top_row(context.near, left):
        index = ensure_candidate(context, cell.item, until)
        from_population[index] = scale * (_NEAR * cell.count - _DISCOUNT)
        from_rule[index] += from_population[index]
    for cell in top_row(context.next, left):
        index = find_candidate(context, cell.item)
        if index != NOTHING and from_population[index]:
            from_population[index] += scale * _NEXT * cell.count
            from_rule[index] += scale * _NEXT * cell.count


@compiled
def add_left_side(context: SequentialContext, candidate: int, position: int) -> None:
    """The rules of the add at this position take the place of the oldest."""
    space = context.space
    row = position % LEFT_SIDES
    _clear(space.from_rule[row], space.progress[0].candidates)
    _clear(space.from_population[row], space.progress[0].candidates)
    is_own = candidate < context.history.slot_count
    support = _count_own_rules(context, candidate, row) if is_own else 0.0
    _add_population_rules(context, space.candidates[candidate].item, row, position + LEFT_SIDES)
    space.lefts[row].candidate = candidate
    space.lefts[row].denominator = support + context.options.k


@inlined
def rule_score(context: SequentialContext, row: int, index: int) -> float:
    space = context.space
    return float(space.lefts[row].factor * (space.from_rule[row, index] + space.from_share[index]))


@vectorised
def _raise(scores: Floats, from_rule: Floats, from_share: Floats, factor: float, size: int) -> None:
    """Each score rises to its `rule_score`, if that is higher."""
    for index in range(size):
        scores[index] = max(scores[index], factor * (from_rule[index] + from_share[index]))


@compiled
def score_all(context: SequentialContext, length: int) -> None:
    """For a basket of this length, whose last adds are in the rows."""
    space = context.space
    progress = space.progress[0]
    progress.length = length
    if not length:
        for index in range(progress.candidates):
            candidate = space.candidates[index]
            evidence = candidate.spread + TREND_BASKETS * candidate.trend
            space.scores[index] = evidence / (progress.baskets + TREND_BASKETS)
        return
    _clear(space.scores, progress.candidates)
    fading = 1.0
    for position in range(length - 1, max(0, length - LEFT_SIDES) - 1, -1):
        left = space.lefts[position % LEFT_SIDES]
        left.factor = fading / left.denominator
        fading *= _FADING
        from_rule = space.from_rule[position % LEFT_SIDES]
        _raise(space.scores, from_rule, space.from_share, left.factor, progress.candidates)
