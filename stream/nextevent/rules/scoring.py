"""The kernels that keep each candidate's best rule while a basket grows.

Invariant: a board's first rows are the table's slots, in the same order.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from nextevent.rules.arrays import NOTHING, Ints, Row, Rows
from nextevent.rules.jit import kernel
from nextevent.rules.lists import Lists
from nextevent.rules.model import Model, score
from nextevent.rules.table import Table, find, index_items
from nextevent.rules.texts import Texts, sorts_before

CANDIDATE = np.dtype(
    [
        ("score", "f8"),
        ("item", "i4"),
        ("count", "i4"),  # #b
        ("left", "i4"),  # The best rule: its left side, #(a and b) and #a.
        ("together", "i4"),
        ("support", "i4"),
        ("pending", "i4"),  # #(a and b) while one left side is being counted, else 0.
        ("shown", "i4"),  # Where this rule is among the entries, if it is.
        ("withheld", "?"),
        ("contending", "?"),  # Whether it is among `Workspace.contenders`.
    ],
    align=True,
)


Span: TypeAlias = tuple[int, int, int]
"""Basket lengths: up to which the board is scored (NOTHING if it is blank), from which lists are
ranked, and from which they are also published."""


class Workspace(NamedTuple):
    """Arrays that every call shares."""

    row_of: Ints
    names: Texts
    contenders: Ints
    """The rows that could be in the next list: the last one's, and those that have improved."""
    leaders: Ints
    """The rows of the latest list; when a call returns, its items. Ends with NOTHING."""
    ranks: Ints
    """For each list, where it held the item that came next: from 1, or 0 if nowhere."""


@kernel
def _offer(candidate: Row, model: Model, left: int, together: int, support: int) -> bool:
    """Keep the better rule: the higher score, then the larger #a, then the earlier rule."""
    offered = score(model, together, support)
    if offered > candidate.score or (offered == candidate.score and support > candidate.support):
        candidate.score, candidate.left = offered, left
        candidate.together, candidate.support = together, support
        candidate.shown = NOTHING
        return True
    return False


@kernel
def _open_board(board: Rows, table: Table, model: Model) -> None:
    """Start each candidate at its rule with no left side, #b / (m + K)."""
    baskets = table.basket_count
    for row in range(table.slot_count):
        candidate, slot = board[row], table.slots[row]
        candidate.item, candidate.count = slot.item, slot.count
        candidate.score = score(model, slot.count, baskets) if baskets >= model.theta else 0.0
        candidate.left, candidate.together, candidate.support = NOTHING, slot.count, baskets
        candidate.pending, candidate.shown, candidate.withheld = 0, NOTHING, False
        candidate.contending = False


@kernel
def _offer_rules_of(
    board: Rows, table: Table, model: Model, slot: int, contenders: Ints, size: int
) -> int:
    """Offer a -> b for every b bought with a. Returns the new number of contenders."""
    left = table.slots[slot]
    counted, link = size, left.latest
    while link != NOTHING:
        basket = table.purchases[link].basket
        for purchase in table.purchases[table.starts[basket] : table.starts[basket + 1]]:
            candidate = board[purchase.slot]
            contenders[counted] = purchase.slot
            counted += candidate.pending == 0
            candidate.pending += 1
        link = table.purchases[link].previous
    for row in contenders[size:counted]:
        candidate = board[row]
        if (
            _offer(candidate, model, left.item, candidate.pending, left.count)
            and not candidate.contending
        ):
            contenders[size] = row
            size += 1
        candidate.pending = 0
    return size


@kernel
def _outranks(candidate: Row, other: Row, space: Workspace) -> bool:
    """By score, then by the larger #b, then by the item's text."""
    if candidate.score != other.score:
        return bool(candidate.score > other.score)
    if candidate.count != other.count:
        return bool(candidate.count > other.count)
    return sorts_before(space.names, candidate.item, other.item)


@kernel
def _select(board: Rows, size: int, everyone: bool, top: int, space: Workspace) -> int:
    """Put the best of `size` rows, or contenders, in `space.leaders`. Returns how many."""
    leaders, found, floor = space.leaders, 0, 5e-324
    for index in range(size):
        row = index if everyone else space.contenders[index]
        candidate = board[row]
        if candidate.score < floor or candidate.withheld:
            continue
        if found < top:
            found += 1
        elif not _outranks(candidate, board[leaders[top - 1]], space):
            continue
        place = found - 1
        while place > 0 and _outranks(candidate, board[leaders[place - 1]], space):
            leaders[place] = leaders[place - 1]
            place -= 1
        leaders[place] = row
        if found == top:
            floor = board[leaders[top - 1]].score
    return found


@kernel
def _publish(board: Rows, leaders: Ints, lists: Lists, fresh_from: int) -> None:
    """Append a list. It shares the entries that earlier lists of this call have made."""
    used = lists.used[0]
    for row in leaders:
        candidate = board[row]
        shown = candidate.shown
        if not fresh_from <= shown < used.entries or lists.entries[shown].item != candidate.item:
            entry = lists.entries[used.entries]
            entry.item, entry.score, entry.left = candidate.item, candidate.score, candidate.left
            entry.together, entry.support = candidate.together, candidate.support
            candidate.shown = used.entries
            used.entries += 1
        lists.picks[used.picks] = candidate.shown
        used.picks += 1
    used.lists += 1
    lists.ends[used.lists] = used.picks


@kernel
def _rank_among(board: Rows, leaders: Ints, item: int) -> int:
    for place in range(len(leaders)):
        if board[leaders[place]].item == item:
            return place + 1
    return 0


@kernel
def _take_in(
    board: Rows, table: Table, model: Model, space: Workspace, leaders: Ints, item: int
) -> int:
    """An item joins the basket: it leaves the candidates, and its rules apply.

    Returns the number of contenders. Scores only rise, so unless the item was one of the
    leaders, the next list is among those.
    """
    size = len(leaders)
    for place in range(size):
        space.contenders[place] = leaders[place]
        board[leaders[place]].contending = True
    row = find(board, table.slot_count, space.row_of, item)
    if row != NOTHING:
        board[row].withheld = True
        if model.max_left > 0 and board[row].count >= model.theta:
            size = _offer_rules_of(board, table, model, row, space.contenders, size)
    for leader in leaders:
        board[leader].contending = False
    return size


@kernel
def rank_prefixes(
    board: Rows,
    table: Table,
    model: Model,
    basket: Ints,
    span: Span,
    space: Workspace,
    lists: Lists,
) -> None:
    """Rank the candidates for `basket[:n]`, for each n that `span` asks for."""
    scored, ranked, published = span
    if scored == NOTHING:
        _open_board(board, table, model)
    index_items(board, table.slot_count, space.row_of)
    fresh_from, leaders = lists.used[0].entries, space.leaders[:0]
    everyone, contenders = True, 0
    for length in range(max(scored, 0), len(basket) + 1):
        if length >= ranked:
            size = table.slot_count if everyone else contenders
            leaders = space.leaders[: _select(board, size, everyone, model.top, space)]
            if length >= published:
                _publish(board, leaders, lists, fresh_from)
            if length < len(basket):
                rank = space.ranks[length - ranked] = _rank_among(board, leaders, basket[length])
                everyone = rank > 0
        if length < len(basket):
            contenders = _take_in(board, table, model, space, leaders, basket[length])
    for place in range(len(leaders)):
        leaders[place] = board[leaders[place]].item
    space.leaders[len(leaders)] = NOTHING
