"""What an item that joins the basket says about each candidate."""

import math

import numpy as np

from nextevent.kernels.arrays import NOTHING, Row
from nextevent.kernels.jit import hot, part, vectorised
from nextevent.rules.blend import scores as s
from nextevent.rules.blend.field import BARRED, K, Scene, Singles, column_for, squashed
from nextevent.rules.model import COLLABORATIVE
from nextevent.rules.population import SHRINKAGE, top_row


@hot
def _touch(scene: Scene, column: int, touched: int) -> int:
    candidate = scene.space.candidates[column]
    scene.space.touched[touched] = column
    touched += not candidate.is_touched
    candidate.is_touched = 1
    return touched


@hot
def _credit(candidate: Row, ground: int, item: int, strength: float) -> None:
    if strength > candidate.strengths[ground]:
        candidate.lefts[ground], candidate.strengths[ground] = item, strength


@hot
def _fading(strength: float, position: int) -> float:
    """Orders strengths that halve with each later item, and is above 0 for all of them."""
    return 200 + position + math.log2(strength)


@part
def _count_own(scene: Scene, slot: int, item: int, position: int) -> tuple[float, int]:
    """Over the baskets that hold the item. Returns their weight, and the columns touched."""
    table, space, weights, touched = scene.table, scene.space, 0.0, 0
    link, share = table.slots[slot].latest, 1 / (table.slots[slot].count + 1)
    while link != NOTHING:
        basket = table.purchases[link].basket
        weight = 0.95 ** min(200.0, table.basket_count - 1 - basket)
        weights += weight
        for other in range(table.starts[basket], table.starts[basket + 1]):
            column, gap = table.purchases[other].slot, other - link
            touched, candidate = _touch(scene, column, touched), space.candidates[column]
            candidate.together += 1
            candidate.weighted += weight
            if gap:
                nearness = share * weight * (1 / gap if gap > 0 else -0.6 / gap)
                space.sums[s.NEIGHBOUR, column] += nearness
                space.sums[s.FOLLOWER, column] += share * (gap == 1)
                _credit(candidate, s.OWN_NEIGHBOUR, item, _fading(nearness, position))
        link = table.purchases[link].previous
    return weights, touched


@part
def _borrow(scene: Scene, item: int, position: int, touched: int) -> int:
    space, popularity = scene.space, scene.popularity
    share = 1 / (popularity.support[item] + SHRINKAGE)
    rate = popularity.support[item] / max(1, popularity.sizes[0].baskets)
    for cell in top_row(scene.together, item):
        column, confidence = column_for(scene, cell.item), cell.count * share
        touched, candidate = _touch(scene, column, touched), space.candidates[column]
        candidate.prior = confidence
        expected = rate * popularity.support[cell.item]
        space.sums[s.LIFT, column] += max(0.0, cell.count - expected) * share
        _credit(candidate, s.POPULATION_RULE, item, confidence)
    for cell in top_row(scene.near, item):
        column = column_for(scene, cell.item)
        space.sums[s.CROWD_NEIGHBOUR, column] += cell.count * share
        space.sums[s.REVERSE, column] += cell.count / (popularity.support[cell.item] + SHRINKAGE)
        space.sums[s.AREA, column] += cell.count * share
        strength = _fading(cell.count * share, position)
        _credit(space.candidates[column], s.POPULATION_NEIGHBOUR, item, strength)
    for cell in top_row(scene.next, item):
        space.sums[s.CROWD_FOLLOWER, column_for(scene, cell.item)] += cell.count * share
    return touched


@vectorised
def _fade(sums: Singles, size: int, factor: float) -> None:
    single = np.float32(factor)
    for column in range(size):
        sums[column] = sums[column] * single if sums[column] > np.float32(1e-12) else 0


@part
def take_in(scene: Scene, item: int, position: int) -> None:
    space, slot, support, weights, touched = scene.space, column_for(scene, item), 0, 0.0, 0
    space.bars[slot], size = BARRED, space.now[0].size
    _fade(space.sums[s.NEIGHBOUR], size, 0.5)
    _fade(space.sums[s.FOLLOWER], size, 0.2)
    _fade(space.sums[s.CROWD_NEIGHBOUR], size, 0.4)
    _fade(space.sums[s.CROWD_FOLLOWER], size, 0.2)
    _fade(space.sums[s.AREA], size, 0.85)
    _fade(space.sums[s.REVERSE], size, 0.5)
    if slot < scene.table.slot_count:
        support = scene.table.slots[slot].count
        weights, touched = _count_own(scene, slot, item, position)
    if scene.model.prior == COLLABORATIVE:
        touched = _borrow(scene, item, position, touched)
    for column in space.touched[:touched]:
        candidate = space.candidates[column]
        confidence = candidate.weighted / (weights + 1)
        space.sums[s.MEAN_RULE, column] += confidence
        _credit(candidate, s.OWN_RULE, item, confidence)
        adjusted = (candidate.together + K * candidate.prior) / (support + K)
        if adjusted > space.sums[s.ADJUSTED, column]:
            space.sums[s.ADJUSTED, column] = adjusted
            space.scores[s.ADJUSTED, column] = squashed(adjusted)
            is_own = candidate.together >= K * candidate.prior
            candidate.adjusted_by = s.OWN_RULE if is_own else s.POPULATION_RULE
        candidate.together = candidate.weighted = candidate.prior = candidate.is_touched = 0


@vectorised
def _roots(sums: Singles, scores: Singles, size: int, factor: float) -> None:
    single = np.float32(factor)
    for column in range(size):
        scores[column] = np.sqrt(sums[column] * single)


@vectorised
def _distances(places: Singles, scores: Singles, size: int, place: float) -> None:
    single = np.float32(place)
    for column in range(size):
        scores[column] = abs(places[column] - single)


@part
def refresh(scene: Scene, step: int) -> None:
    """Bring the scores up to date with their sums, for a basket of `step` items.

    The factor of 9 gives them about the range of the others, so that one learning rate suits all.
    """
    sums, scores, size = scene.space.sums, scene.space.scores, scene.space.now[0].size
    _distances(sums[s.POSITION], scores[s.POSITION], scene.table.slot_count, math.log(1 + step))
    for score in (s.MEAN_RULE, s.LIFT):
        _roots(sums[score], scores[score], size, 9 / max(1, step))
    for score in (s.NEIGHBOUR, s.FOLLOWER, s.CROWD_NEIGHBOUR, s.CROWD_FOLLOWER, s.AREA, s.REVERSE):
        _roots(sums[score], scores[score], size, 9.0)
