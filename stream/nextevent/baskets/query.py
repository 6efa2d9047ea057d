"""What the models of baskets are asked: to rank for a cart, given its shopper's history."""

from nextevent.baskets.controls.arrangement import AS_RANKED, Arrangement
from nextevent.baskets.history import History
from nextevent.baskets.purchase_index import items_in
from nextevent.core.models.model import Query
from nextevent.kernels.arrays import Ints


class CartQuery(Query, kw_only=True):
    """`basket` is the cart's items, in the order of adding."""

    history: History
    arrangement: Arrangement = AS_RANKED
    """What the shop's controls do to the list."""

    def has_had(self, items: Ints) -> list[bool]:
        index = self.history.index
        bought = set(items_in(index).tolist())
        return [item in bought for item in items.tolist()]
