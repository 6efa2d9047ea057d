"""The bridge between the ranker and the blend's kernel."""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Floats, Ints
from nextevent.kernels.jit import Pinned
from nextevent.kinds import BLENDED
from nextevent.rules import board
from nextevent.rules.blend.field import CANDIDATE, Scene, Workspace
from nextevent.rules.blend.mixing import Weights
from nextevent.rules.blend.ranking import blend_prefixes
from nextevent.rules.blend.scores import CONTEXTS, COUNT, GROUNDS, SCORES
from nextevent.rules.lists import Lists
from nextevent.rules.population import Population

_BLEND = Pinned(blend_prefixes)


class Occasion(NamedTuple):
    """What the blend reads that other models do not."""

    weights: Weights
    days: Floats
    learns: bool = False


class Blender:
    """It shares the ranker's results, so that they are read in one way for every model."""

    def __init__(self, shared: board.Workspace) -> None:
        # A power of two between rows would put a column's scores in one line of the cache.
        self.shared, items = shared, len(shared.board) | 16
        scores, sums = np.zeros((2, COUNT, items), np.float32)
        bars, logits, chances = np.zeros((3, items), np.float32)
        self._space = Workspace(
            np.zeros(items, CANDIDATE),
            scores,
            sums,
            bars,
            logits,
            chances,
            np.zeros(COUNT + GROUNDS, np.float32),
            np.zeros(CONTEXTS),
            np.zeros(COUNT, np.float32),
            shared.row_of,
            shared.touched,
            shared.leaders,
            shared.ranks,
            shared.now,
        )

    def rank(
        self,
        given: board.Scene,
        population: Population,
        occasion: Occasion,
        lists: Lists,
        basket: Ints,
        span: tuple[int, int],
    ) -> int:
        crowd = given.popularity, *map(population.tops.__getitem__, BLENDED)
        rest = given.traits, given.names, given.excluded
        scene = tuple.__new__(
            Scene, (given.table, occasion.days, given.model, self._space, *crowd, *rest)
        )
        weights = occasion.weights
        # No basket may help to predict itself, so what it teaches is not served to it.
        served = weights.served.copy() if occasion.learns else weights.served
        return _BLEND.call(scene, lists, served, weights, basket, (*span, occasion.learns))

    def contributions(self, item: int) -> dict[str, float]:
        """What each score added to the item's log odds, in the list that was published last."""
        space = self._space
        leads = space.scores[:, space.column_of[item]] - space.means[:COUNT]
        parts = (leads * space.weights).tolist()
        return {score.name: round(each, 6) + 0.0 for score, each in zip(SCORES, parts, strict=True)}
