"""The blend's `Scorer`: a candidate's merit is its logit, and its score its chance.

When a basket closes, the same pass also learns from each step, into weights that this pass does not
rank by. So no basket helps to predict itself.
"""

from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import sorts_before
from nextevent.models.blend import features
from nextevent.models.blend.candidates import (
    add_own_items,
    add_popular,
    add_top_row,
    ensure_column,
    find_column,
)
from nextevent.models.blend.context import BARRED, CONTEXTS, BlendContext
from nextevent.models.blend.explaining import explain, measure_means
from nextevent.models.blend.situation import describe_step, note_order
from nextevent.models.blend.softmax import find_chances, learn_step
from nextevent.models.lists import Lists, new_entry

# A chance is rounded to seven places, which is all that single precision holds.
_PLACES = 1e7


@compiled
def _compute_features(context: BlendContext, length: int) -> None:
    progress = context.space.progress[0]
    if progress.computed_for != length:
        progress.computed_for = length
        features.on_list(context, length)
        describe_step(context.space, context.history.basket_count, length)


class BlendScorer(BlendContext):
    __slots__ = ()

    def begin(self, basket: Ints, first_ranked: int) -> None:
        space = self.space
        space.progress[0].familiar = 0
        space.progress[0].computed_for = NOTHING
        for context in range(CONTEXTS):
            space.situation[context] = 0
        add_own_items(self)
        features.on_begin(self)
        for item in self.excluded:
            space.bars[ensure_column(self, item)] = BARRED
        if self.options.reads_population:
            add_popular(self)

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        space = self.space
        item = basket[position]
        came = find_column(self, item)
        if self.learns and came != NOTHING and space.bars[came] != BARRED:
            _compute_features(self, position)
            # Between counting every step alike, as hit rate does, and every basket, as AvgCorrect.
            learn_step(space, self.learning, came, (10 / len(basket)) ** 0.25)
        space.progress[0].familiar += NOTHING < came < self.history.slot_count
        note_order(space, came)

        space.bars[ensure_column(self, item)] = BARRED
        if self.options.reads_population:
            add_top_row(self, self.together, item)
            add_top_row(self, self.near, item)
            add_top_row(self, self.next, item)
            add_popular(self)
        features.on_item(self, item, position)

    def bring_up_to_date(self, length: int) -> int:
        _compute_features(self, length)
        find_chances(self.space, self.served)
        return int(self.space.progress[0].columns)

    def contender(self, index: int) -> int:
        return index

    def merit(self, candidate: int) -> float:
        return float(self.space.logits[candidate])

    def least_merit(self) -> float:
        return BARRED / 2

    def may_list(self, candidate: int) -> bool:
        least_odds = self.options.least_chance * self.space.progress[0].total_odds
        return bool(self.space.odds[candidate] >= least_odds)

    def wins_tie(self, candidate: int, other: int) -> bool:
        return sorts_before(self.sort_keys, self.item_of(candidate), self.item_of(other))

    def item_of(self, candidate: int) -> int:
        return int(self.space.candidates[candidate].item)

    def candidate_for(self, item: int) -> int:
        return find_column(self, item)

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        space = self.space
        if place == 0:
            measure_means(space)
        parts = round(_PLACES * space.odds[candidate] / space.progress[0].total_odds)
        entry = new_entry(lists, self.item_of(candidate), max(1, parts) / _PLACES)
        explain(self, candidate, lists.entries[entry])
        return entry
