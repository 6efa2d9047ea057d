"""What a shop could list with no model: its best-sellers, "buy again", and a mix of the two.

`nextevent report` scores them beside the models, since a gain is worth only what it adds to the
best of these. None reads the cart, except to leave out what is in it. They explain nothing, so they
can be scored but not served.
"""

from abc import abstractmethod

import numpy as np

from nextevent.baskets.purchase_index import items_in, most_bought_first
from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.models.model import Environment, Model, Ranking
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.kernels.arrays import Floats, Ints
from nextevent.settings import ModelSettings

_LENGTH_CLASSES = 8
# What earlier baskets have said of the mix fades by this factor with each new one.
_KEPT = 0.995


class _SimpleList(Model[CartQuery]):
    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self._catalogue = environment.toolkit.catalogue

    @abstractmethod
    def in_order(self, query: CartQuery) -> Ints:
        """The best first, with enough to fill a list once the whole basket is taken out."""

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        items = self.in_order(query)
        allowed = items[~traits_for(query, self._catalogue).blocked[items]]
        order: list[int] = allowed[: query.top + len(query.basket)].tolist()
        held = set(order)
        ranks = []
        for item in query.basket.tolist():
            place = order.index(item) if item in held else query.top
            ranks.append(place + 1 if place < query.top else UNLISTED)
            if item in held:
                del order[place]
        steps = slice(query.first_ranked, None)
        return Ranking(ranks[steps], query.has_had(query.basket[steps]), order[: query.top])

    def _best_sellers(self, query: CartQuery) -> Ints:
        popularity = popularity_for(query, self._catalogue, query.top)
        items: Ints = popularity.popular["item"][: popularity.sizes["popular"].item()]
        return items


class BestSellers(_SimpleList):
    def in_order(self, query: CartQuery) -> Ints:
        return self._best_sellers(query)


class BuyAgain(_SimpleList):
    """The shopper's most frequent items. Of equal ones, the latest comes first."""

    def in_order(self, query: CartQuery) -> Ints:
        slots = query.history.index.slots[: query.history.index.slot_count]
        return most_bought_first(slots)


class Combined(_SimpleList):
    """An item's share of all sales, of the shopper's own and of their last basket, mixed.

    The mix is the likeliest one so far for histories of about this length, by online EM. So where
    shoppers only repeat themselves and follow the crowd, no model can do much better.
    """

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        super().__init__(settings, environment)
        self._mixes = np.ones((_LENGTH_CLASSES, 3))

    def in_order(self, query: CartQuery) -> Ints:
        own = items_in(query.history.index)
        items: Ints = np.union1d(own, self._best_sellers(query))
        return items[np.argsort(-self._mix_for(query) @ _shares(query, items), kind="stable")]

    def rank_and_learn(self, query: CartQuery, lists: int) -> Ranking:
        ranking = self.rank(query, lists)
        mix = self._mix_for(query)
        parts = mix[:, None] * _shares(query, query.basket)
        mix *= _KEPT
        # The 1 keeps a part that has explained nothing so far from dying out.
        mix += (1 - _KEPT) + (parts / np.maximum(parts.sum(axis=0), 1e-300)).sum(axis=1)
        return ranking

    def _mix_for(self, query: CartQuery) -> Floats:
        mix: Floats = self._mixes[min(len(query.history).bit_length(), _LENGTH_CLASSES - 1)]
        return mix


def _shares(query: CartQuery, items: Ints) -> Floats:
    """A row for each of the three parts of the mix, and a column for each item."""
    support = query.population.popularity.support
    shares = np.zeros((3, len(items)))
    shares[0] = support[items] / max(1, support.sum())
    index = query.history.index
    if index.slot_count:
        slots = index.slots[: index.slot_count]
        _, places, own = np.intersect1d(items, slots["item"], return_indices=True)
        last_start, end = index.starts[index.basket_count - 1 : index.basket_count + 1]
        shares[1, places] = slots["count"][own] / end
        shares[2, places] = (slots["latest"][own] >= last_start) / max(1, end - last_start)
    return shares
