"""`discover`: what the subject will buy that it never has.

It is the blend, with the subject's own items barred, and with weights of its own that learn only
from first-time purchases. It is judged on those, against the most popular items that are new to the
subject.
"""

from itertools import compress

from msgspec.structs import replace

from nextevent.baskets.models.blend.model import Blend
from nextevent.baskets.placements.placement import (
    Closing,
    Placement,
    Purpose,
    Trial,
    most_popular,
    ranks_in,
)
from nextevent.baskets.purchase_index import items_in
from nextevent.core.models.model import Environment
from nextevent.settings import ModelSettings


class Discover(Blend, Placement):
    only_new = True
    purpose = Purpose(only_new=True)

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        super().__init__(replace(settings, prior="collaborative", min_score=0.0), environment)

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        ranking = self.rank_and_learn(query, 0) if closing.teaches else self.rank(query, 0)
        if not closing.has_order:
            return Trial()
        are_new = [not is_repeat for is_repeat in ranking.repeats]
        index = query.history.index
        bought = set(items_in(index).tolist())
        popular = most_popular(query, self._catalogue, bought)
        baseline_ranks = []
        for item in compress(query.basket.tolist(), are_new):
            baseline_ranks += ranks_in(popular[: query.top], [item])
            if item in popular:
                popular.remove(item)
        return Trial(list(compress(ranking.ranks, are_new)), baseline_ranks)
