"""The blend's `Scorer`: the shortlist contends, by its logits, and a score is a chance.

When a basket closes, the same pass also learns from each step, into weights that this pass does not
rank by. So no basket helps to predict itself.
"""

from nextevent.baskets.lists.entries import Lists, new_entry
from nextevent.baskets.models.blend import candidates, features, terms
from nextevent.baskets.models.blend.context import BARRED, BlendContext
from nextevent.baskets.models.blend.explaining import explain, weigh_causes
from nextevent.baskets.models.blend.reranking import learn_reranking, rerank
from nextevent.baskets.models.blend.situation import describe_step, note_order
from nextevent.baskets.models.blend.softmax import find_chances, learn_step
from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import sorts_before

# A chance is rounded to seven places, which is all that single precision holds.
_PLACES = 1e7


@compiled
def _settle_new_columns(context: BlendContext) -> None:
    """Give the candidates that were added since the last call their first features."""
    progress = context.space.progress[0]
    features.on_columns(context, progress.settled, progress.columns)
    progress.settled = progress.columns


@compiled
def _score(context: BlendContext, length: int) -> None:
    """Both stages, for a basket of this length, unless that has been done."""
    progress = context.space.progress[0]
    if progress.computed_for != length:
        progress.computed_for = length
        terms.take_roots(context.space, length)
        features.on_list(context, length)
        describe_step(context.space, context.history.basket_count, length)
        find_chances(context.space, context.served)
        rerank(context)


@compiled
def _learn(context: BlendContext, came: int, position: int, basket_size: int) -> None:
    """One step for both stages: the candidate in column `came` was added at this position."""
    space = context.space
    _score(context, position)
    # Between counting every step alike, as hit rate does, and every basket, as AvgCorrect.
    importance = (10 / basket_size) ** 0.25
    place = space.candidates[came].place
    if place != NOTHING:
        learn_reranking(context, place, importance)
    learn_step(space, context.weights, came, importance)


class BlendScorer(BlendContext):
    """`Scorer` says what each method is for. A candidate's number is its column."""

    __slots__ = ()

    def begin(self, basket: Ints, first_ranked: int) -> None:
        space = self.space
        progress = space.progress[0]
        progress.familiar = 0
        progress.computed_for = progress.last_item = NOTHING
        space.situation[:] = 0
        candidates.add_own_items(self)
        features.on_begin(self)
        for item in self.excluded:
            space.bars[candidates.ensure_column(self, item)] = BARRED
        if self.options.reads_population:
            candidates.add_popular(self)
        _settle_new_columns(self)

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        space = self.space
        item = basket[position]
        came = candidates.find_column(self, item)
        if self.learns and came != NOTHING and space.bars[came] != BARRED:
            _learn(self, came, position, len(basket))
        space.progress[0].familiar += NOTHING < came < self.history.slot_count
        space.progress[0].last_item = item
        note_order(space, came)

        space.bars[candidates.ensure_column(self, item)] = BARRED
        if self.options.reads_population:
            candidates.add_top_row(self, self.together, item)
            candidates.add_top_row(self, self.near, item)
            candidates.add_top_row(self, self.next, item)
            candidates.add_similar(self, item)
            candidates.add_popular(self)
        _settle_new_columns(self)
        terms.fade_sums(space)
        features.on_item(self, item, position)

    def bring_up_to_date(self, length: int) -> int:
        _score(self, length)
        return int(self.space.progress[0].shortlisted)

    def contender(self, index: int) -> int:
        return int(self.shortlist.columns[index])

    def merit(self, candidate: int) -> float:
        return float(self.shortlist.logits[self.space.candidates[candidate].place])

    def standing(self, candidate: int) -> tuple[float, float]:
        chance = self.shortlist.chances[self.space.candidates[candidate].place]
        return 0.0, max(1, round(_PLACES * chance)) / _PLACES

    def least_merit(self) -> float:
        return BARRED

    def may_list(self, candidate: int) -> bool:
        chance = self.shortlist.chances[self.space.candidates[candidate].place]
        return bool(chance >= self.options.least_chance)

    def wins_tie(self, candidate: int, other: int) -> bool:
        return sorts_before(self.sort_keys, self.item_of(candidate), self.item_of(other))

    def item_of(self, candidate: int) -> int:
        return int(self.space.candidates[candidate].item)

    def candidate_for(self, item: int) -> int:
        return candidates.find_column(self, item)

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        if place == 0:
            weigh_causes(self)
        _, score = self.standing(candidate)
        entry = new_entry(lists, self.item_of(candidate), score)
        explain(self, candidate, lists.entries[entry])
        return entry
