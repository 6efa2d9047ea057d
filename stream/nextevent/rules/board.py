"""The board: every candidate of one open basket, with its best rule so far.

Invariant: its first rows are the table's slots, in the same order. Items that the subject has
never bought follow, as priors bring them in.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints, Row, Rows
from nextevent.kernels.jit import hot, part
from nextevent.kernels.texts import Names
from nextevent.rules.catalogue import Traits
from nextevent.rules.model import COLLABORATIVE, RECENCY, REVENUE, Model, score, weight_at
from nextevent.rules.population import Popularity, TopRows
from nextevent.rules.table import Table, find

# What every pass over the board reads. Rules are kept apart, so that those passes stay short.
CANDIDATE = np.dtype(
    [
        ("score", "f8"),
        ("count", "f8"),  # #b
        ("pending", "f8"),  # #(a and b) while one left side is being counted, else 0.
        ("item", "i4"),
        ("withheld", "?"),
        ("ruled", "?"),  # Whether a rule has beaten the one with no left side.
        ("touched", "?"),  # Whether the left side being counted has reached it.
        ("contending", "?"),
    ],
    align=True,
)
LEFT_SIDE = [("first", "i4"), ("second", "i4"), ("third", "i4"), ("unless", "i4")]
RULE = np.dtype(
    [
        *LEFT_SIDE,
        ("together", "f8"),
        ("support", "f8"),
        ("above", "f8"),  # The prior is above / below.
        ("below", "f8"),
        ("lender", "i4"),  # The item whose population row gave that prior.
        ("shown", "i4"),  # Where this rule is among the entries, if it is.
    ],
    align=True,
)
# The prior's counterpart of `pending`, and the strongest veto so far.
PRIOR = np.dtype([("above", "f8"), ("below", "f8"), ("lender", "i8"), ("veto", "f8")])
NOW = np.dtype(
    [
        ("size", "i8"),  # Rows of the board.
        ("contenders", "i8"),
        ("present", "i8"),  # The negations that the basket has ruled out, as bits.
        ("opens_with_repeat", "i8"),  # Whether the first step's item was bought before.
        ("baskets", "f8"),  # m, and what lies before the window.
        ("older", "f8"),
    ]
)


class Workspace(NamedTuple):
    """Arrays that every call shares. All but `holders` have a place for every item."""

    board: Rows
    rules: Rows
    priors: Rows
    row_of: Ints
    touched: Ints
    contenders: Ints
    """The rows that could be in the next list: the last one's, and those that have improved."""
    leaders: Ints
    """The rows of the latest list; when a call returns, its items. Ends with NOTHING."""
    ranks: Ints
    """For each step, where its item stood: from 1, or 0 if nowhere; negative if it is new."""
    partners: Ints
    holders: Ints
    now: Rows


class Scene(NamedTuple):
    """All that one ranking reads."""

    table: Table
    model: Model
    space: Workspace
    popularity: Popularity
    tops: TopRows
    traits: Traits
    names: Names
    excluded: Ints


@part
def _weigh_slot(table: Table, model: Model, slot: int) -> tuple[float, float]:
    """#b within the window, and before it."""
    recent, older, link = 0.0, 0.0, table.slots[slot].latest
    while link != NOTHING:
        age = table.basket_count - 1 - table.purchases[link].basket
        if age < model.window:
            recent += weight_at(model, age)
        else:
            older += weight_at(model, age)
        link = table.purchases[link].previous
    return recent, older


@part
def price_prior(scene: Scene, item: int) -> tuple[float, float]:
    """strength x price / the highest price."""
    traits = scene.traits
    if not len(traits.dearest):
        return 0.0, 1.0
    return scene.model.strength * traits.of[item].price, traits.of[traits.dearest[0].item].price


@hot
def opening_prior(scene: Scene, row: int, item: int) -> tuple[float, float]:
    """p for the rule with no left side."""
    model, popularity, older = scene.model, scene.popularity, scene.space.now[0].older
    if model.prior == COLLABORATIVE and popularity.support[item] >= model.least:
        return float(popularity.support[item]), popularity.sizes[0].baskets + model.shrinkage
    if model.prior == REVENUE:
        return price_prior(scene, item)
    if model.prior == RECENCY and older > 0 and row < scene.table.slot_count:
        return _weigh_slot(scene.table, model, row)[1], older
    return 0.0, 1.0


@hot
def _place(scene: Scene, row: int, item: int, count: float) -> None:
    """Start a candidate at its rule with no left side."""
    model, candidate, baskets = scene.model, scene.space.board[row], scene.space.now[0].baskets
    above, below = opening_prior(scene, row, item)
    if not model.fills:
        candidate.score = score(model, count, baskets, above, below)
    elif count > 0 and baskets >= model.theta:
        candidate.score = count / baskets
    else:  # Less than 1 / m, so below every item of the subject's own.
        candidate.score = above / (below * (baskets + 1))
    candidate.item, candidate.count, candidate.pending = item, count, 0.0
    candidate.withheld = scene.traits.of[item].blocked
    candidate.ruled = candidate.touched = candidate.contending = False
    scene.space.row_of[item] = row


@hot
def row_for(scene: Scene, item: int) -> int:
    """The item's row, which is added if it has none."""
    now = scene.space.now[0]
    row = find(scene.space.board, now.size, scene.space.row_of, item)
    if row == NOTHING:
        row, now.size = now.size, now.size + 1
        _place(scene, row, item, 0.0)
    return row


@part
def open_board(scene: Scene, basket: Ints) -> None:
    """Lay out the candidates for an empty basket, with enough in reserve for this whole one."""
    table, model, now = scene.table, scene.model, scene.space.now[0]
    is_plain = not model.half_life and table.basket_count <= model.window
    now.size, now.baskets, now.older = table.slot_count, table.basket_count * is_plain, 0.0
    for age in range(0 if is_plain else table.basket_count):
        now.baskets += weight_at(model, age) * (age < model.window)
        now.older += weight_at(model, age) * (age >= model.window)
    for row in range(table.slot_count):
        slot = table.slots[row]
        _place(scene, row, slot.item, slot.count if is_plain else _weigh_slot(table, model, row)[0])

    if model.prior == COLLABORATIVE:
        _add_reserves(scene, scene.popularity.popular[: scene.popularity.sizes[0].popular], basket)
    elif model.prior == REVENUE:
        _add_reserves(scene, scene.traits.dearest, basket)
    for item in scene.traits.vetoable:
        scene.space.priors[row_for(scene, item)].veto = 0.0
    for item in scene.excluded:
        scene.space.board[row_for(scene, item)].withheld = True


@part
def _add_reserves(scene: Scene, best_first: Rows, basket: Ints) -> None:
    """Those further down can enter a list only through a rule, which will bring them in."""
    wanted = scene.model.top + len(basket) + len(scene.excluded)
    for cell in best_first:
        traits = scene.traits.of[cell.item]
        if not traits.blocked:
            row_for(scene, cell.item)
            wanted -= not traits.vetoable
            if not wanted:
                return


@part
def left_size(rule: Row) -> int:
    items = (rule.first != NOTHING) + (rule.second != NOTHING) + (rule.third != NOTHING)
    return int(items + (rule.unless != NOTHING))
