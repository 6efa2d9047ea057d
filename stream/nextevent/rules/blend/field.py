"""The field: every candidate of one basket, with its scores side by side in long rows.

Invariant: its first columns are the table's slots, in the same order.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import NOTHING, Floats, Ints, Rows
from nextevent.kernels.jit import hot, part
from nextevent.kernels.texts import Names
from nextevent.rules.blend import scores as s
from nextevent.rules.catalogue import Traits
from nextevent.rules.model import COLLABORATIVE, Model
from nextevent.rules.population import SHRINKAGE, Popularity, TopRows
from nextevent.rules.table import Table, find

Singles: TypeAlias = NDArray[np.float32]

CANDIDATE = np.dtype(
    [
        ("item", "i4"),
        ("together", "f4"),  # #(a and b) while one item is being taken in, else 0.
        ("weighted", "f4"),  # The same, with older baskets weighing less.
        ("prior", "f4"),
        ("is_touched", "i4"),
        ("adjusted_by", "i4"),  # The ground of its best adjusted confidence.
        ("lefts", "i4", s.GROUNDS),  # For each ground, the item whose rule is the strongest,
        ("strengths", "f4", s.GROUNDS),  # and how strong.
    ],
    align=True,
)
BARRED = -1e9
K = 5.0
POPULAR_CANDIDATES = 30


class Workspace(NamedTuple):
    candidates: Rows
    scores: Singles
    """By score, then by candidate."""
    sums: Singles
    """What the scores that change with each item are made from, in the same places."""
    bars: Singles
    """BARRED for a candidate that cannot come next, else 0."""
    logits: Singles
    chances: Singles
    means: Singles
    context: Floats
    weights: Singles
    """Of each score, in this context."""
    column_of: Ints
    touched: Ints
    leaders: Ints
    ranks: Ints
    now: Rows


class Scene(NamedTuple):
    table: Table
    days: Floats
    """How long ago each basket of the table was."""
    model: Model
    space: Workspace
    popularity: Popularity
    together: TopRows
    near: TopRows
    next: TopRows
    traits: Traits
    names: Names
    excluded: Ints


@hot
def squashed(share: float) -> float:
    """Like a logarithm, but 0 for a share of 0."""
    return math.log(1 + 100 * share)


@hot
def _place(scene: Scene, column: int, item: int, count: int) -> None:
    space, candidate, share = scene.space, scene.space.candidates[column], 0.0
    candidate.item, candidate.is_touched, space.column_of[item] = item, 0, column
    candidate.together = candidate.weighted = candidate.prior = 0
    for ground in range(s.GROUNDS):
        candidate.lefts[ground], candidate.strengths[ground] = NOTHING, 0
    if scene.model.prior == COLLABORATIVE:
        support = scene.popularity.support[item]
        share = support / (scene.popularity.sizes[0].baskets + SHRINKAGE)
        space.scores[s.POPULAR, column] = math.log(1 + support)
    baskets = scene.table.basket_count
    opening = (count + K * share) / (baskets + K) if baskets else share
    space.sums[s.ADJUSTED, column], space.scores[s.ADJUSTED, column] = opening, squashed(opening)
    candidate.adjusted_by = s.OWN_FREQUENCY if count >= K * share else s.POPULARITY
    space.bars[column] = BARRED * scene.traits.of[item].blocked


@part
def _add_column(scene: Scene, item: int) -> int:
    space, now = scene.space, scene.space.now[0]
    column, now.size = now.size, now.size + 1
    for score in range(s.COUNT):
        space.scores[score, column] = space.sums[score, column] = 0
    _place(scene, column, item, 0)
    return int(column)


@hot
def held_column(scene: Scene, item: int) -> int:
    return find(scene.space.candidates, scene.space.now[0].size, scene.space.column_of, item)


@hot
def column_for(scene: Scene, item: int) -> int:
    """The item's column, which is added if it has none."""
    column = held_column(scene, item)
    return column if column != NOTHING else _add_column(scene, item)


@part
def _sum_history(scene: Scene) -> float:
    """One pass over the purchases. Returns m, with baskets weighted 0.9^age."""
    table, sums, weight, weights = scene.table, scene.space.sums, 1.0, 0.0
    for basket in range(table.basket_count - 1, -1, -1):
        start, end = table.starts[basket], table.starts[basket + 1]
        for place in range(end - start):
            slot = table.purchases[start + place].slot
            sums[s.RECENT, slot] += weight
            sums[s.SHARE, slot] += 1 / (end - start)
            sums[s.POSITION, slot] += math.log(1 + place)
        # The floor keeps clear of subnormal numbers, which are slow.
        weights, weight = weights + weight, weight * 0.9 * (weight > 1e-9)
    return weights


@part
def open_field(scene: Scene) -> None:
    """Lay out the candidates for an empty basket."""
    table, space, scores, sums = scene.table, scene.space, scene.space.scores, scene.space.sums
    size = space.now[0].size = table.slot_count
    for score in range(s.COUNT):
        for column in range(size):
            scores[score, column] = sums[score, column] = 0
    for context in range(s.CONTEXTS):
        space.context[context] = 0
    weights = _sum_history(scene)
    for column in range(size):
        slot = table.slots[column]
        _place(scene, column, slot.item, slot.count)
        since = scene.days[table.purchases[slot.latest].basket]
        scores[s.FREQUENCY, column] = squashed(slot.count / (table.basket_count + 1))
        scores[s.RECENT, column] = squashed(sums[s.RECENT, column] / (weights + 1))
        scores[s.SHARE, column] = squashed(3 * sums[s.SHARE, column] / (table.basket_count + 1))
        scores[s.BOUGHT, column], scores[s.FRESH, column] = 1, 2 / (2 + since)
        scores[s.LAPSE, column] = math.log(1 + since) / 2
        sums[s.POSITION, column] /= slot.count
    for item in scene.excluded:
        space.bars[column_for(scene, item)] = BARRED


@part
def add_popular(scene: Scene) -> None:
    """Enough of the most popular items that the basket has not used up."""
    wanted = max(POPULAR_CANDIDATES, scene.model.top) * (scene.model.prior == COLLABORATIVE)
    for cell in scene.popularity.popular[: scene.popularity.sizes[0].popular]:
        if wanted and not scene.traits.of[cell.item].blocked:
            wanted -= scene.space.bars[column_for(scene, cell.item)] == 0
