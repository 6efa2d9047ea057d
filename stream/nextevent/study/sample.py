"""A fixed set of baskets, with the margin losses of a model trained on them."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from nextevent.kernels.vocabulary import Vocabulary
from nextevent.records import Losses
from nextevent.rules.losses import TableCounts, Yardstick, margins_of
from nextevent.rules.model import Model
from nextevent.rules.table import table_of

_CACHED_COUNTS = 2**25


class Sample:
    def __init__(self, baskets: Sequence[Sequence[str]]) -> None:
        self.baskets = [tuple(dict.fromkeys(basket)) for basket in baskets if basket]
        self.items = sorted(set().union(*self.baskets))
        self._place_of = {item: place for place, item in enumerate(self.items)}
        vocabulary = Vocabulary()
        bought = vocabulary.numbers([item for basket in self.baskets for item in basket])
        table = table_of(bought, list(map(len, self.baskets)), vocabulary)
        counts = TableCounts(table, vocabulary.numbers(self.items))
        self._counts = lru_cache(_CACHED_COUNTS // max(1, len(self.items)))(counts)

    def rarest_share(self) -> float:
        """The least share of baskets that hold an item."""
        return float(self._counts(-1)[0].min()) / len(self.baskets)

    def losses_of(self, basket: Sequence[str], model: Model, yardstick: Yardstick) -> Losses | None:
        """None if the basket has no step with a wrong answer."""
        places = np.array([self._place_of[item] for item in dict.fromkeys(basket)], np.int32)
        margins = margins_of(places, self._counts, model, yardstick.reference_k)
        return Losses(*yardstick.losses(margins)) if len(margins) else None

    def empirical_losses(
        self, model: Model, yardstick: Yardstick, report: Callable[[int], None]
    ) -> Losses:
        """The mean over its own baskets, each of which is among the counts that score it."""
        found = []
        for done, basket in enumerate(self.baskets):
            if losses := self.losses_of(basket, model, yardstick):
                found.append([getattr(losses, name) for name in Losses.__struct_fields__])
            report(done)
        return Losses(*np.mean(found or [[0.0] * 4], axis=0).tolist())
