"""A fixed set of baskets, with the margin losses of a model trained on them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import astuple

from nextevent.baskets.margin_loss import EMPTY_SIDE, HistoryCounts, MarginLoss
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.purchase_index import index_of
from nextevent.core.records import Losses
from nextevent.kernels.vocabulary import Vocabulary

_CACHED_COUNTS = 2**25


class Sample:
    def __init__(self, baskets: Sequence[Sequence[str]]) -> None:
        self.baskets = [tuple(dict.fromkeys(basket)) for basket in baskets if basket]
        self.items = sorted(set().union(*self.baskets))
        self._place_of = {item: place for place, item in enumerate(self.items)}
        vocabulary = Vocabulary()
        bought = vocabulary.numbers([item for basket in self.baskets for item in basket])
        history = index_of(bought, list(map(len, self.baskets)), vocabulary)
        counts = HistoryCounts(history, vocabulary.numbers(self.items))
        self._counts = lru_cache(_CACHED_COUNTS // max(1, len(self.items)))(counts)

    def rarest_share(self) -> float:
        """The least share of baskets that hold an item."""
        return float(self._counts(EMPTY_SIDE)[0].min()) / len(self.baskets)

    def losses_of(
        self, basket: Sequence[str], rule: ScoringRule, loss: MarginLoss
    ) -> Losses | None:
        """None if it has no step with a wrong answer. It is among the counts that score it."""
        places = np.array([self._place_of[item] for item in dict.fromkeys(basket)], np.int32)
        losses = loss.of(places, self._counts, rule)
        return Losses(*losses) if losses else None


def mean_of(losses: Iterable[Losses | None]) -> Losses:
    """Over the baskets that have any. With none, every loss is 0."""
    found = [astuple(each) for each in losses if each]
    return Losses(*np.mean(found or [(0.0,) * 4], axis=0).tolist())
