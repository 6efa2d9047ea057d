"""The kernels that keep each candidate's best rule while a basket grows.

Invariant: a board's first rows are the table's slots, in the same order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.rules.arrays import NOTHING, Ints, Row, Rows
from nextevent.rules.jit import kernel
from nextevent.rules.model import Model, score
from nextevent.rules.table import Table, find, index_items
from nextevent.rules.vocabulary import spelled_before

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
    ],
    align=True,
)
ENTRY = np.dtype(
    [("item", "i4"), ("score", "f8"), ("left", "i4"), ("together", "i4"), ("support", "i4")],
    align=True,
)


class Workspace(NamedTuple):
    """Arrays that every call shares."""

    row_of: Ints
    text: NDArray[np.uint8]
    text_ends: Ints
    leaders: Ints
    entries: Rows
    """Each item and rule that any of the lists holds, once."""
    picks: Ints
    """The lists, end to end, as indexes into `entries`."""
    list_ends: Ints
    ranks: Ints
    """For each list, where it held the item that came next: from 1, or 0 if nowhere."""


@kernel
def _offer(candidate: Row, model: Model, left: int, together: int, support: int) -> None:
    """Keep the better rule: the higher score, then the larger #a, then the earlier rule."""
    offered = score(model, together, support)
    if offered > candidate.score or (offered == candidate.score and support > candidate.support):
        candidate.score, candidate.left = offered, left
        candidate.together, candidate.support = together, support
        candidate.shown = NOTHING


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


@kernel
def _offer_rules_of(board: Rows, table: Table, model: Model, slot: int) -> None:
    """Offer a -> b for every b bought with a: count in one pass, offer in a second."""
    left = table.slots[slot]
    for counting in (True, False):
        link = left.latest
        while link != NOTHING:
            basket = table.purchases[link].basket
            for index in range(table.starts[basket], table.starts[basket + 1]):
                candidate = board[table.purchases[index].slot]
                if counting:
                    candidate.pending += 1
                elif candidate.pending:
                    _offer(candidate, model, left.item, candidate.pending, left.count)
                    candidate.pending = 0
            link = table.purchases[link].previous


@kernel
def _outranks(candidate: Row, other: Row, space: Workspace) -> bool:
    """By score, then by the larger #b, then by the item's text."""
    if candidate.score != other.score:
        return bool(candidate.score > other.score)
    if candidate.count != other.count:
        return bool(candidate.count > other.count)
    return spelled_before(space.text, space.text_ends, candidate.item, other.item)


@kernel
def _select(board: Rows, size: int, top: int, space: Workspace) -> int:
    """Put the best rows in `space.leaders`, best first. Returns how many there are."""
    leaders, found, floor = space.leaders, 0, 5e-324
    for row in range(size):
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
def _publish(board: Rows, found: int, space: Workspace, number: int, entries: int) -> int:
    """Append the leaders as list `number`. Returns the new number of entries."""
    start = space.list_ends[number]
    for place in range(found):
        candidate = board[space.leaders[place]]
        shown = candidate.shown
        if not 0 <= shown < entries or space.entries[shown].item != candidate.item:
            entry = space.entries[entries]
            entry.item, entry.score, entry.left = candidate.item, candidate.score, candidate.left
            entry.together, entry.support = candidate.together, candidate.support
            candidate.shown = entries
            entries += 1
        space.picks[start + place] = candidate.shown
    space.list_ends[number + 1] = start + found
    return entries


@kernel
def _rank_among_leaders(board: Rows, found: int, space: Workspace, item: int) -> int:
    for place in range(found):
        if board[space.leaders[place]].item == item:
            return place + 1
    return 0


@kernel
def rank_prefixes(
    board: Rows, table: Table, model: Model, basket: Ints, scored: int, first: int, space: Workspace
) -> int:
    """List the best items for `basket[:n]`, for each n from `first` to its length.

    The board already holds the rules of `scored` items, or is blank if that is NOTHING.
    Returns the number of entries.
    """
    if scored == NOTHING:
        _open_board(board, table, model)
        scored = 0
    size, entries = table.slot_count, 0
    index_items(board, size, space.row_of)
    for length in range(scored, len(basket) + 1):
        if length >= first:
            found = _select(board, size, model.top, space)
            entries = _publish(board, found, space, length - first, entries)
            if length < len(basket):
                rank = _rank_among_leaders(board, found, space, basket[length])
                space.ranks[length - first] = rank
        if length < len(basket):
            row = find(board, size, space.row_of, basket[length])
            if row != NOTHING:
                board[row].withheld = True
                if model.max_left > 0 and board[row].count >= model.theta:
                    _offer_rules_of(board, table, model, row)
    return entries
