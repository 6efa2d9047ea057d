"""What the population buys with the things that this subject has bought lately.

It needs no basket, so it speaks at the first step, and for items that the subject has never had.
The items that it likes most are candidates.
"""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.candidates import ensure_column
from nextevent.baskets.models.blend.context import BlendContext, root
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import Ints
from nextevent.kernels.jit import compiled
from nextevent.kernels.selection import select_largest

LIKED = declare.feature("taste", causes.TASTE)
"""3 sqrt of the mean of the population's #(a and b) / (#a + 20), over the subject's latest a."""

_LATEST_ITEMS = 30
_CANDIDATES = 60


def latest_items(history: PurchaseIndex) -> Ints:
    """Those whose top rows it will read."""
    slots = history.slots[: history.slot_count]
    items: Ints = slots["item"][slots["latest"].argsort()[-_LATEST_ITEMS:]]
    return items


@compiled
def _add_row(context: BlendContext, left: int, weight: float) -> None:
    """Add the left item's rules to `space.tastes`, and note in `space.tasted` what is new there."""
    space = context.space
    tastes = space.tastes
    tasted = space.tasted
    count = space.progress[0].tasted
    share = weight / (context.popularity.support[left] + SHRINKAGE)
    for cell in top_row(context.together, left):
        taste = tastes[cell.item]
        tasted[count] = cell.item
        count += taste.total == 0
        taste.total += cell.count * share
        if cell.count * share > taste.strongest:
            taste.strongest = cell.count * share
            taste.left = left
    space.progress[0].tasted = count


@declare.on_begin.with_population
def find_tastes(context: BlendContext) -> None:
    history = context.history
    space = context.space
    progress = space.progress[0]
    for item in space.tasted[: progress.tasted]:
        space.tastes[item].total = space.tastes[item].strongest = 0
    progress.tasted = 0

    wanted = min(_LATEST_ITEMS, history.slot_count)
    weight = 1 / max(1, wanted)
    purchase = history.starts[history.basket_count]
    while wanted:
        purchase -= 1
        slot = history.slots[history.purchases[purchase].slot]
        if slot.latest == purchase:
            _add_row(context, slot.item, weight)
            wanted -= 1

    # The first stage's logits are not in use yet, nor is `touched`.
    for index in range(progress.tasted):
        space.logits[index] = space.tastes[space.tasted[index]].total
    found = select_largest(
        space.logits, progress.tasted, _CANDIDATES, 0.0, space.touched, space.selection
    )
    for index in space.touched[:found]:
        ensure_column(context, space.tasted[index])


@declare.on_columns.with_population
def set_tastes(context: BlendContext, first: int, last: int) -> None:
    space = context.space
    for column in range(first, last):
        space.features[LIKED, column] = root(space.tastes[space.candidates[column].item].total)
