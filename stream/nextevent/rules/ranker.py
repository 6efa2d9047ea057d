"""The bridge between item names and the scoring kernels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextevent.records import Because, Recommendation
from nextevent.rules.arrays import NOTHING, Rows
from nextevent.rules.model import Model
from nextevent.rules.scoring import CANDIDATE, ENTRY, Workspace, rank_prefixes
from nextevent.rules.table import Table
from nextevent.rules.vocabulary import Vocabulary


class Board:
    """An open basket's best rule per candidate, so that an add scores only its own rules.

    It serves one model and a basket that only grows. It starts over when the table changes.
    """

    __slots__ = ("rows", "scored", "table")

    def __init__(self) -> None:
        self.table: Table | None = None
        self.rows: Rows = _NO_ROWS
        self.scored = NOTHING


_NO_ROWS = np.zeros(0, CANDIDATE)


class Ranking(NamedTuple):
    lists: list[list[Recommendation]]
    ranks: list[int]
    """For each list but the last, where it held the next item: from 1, or 0 if nowhere."""


class Ranker:
    """Ranks items for any subject. It has one workspace, so use it from one thread at a time."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self._space = self._new_workspace(64)
        self._known_items = 0

    def rank(
        self, board: Board, table: Table, model: Model, basket: Sequence[str], first: int
    ) -> Ranking:
        """The lists for `basket[:n]`, for each n from `first` to the basket's length."""
        items = self.vocabulary.numbers(basket)
        if board.table is not table:
            board.table, board.scored = table, NOTHING
            board.rows = np.empty(table.slot_count, CANDIDATE)
        count = len(basket) - first + 1
        space = self._workspace(count * model.top + 1)
        size = rank_prefixes(board.rows, table, model, items, board.scored, first, space)
        board.scored = len(basket)

        ends = space.list_ends[: count + 1].tolist()
        entries = self._explained(space.entries[:size])
        picks = [entries[pick] for pick in space.picks[: ends[-1]].tolist()]
        lists = [picks[start:end] for start, end in pairwise(ends)]
        return Ranking(lists, space.ranks[: count - 1].tolist())

    def _explained(self, entries: Rows) -> list[Recommendation]:
        names = self.vocabulary.names
        return [
            Recommendation(
                names[item],
                score,
                Because(() if left == NOTHING else (names[left],), together, support, "personal"),
            )
            for item, score, left, together, support in entries.tolist()
        ]

    def _workspace(self, picks: int) -> Workspace:
        if picks > len(self._space.picks):
            self._space = self._new_workspace(2 * picks)
        elif self._known_items != len(self.vocabulary):
            row_of, spelling = self.vocabulary.scratch(), self.vocabulary.spelling()
            self._space = Workspace(row_of, *spelling, *self._space[3:])
        self._known_items = len(self.vocabulary)
        return self._space

    def _new_workspace(self, picks: int) -> Workspace:
        return Workspace(
            self.vocabulary.scratch(),
            *self.vocabulary.spelling(),
            leaders=np.zeros(picks, np.int32),
            entries=np.zeros(picks, ENTRY),
            picks=np.zeros(picks, np.int32),
            list_ends=np.zeros(picks, np.int32),
            ranks=np.zeros(picks, np.int32),
        )
