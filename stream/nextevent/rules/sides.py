"""What one left side does to the board: count it, find its priors, and offer its rules.

Every family of rules comes through `offer_side`. They differ in which baskets hold the side, which
of their items count, and how much.
"""

from typing import Any, NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import hot, part
from nextevent.rules.board import Scene, left_size, price_prior, row_for
from nextevent.rules.model import COLLABORATIVE, NO_PRIOR, RECENCY, REVENUE, score, weight_at
from nextevent.rules.population import top_row

_wide: Any = np.int64


class Side(NamedTuple):
    """Up to three items, and at most one negation: an index into `Traits.negated`."""

    first: int
    second: int
    third: int
    unless: int


@part
def side_of(first: int, second: int, third: int, unless: int) -> Side:
    """With fields of one type, so that what takes a side is compiled once."""
    return Side(_wide(first), _wide(second), _wide(third), _wide(unless))


@hot
def _touch(scene: Scene, row: int, touched: int) -> int:
    """Note that the side has something to offer this row. Returns the new number of such rows."""
    candidate = scene.space.board[row]
    scene.space.touched[touched] = row
    touched += not candidate.touched
    candidate.touched = True
    return touched


@part
def _lacks(scene: Scene, basket: int, negation: int) -> bool:
    table = scene.table
    for purchase in table.purchases[table.starts[basket] : table.starts[basket + 1]]:
        if scene.traits.of[table.slots[purchase.slot].item].negations >> negation & 1:
            return False
    return True


@part
def _count(scene: Scene, side: Side, holders: Ints) -> tuple[float, float, int]:
    """#(a and b) for every b. Returns #a in the window and before it, and the rows touched.

    A holder is the purchase that completed the side in one past basket.
    """
    table, model, space = scene.table, scene.model, scene.space
    support, older, touched = 0.0, 0.0, 0
    for holder in holders:
        basket = table.purchases[holder].basket
        if side.unless != NOTHING and not _lacks(scene, basket, side.unless):
            continue
        age = table.basket_count - 1 - basket
        weight = weight_at(model, age)
        start = holder + 1 if model.directed and side.first != NOTHING else table.starts[basket]
        purchases = table.purchases[start : table.starts[basket + 1]]
        if age < model.window:
            support += weight
            for purchase in purchases:
                touched = _touch(scene, purchase.slot, touched)
                space.board[purchase.slot].pending += weight
        else:
            older += weight
            for purchase in purchases:
                touched = _touch(scene, purchase.slot, touched)
                space.priors[purchase.slot].above += weight
    return support, older, touched


@part
def _borrow(scene: Scene, lender: int, touched: int) -> int:
    """Take p from this item's population row, wherever that is the largest p so far."""
    below = scene.popularity.support[lender] + scene.model.shrinkage
    for cell in top_row(scene.tops, lender):
        if cell.count < scene.model.least:
            break
        row = row_for(scene, cell.item)
        touched, prior = _touch(scene, row, touched), scene.space.priors[row]
        if not prior.above or cell.count * prior.below > prior.above * below:
            prior.above, prior.below, prior.lender = cell.count, below, lender
    return touched


@hot
def _prior_for(scene: Scene, row: int, older: float) -> tuple[float, float]:
    kind, prior = scene.model.prior, scene.space.priors[row]
    if kind == REVENUE:
        return price_prior(scene, scene.space.board[row].item)
    if kind != NO_PRIOR and prior.above:
        above, prior.above = prior.above, 0.0
        return above, older if kind == RECENCY else prior.below
    return 0.0, 1.0


@part
def _wins_tie(scene: Scene, row: int, side: Side, support: float) -> bool:
    """The larger #a, then the shorter left side, then the earlier rule."""
    space = scene.space
    if not space.board[row].ruled:
        return False
    rule = space.rules[row]
    return bool(
        support > rule.support or (support == rule.support and left_size(side) < left_size(rule))
    )


@hot
def _offer(scene: Scene, row: int, side: Side, support: float, older: float) -> None:
    space, candidate = scene.space, scene.space.board[row]
    together, candidate.pending, candidate.touched = candidate.pending, 0.0, False
    above, below = _prior_for(scene, row, older)
    offered = score(scene.model, together, support, above, below)
    if offered < candidate.score or support < scene.model.theta:
        return
    if offered == candidate.score and not _wins_tie(scene, row, side, support):
        return
    if side.unless != NOTHING and scene.traits.of[candidate.item].negations >> side.unless & 1:
        return
    rule = space.rules[row]
    rule.first, rule.second, rule.third, rule.unless = side
    rule.together, rule.support, rule.above, rule.below = together, support, above, below
    rule.lender, rule.shown = space.priors[row].lender, NOTHING
    candidate.score, candidate.ruled = offered, True
    if not candidate.contending:
        candidate.contending = True
        space.contenders[space.now[0].contenders] = row
        space.now[0].contenders += 1


@part
def _raise_vetoes(scene: Scene, support: float) -> None:
    """a -> not b scores (#a - #(a and b)) / (#a + K)."""
    for item in scene.traits.vetoable:
        row = scene.space.row_of[item]
        veto = score(scene.model, support - scene.space.board[row].pending, support, 0.0, 1.0)
        scene.space.priors[row].veto = max(scene.space.priors[row].veto, veto)


@part
def offer_side(scene: Scene, side: Side, holders: Ints) -> None:
    model = scene.model
    support, older, touched = _count(scene, side, holders)
    if model.prior == COLLABORATIVE and not model.fills and side.unless == NOTHING:
        for lender in (side.first, side.second, side.third):
            if lender != NOTHING:
                touched = _borrow(scene, lender, touched)
    elif model.prior == REVENUE and support > 0:
        for row in range(scene.space.now[0].size):
            touched = _touch(scene, row, touched)
    if side.first != NOTHING and support >= model.theta:
        _raise_vetoes(scene, support)
    for row in scene.space.touched[:touched]:
        _offer(scene, row, side, support, older)
