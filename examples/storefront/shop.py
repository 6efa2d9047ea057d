"""The shop as one visitor sees it: the placements on each page, and the events that are sent."""

from collections import Counter

import views
from catalogue import Product
from recommender import Recommender, Visitor
from views import Html, Page


class Shop:
    def __init__(
        self,
        visitor: Visitor,
        products: dict[str, Product],
        cart: Counter[str],
        recommender: Recommender,
    ) -> None:
        self.visitor = visitor
        self.products = products
        self.cart = cart
        self._recommender = recommender

    @property
    def can_order(self) -> bool:
        """A change of store, or another tab, may have left the cart unfit to order."""
        return bool(self.cart) and all(self.products[item].in_stock for item in self.cart)

    def home_page(self) -> Page:
        return Page(
            "Groceries",
            self._shelf("Time to restock", "due", exclude=list(self.cart)),
            self._shelf("Something new", "discover", exclude=list(self.cart)),
            views.aisles(self.products.values()),
        )

    def product_page(self, product: Product, list_id: str) -> Page:
        """`list_id` names the list that led here, if one did."""
        self._recommender.tell(self.visitor, "item-viewed", item=product.item)
        if product.in_stock:
            shelf = self._shelf("Goes well with", "together", items=[product.item])
        else:
            shelf = self._shelf("Try instead", "substitutes", items=[product.item])
        return Page(product.name, views.offer(product, list_id), shelf)

    def cart_page(self) -> Page:
        return Page(
            "Your cart",
            views.cart(self.cart, self.products),
            views.TO_CHECKOUT if self.cart else Html(),
            self._shelf("Add next", "next", open_basket=True),
        )

    def checkout_page(self) -> Page:
        return Page(
            "Checkout",
            self._shelf("Did you forget?", "due", open_basket=True),
            views.cart(self.cart, self.products),
            views.PLACE_ORDER if self.can_order else Html(),
        )

    def add(self, item: str, list_id: str | None) -> None:
        """`list_id` names the list that the item was picked from, which earns the credit."""
        self.cart[item] += 1
        self._recommender.tell(self.visitor, "item-added", item=item, list=list_id)

    def remove(self, item: str) -> None:
        if self.cart.pop(item, 0):
            self._recommender.tell(self.visitor, "item-removed", item=item)

    def dismiss(self, item: str) -> None:
        self._recommender.tell(self.visitor, "item-dismissed", item=item)

    def order(self) -> None:
        """Only if it `can_order`."""
        # With `items`, the right basket is learned even if an add or a removal was lost.
        lines = {"items": list(self.cart), "quantities": list(self.cart.values())}
        self._recommender.tell(self.visitor, "basket-closed", **lines)
        self.cart.clear()

    def _shelf(self, title: str, placement: str, **fields: object) -> Html:
        shelf = self._recommender.show(self.visitor, self.products, placement, **fields)
        return views.shelf(title, placement, shelf, self.products)
