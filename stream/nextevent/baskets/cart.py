"""A cart: a basket that is still open.

It holds what has been added, and each model's scorecard so far. Nothing in it is learned until it
closes, so no basket helps to predict itself.
"""

from msgspec import Struct

from nextevent.core.subjects.scorecard import Scorecard


class Cart(Struct, array_like=True, omit_defaults=True, eq=False):
    """Stored as it stands: add fields at the end only, with defaults."""

    number: int
    """Counts up through the subject's baskets."""
    id: str
    token: str
    """Starts the id of every record about this basket."""
    opened: int | None
    touched: int | None
    """The latest time that its events gave."""
    lists_emitted: int = 0
    quantities: dict[str, float] = {}
    """What is in the basket, in the order of adding."""
    removed: list[str] = []
    """Items that have left. Adding one again is no step."""
    cards: dict[str, Scorecard] = {}
    """By model."""
    flags_emitted: int = 0
    period: int = 0
    """Of the totals, when it was opened. If the model changes meanwhile, its steps are mixed."""
    store: str | None = None
    credited: dict[str, str] = {}
    """The items that came from a list that was shown, each with its placement."""
    added: list[str] = []
    """The items in the order of their first adds, as of the last time that one left."""
    promoted: dict[str, str] = {}
    """Those of `credited` that a campaign had moved, each with its id."""

    def in_order_of_adding(self) -> list[str]:
        """With the items that have left, which were steps too."""
        return list(dict.fromkeys([*self.added, *self.quantities]))

    def put(self, item: str, quantity: float, most_items: int) -> bool:
        """Add an item without counting a step. False if there is no room."""
        if item not in self.quantities and len(self.quantities) >= most_items:
            return False
        if item in self.removed:
            self.removed.remove(item)
        self.quantities[item] = self.quantities.get(item, 0) + quantity
        return True

    def take_out(self, item: str, quantity: float | None, remembered: int) -> None:
        """Remove a quantity, or all. Only the last `remembered` items to leave are remembered."""
        # Rounded so that removing 0.3 kg undoes adding 0.1 and 0.2.
        left = 0 if quantity is None else round(self.quantities[item] - quantity, 9)
        if left > 0:
            self.quantities[item] = left
            return
        self.added = self.in_order_of_adding()[:remembered]
        del self.quantities[item]
        self.removed.append(item)
        del self.removed[:-remembered]
