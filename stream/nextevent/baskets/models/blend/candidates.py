"""The blend's candidates: the subject's own items, the most popular, and the basket's top rows.

So are the items whose names are most like those in the basket, whether or not they have ever sold.
A feature's file may add more. A new column has every feature at 0.
"""

from nextevent.baskets.models.blend.context import (
    BARRED,
    BLANK,
    CLEARED_AT_ONCE,
    BlendContext,
    lacks,
)
from nextevent.baskets.models.blend.described import NAMES
from nextevent.baskets.purchase_index import find_item
from nextevent.core.catalogue.similarity import most_similar
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled, inlined
from nextevent.kernels.vectors import fill

POPULAR_CANDIDATES = 30


@compiled
def _clear_more(context: BlendContext) -> None:
    """Zero the next columns. Many at once cost little more than one, as rows lie along memory."""
    space = context.space
    first = space.progress[0].cleared
    space.progress[0].cleared += CLEARED_AT_ONCE
    for feature in range(len(space.weights)):
        if lacks(space, space.traits[feature].needs):
            continue
        if first < space.progress[0].own_columns or not space.traits[feature].is_own:
            fill(space.features[feature, first:], CLEARED_AT_ONCE, 0.0)
            fill(space.sums[feature, first:], CLEARED_AT_ONCE, 0.0)


@compiled
def _add_column(context: BlendContext, item: int) -> int:
    space = context.space
    column = space.progress[0].columns
    space.progress[0].columns += 1
    if column == space.progress[0].cleared:
        _clear_more(context)
    space.column_of[item] = column
    space.bars[column] = BARRED if context.traits.blocked[item] else 0.0
    space.candidates[column] = BLANK[0]
    space.candidates[column].item = item
    return int(column)


@inlined
def find_column(context: BlendContext, item: int) -> int:
    """NOTHING if the item is no candidate."""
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
    progress = context.space.progress[0]
    progress.columns = progress.settled = progress.cleared = progress.shortlisted = 0
    progress.own_columns = history.slot_count
    progress.lacking = context.described.lacking
    for slot in range(history.slot_count):
        _add_column(context, history.slots[slot].item)
    if context.options.only_new:
        fill(context.space.bars, history.slot_count, BARRED)


@compiled
def add_top_row(context: BlendContext, rows: TopRowArrays, left: int) -> None:
    """The items that the population most often has with this one."""
    for cell in top_row(rows, left):
        ensure_column(context, cell.item)


@compiled
def add_similar(context: BlendContext, item: int) -> None:
    """The items whose names are most like this one's."""
    if not lacks(context.space, NAMES):
        for match in most_similar(context.described.names, item, context.sort_keys):
            ensure_column(context, match.item)


@compiled
def add_popular(context: BlendContext) -> None:
    """Enough of the most popular items that the basket has not used up."""
    wanted = max(POPULAR_CANDIDATES, context.top)
    for cell in context.popularity.popular[: context.popularity.sizes[0].popular]:
        if not wanted:
            return
        if not context.traits.blocked[cell.item]:
            wanted -= context.space.bars[ensure_column(context, cell.item)] == 0
