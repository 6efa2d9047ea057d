"""The bridge between item names and the scoring kernels."""

import numpy as np

from nextevent.rules.arrays import NOTHING, Ints, Rows, with_room
from nextevent.rules.lists import Publisher, Run
from nextevent.rules.model import Model
from nextevent.rules.scoring import CANDIDATE, Workspace, rank_prefixes
from nextevent.rules.table import Table
from nextevent.rules.vocabulary import Vocabulary

_NO_ROWS = np.zeros(0, CANDIDATE)


class Board:
    """An open basket's best rule per candidate, so that an add scores only its own rules.

    It serves one model and a basket that only grows. It starts over when the table changes.
    """

    __slots__ = ("rows", "scored", "table")

    def __init__(self) -> None:
        self.table: Table | None = None
        self.rows: Rows = _NO_ROWS
        self.scored = NOTHING


class Ranker:
    """Ranks items for any subject. It has one workspace, so use it from one thread at a time."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self.publisher = Publisher(self.vocabulary)
        ints = (np.zeros(1, np.int32) for _ in range(3))
        self._space = Workspace(self.vocabulary.scratch, self.vocabulary.utf8, *ints)

    def rank(
        self, board: Board, table: Table, model: Model, basket: Ints, first: int, run: Run | None
    ) -> list[int]:
        """Rank the lists for `basket[:n]`, from n = `first` up, publishing the last as `run`.

        Returns where each list held the item that came next: from 1, or 0 if nowhere.
        """
        if board.table is not table:
            board.table, board.scored = table, NOTHING
            board.rows = np.empty(table.slot_count, CANDIDATE)
        size = len(basket)
        space = self._workspace(max(size, model.top + table.slot_count) + 1)
        if run:
            self.publisher.expect(run, model.top)
        span = board.scored, first, size + 1 - (run.length if run else 0)
        rank_prefixes(board.rows, table, model, basket, span, space, self.publisher.lists)
        board.scored = size
        ranks: list[int] = space.ranks[: size - first].tolist()
        return ranks

    def last_list(self, top: int) -> list[str]:
        """The items of the list that was ranked last."""
        items, names = self._space.leaders[: top + 1].tolist(), self.vocabulary.names
        return [names[item] for item in items[: items.index(NOTHING)]]

    def _workspace(self, size: int) -> Workspace:
        space, vocabulary = self._space, self.vocabulary
        if space.names is not vocabulary.utf8 or size > len(space.ranks):
            ints = (with_room(array, size) for array in space[2:])
            self._space = Workspace(vocabulary.scratch, vocabulary.utf8, *ints)
        return self._space
