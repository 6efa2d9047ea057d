"""The rule that did most for a candidate, with its real counts."""

import numpy as np

from nextevent.kernels.arrays import NOTHING, Row
from nextevent.kernels.jit import part, vectorised
from nextevent.kinds import NEAR_PLACES
from nextevent.rules.blend import scores as s
from nextevent.rules.blend.field import Scene, Singles, held_column
from nextevent.rules.model import COLLABORATIVE
from nextevent.rules.population import TopRows, top_row
from nextevent.rules.table import Table


@vectorised
def _sum(scores: Singles, size: int) -> float:
    total = np.float32(0)
    for column in range(size):
        total += scores[column]
    return float(total)


@part
def measure_means(scene: Scene) -> None:
    """A contribution is a score's weight times its lead over the mean of all candidates."""
    space, size = scene.space, scene.space.now[0].size
    for score in range(s.COUNT):
        space.means[score] = _sum(space.scores[score], size) / max(1, size)


@part
def _has_rule(scene: Scene, column: int, ground: int) -> bool:
    candidate = scene.space.candidates[column]
    if ground == s.OWN_FREQUENCY:
        return column < scene.table.slot_count
    if ground == s.POPULARITY:
        return bool(scene.model.prior == COLLABORATIVE and scene.popularity.support[candidate.item])
    return bool(candidate.lefts[ground] != NOTHING)


@part
def _strongest_ground(scene: Scene, column: int) -> int:
    space, best, most = scene.space, NOTHING, 0.0
    totals = space.means[s.COUNT :]
    for ground in range(s.GROUNDS):
        totals[ground] = 0
    for score in range(s.COUNT):
        lead = space.scores[score, column] - space.means[score]
        ground = space.candidates[column].adjusted_by if score == s.ADJUSTED else s.GROUND_OF[score]
        totals[ground] += space.weights[score] * lead
    for ground in range(s.GROUNDS):
        if _has_rule(scene, column, ground) and (best == NOTHING or totals[ground] > most):
            best, most = ground, totals[ground]
    return best


@part
def _own_together(table: Table, slot: int, other: int) -> int:
    link, other_link, count = table.slots[slot].latest, table.slots[other].latest, 0
    while link != NOTHING and other_link != NOTHING:
        lead = table.purchases[link].basket - table.purchases[other_link].basket
        count += lead == 0
        link = table.purchases[link].previous if lead >= 0 else link
        other_link = table.purchases[other_link].previous if lead <= 0 else other_link
    return count


@part
def _count_in(tops: TopRows, left: int, item: int) -> int:
    for cell in top_row(tops, left):
        if cell.item == item:
            return int(cell.count)
    return 0


@part
def explain(scene: Scene, column: int, entry: Row) -> None:
    table, popularity, candidate = scene.table, scene.popularity, scene.space.candidates[column]
    ground = _strongest_ground(scene, column)
    left = entry.first = NOTHING if ground == NOTHING else candidate.lefts[ground]
    entry.item, entry.from_population = candidate.item, ground >= s.POPULARITY
    entry.has_other = False
    entry.second = entry.third = entry.unless = entry.lender = NOTHING
    entry.together = entry.support = entry.prior_together = entry.base_rate = entry.within = 0
    if ground == s.OWN_FREQUENCY:
        entry.together, entry.support = table.slots[column].count, table.basket_count
    elif ground in (s.OWN_RULE, s.OWN_NEIGHBOUR):
        slot = held_column(scene, left)
        entry.together, entry.support = _own_together(table, slot, column), table.slots[slot].count
    elif ground == s.POPULARITY:
        entry.prior_together = popularity.support[candidate.item]
        entry.prior_support = popularity.sizes[0].baskets
    elif ground != NOTHING:
        entry.prior_together = _count_in(scene.together, left, candidate.item)
        entry.prior_support = popularity.support[left]
        if not entry.prior_together:  # Only the largest pairs are published.
            entry.prior_together = _count_in(scene.near, left, candidate.item)
            entry.within = NEAR_PLACES
