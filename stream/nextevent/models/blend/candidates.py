"""The blend's candidates: the subject's own items, the most popular, and the basket's top rows."""

from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled, inlined
from nextevent.models.blend import features
from nextevent.models.blend.context import BARRED, BlendContext
from nextevent.models.blend.feature import RULE_KINDS
from nextevent.population.top_rows import TopRowArrays, top_row
from nextevent.subjects.purchase_index import find_item

POPULAR_CANDIDATES = 30


@inlined
def _place(context: BlendContext, column: int, item: int, count: int) -> None:
    space = context.space
    space.column_of[item] = column
    space.bars[column] = BARRED if context.traits.of[item].blocked else 0.0
    candidate = space.candidates[column]
    candidate.item = item
    candidate.together = candidate.weighted = candidate.prior = candidate.is_touched = 0
    for kind in range(RULE_KINDS):
        candidate.lefts[kind] = NOTHING
        candidate.strengths[kind] = 0
    features.on_candidate(context, column, item, count)


@compiled
def _add_column(context: BlendContext, item: int) -> int:
    space = context.space
    column = space.progress[0].columns
    space.progress[0].columns += 1
    for feature in range(len(space.weights)):
        space.features[feature, column] = space.sums[feature, column] = 0
    _place(context, column, item, 0)
    return int(column)


@inlined
def find_column(context: BlendContext, item: int) -> int:
    space = context.space
    return find_item(space.candidates, space.progress[0].columns, space.column_of, item)


@inlined
def ensure_column(context: BlendContext, item: int) -> int:
    """The item's column, which is added if it has none."""
    column = find_column(context, item)
    return column if column != NOTHING else _add_column(context, item)


@compiled
def add_own_items(context: BlendContext) -> None:
    """Start afresh, with the items of the subject's history."""
    history = context.history
    space = context.space
    space.progress[0].columns = history.slot_count
    for feature in range(len(space.weights)):
        for column in range(history.slot_count):
            space.features[feature, column] = space.sums[feature, column] = 0
    for column in range(history.slot_count):
        _place(context, column, history.slots[column].item, history.slots[column].count)


@compiled
def add_top_row(context: BlendContext, rows: TopRowArrays, left: int) -> None:
    for cell in top_row(rows, left):
        ensure_column(context, cell.item)


@compiled
def add_popular(context: BlendContext) -> None:
    """Enough of the most popular items that the basket has not used up."""
    wanted = max(POPULAR_CANDIDATES, context.top)
    for cell in context.popularity.popular[: context.popularity.sizes[0].popular]:
        if not wanted:
            return
        if not context.traits.of[cell.item].blocked:
            wanted -= context.space.bars[ensure_column(context, cell.item)] == 0
