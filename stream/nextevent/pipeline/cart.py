"""An open basket."""

from msgspec import Struct

from nextevent.pipeline.accuracy import Scorecard


class Cart(Struct, array_like=True, eq=False):
    number: int
    """Counts up through the subject's baskets."""
    id: str
    token: str
    """Starts the id of every record about this basket."""
    opened: int | None
    touched: int | None
    lists_emitted: int = 0
    quantities: dict[str, float] = {}
    """What is in the basket, in the order of adding."""
    removed: list[str] = []
    """Items that have left. Adding one again is no step."""
    cards: dict[str, Scorecard] = {}
    flags_emitted: int = 0

    def put(self, item: str, quantity: float, most_items: int) -> bool:
        """Add an item without counting a step. False if there is no room."""
        if item not in self.quantities and len(self.quantities) >= most_items:
            return False
        if item in self.removed:
            self.removed.remove(item)
        self.quantities[item] = self.quantities.get(item, 0) + quantity
        return True

    def take_out(self, item: str, quantity: float | None, remembered: int) -> None:
        # Rounded so that removing 0.3 kg undoes adding 0.1 and 0.2.
        left = 0 if quantity is None else round(self.quantities[item] - quantity, 9)
        if left > 0:
            self.quantities[item] = left
            return
        del self.quantities[item]
        self.removed.append(item)
        del self.removed[:-remembered]
