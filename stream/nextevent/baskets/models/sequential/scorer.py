"""The `Scorer` of sequential rules, and the reason that it gives for an item.

Scores are made of weighted counts, which nobody could check. So an entry shows the whole counts
behind the largest of its score's four parts: a rule or a share, the subject's or everybody's.
"""

import math

from nextevent.baskets.lists.entries import Lists, new_entry
from nextevent.baskets.models.sequential import scores
from nextevent.baskets.models.sequential.context import LEFT_SIDES, SequentialContext
from nextevent.baskets.purchase_index import count_together
from nextevent.baskets.statistics import NEAR_PLACES
from nextevent.core.population.top_rows import count_in
from nextevent.kernels.arrays import Ints, Record
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import sorts_before


@compiled
def _give_share(context: SequentialContext, index: int, is_own: bool, entry: Record) -> None:
    entry.from_population = not is_own
    if is_own:
        entry.together = context.history.slots[index].count
        entry.support = context.history.basket_count
    else:
        entry.prior_together = context.popularity.support[entry.item]
        entry.prior_support = context.popularity.sizes[0].baskets


@compiled
def _give_rule(
    context: SequentialContext, left: int, index: int, is_own: bool, entry: Record
) -> None:
    entry.first = context.space.candidates[left].item
    entry.from_population = not is_own
    if is_own:
        entry.together = count_together(context.history, left, index)
        entry.support = context.history.slots[left].count
    else:
        entry.within = NEAR_PLACES
        entry.prior_together = count_in(context.near, entry.first, entry.item)
        entry.prior_support = context.popularity.support[entry.first]


@compiled
def _explain(context: SequentialContext, index: int, entry: Record) -> None:
    space = context.space
    candidate = space.candidates[index]
    length = space.progress[0].length
    if not length:
        is_own = candidate.spread > scores.TREND_BASKETS * candidate.trend
        _give_share(context, index, is_own, entry)
        return
    row = (length - 1) % LEFT_SIDES
    for position in range(length - 2, max(0, length - LEFT_SIDES) - 1, -1):
        other = position % LEFT_SIDES
        if scores.rule_score(context, other, index) > scores.rule_score(context, row, index):
            row = other
    from_rule = space.from_rule[row, index]
    if from_rule > space.from_share[index]:
        is_own = from_rule > 2 * space.from_population[row, index]
        _give_rule(context, space.lefts[row].candidate, index, is_own, entry)
    else:
        is_own = candidate.count > scores.TREND_PURCHASES * candidate.trend
        _give_share(context, index, is_own, entry)


@compiled
def _may_list(context: SequentialContext, index: int) -> bool:
    candidate = context.space.candidates[index]
    is_out = candidate.is_withheld or candidate.until < context.space.progress[0].length
    return not (is_out or context.traits.blocked[candidate.item])


@compiled
def _floor_from_last_list(context: SequentialContext) -> float:
    """If it could all be listed again, the new list is no worse. That spares most insertions."""
    space = context.space
    least = context.options.least_score
    if space.progress[0].listed < context.top:
        return least
    worst = math.inf
    for index in space.last_list[: context.top]:
        worst = min(worst, space.scores[index] if _may_list(context, index) else least)
    return max(least, worst)


class SequentialScorer(SequentialContext):
    __slots__ = ()

    def begin(self, basket: Ints, first_ranked: int) -> None:
        scores.lay_out_candidates(self)
        self.space.progress[0].first_left = first_ranked - LEFT_SIDES
        self.space.progress[0].listed = 0
        for item in self.excluded:
            self.space.candidates[scores.ensure_candidate(self, item, 0)].is_withheld = True

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        candidate = scores.ensure_candidate(self, basket[position], 0)
        self.space.candidates[candidate].is_withheld = True
        self.space.progress[0].listed = len(listed)
        for place, index in enumerate(listed):
            self.space.last_list[place] = index
        if position >= self.space.progress[0].first_left:
            scores.add_left_side(self, candidate, position)

    def bring_up_to_date(self, length: int) -> int:
        scores.add_popular(self)
        scores.score_all(self, length)
        return int(self.space.progress[0].candidates)

    def contender(self, index: int) -> int:
        return index

    def merit(self, candidate: int) -> float:
        return float(self.space.scores[candidate])

    def standing(self, candidate: int) -> tuple[float, float]:
        return 0.0, self.merit(candidate)

    def least_merit(self) -> float:
        return _floor_from_last_list(self)

    def may_list(self, candidate: int) -> bool:
        return _may_list(self, candidate)

    def wins_tie(self, candidate: int, other: int) -> bool:
        return sorts_before(self.sort_keys, self.item_of(candidate), self.item_of(other))

    def item_of(self, candidate: int) -> int:
        return int(self.space.candidates[candidate].item)

    def candidate_for(self, item: int) -> int:
        return scores.find_candidate(self, item)

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        index = new_entry(lists, self.item_of(candidate), self.merit(candidate))
        _explain(self, candidate, lists.entries[index])
        return index
