"""The shop's HTML: links and forms, with no script.

Every value goes through `fill`, which escapes all that is not `Html` already. So a product's name,
a shopper's id and a sentence from nextevent stay text.
"""

from collections import Counter
from collections.abc import Iterable
from html import escape
from urllib.parse import urlencode

from catalogue import Product
from recommender import DIETS, Entry, Shelf, Visitor


class Html(str):
    """Markup that is safe to send."""


def fill(template: str, **values: object) -> Html:
    safe = {
        name: value if isinstance(value, Html) else escape(str(value))
        for name, value in values.items()
    }
    return Html(template.format(**safe))


def join(parts: Iterable[Html]) -> Html:
    return Html("\n".join(parts))


class Page:
    def __init__(self, title: str, *parts: Html) -> None:
        self.title = title
        self.body = join(parts)


TO_CHECKOUT = Html('<p><a class="button" href="/checkout">Go to checkout</a></p>')
PLACE_ORDER = Html('<form method="post" action="/order"><button>Place order</button></form>')
THANKS = Page("Thank you", Html('<p>Your order is placed. <a href="/">Shop again</a></p>'))
NOT_FOUND = Page("Not found", Html('<p><a href="/">Back to the shop</a></p>'))


def document(page: Page, visitor: Visitor, stores: Iterable[str], in_cart: int) -> Html:
    return fill(
        """<!doctype html>
        <html lang="en">
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>{title} · Corner shop</title>
        <link rel="stylesheet" href="/style.css">
        <header>
          <nav><a href="/">Corner shop</a> <a href="/cart">Cart ({in_cart})</a></nav>
          <form method="post" action="/visit">
            <label>Shopper <input name="shopper" value="{shopper}" maxlength="40" required></label>
            <label>Store <select name="store">{stores}</select></label>
            <label>Diet <select name="diet">{diets}</select></label>
            <button class="quiet">Switch</button>
          </form>
        </header>
        <main><h1>{title}</h1>{body}</main>""",
        title=page.title,
        body=page.body,
        in_cart=in_cart,
        shopper=visitor.shopper,
        stores=join(_option(store, visitor.store) for store in stores),
        diets=join(_option(diet, visitor.diet) for diet in DIETS),
    )


def shelf(title: str, placement: str, listed: Shelf, products: dict[str, Product]) -> Html:
    """Nothing at all for an empty list."""
    cards = [
        _card(products[entry.item], listed.id, _about(products[entry.item], entry))
        for entry in listed.entries
    ]
    if not cards:
        return Html()
    return fill(
        """<section class="shelf" aria-label="{title}">
          <h2>{title} <code>{placement}</code></h2>
          <ul class="cards">{cards}</ul>
        </section>""",
        title=title,
        placement=placement,
        cards=join(cards),
    )


def aisles(products: Iterable[Product]) -> Html:
    return fill(
        '<section aria-label="All products"><h2>All products</h2><ul class="cards">{cards}</ul>'
        "</section>",
        cards=join(_card(product) for product in products),
    )


def offer(product: Product, list_id: str) -> Html:
    if not product.in_stock:
        return Html('<p class="offer">Out of stock here</p>')
    return fill(
        """<form class="offer" method="post" action="/add">
          <input type="hidden" name="list" value="{list_id}">
          <span>${price}</span>
          <button name="item" value="{item}" aria-label="Add {name}">Add</button>
        </form>""",
        list_id=list_id,
        price=product.price,
        item=product.item,
        name=product.name,
    )


def cart(quantities: Counter[str], products: dict[str, Product]) -> Html:
    if not quantities:
        return Html("<p>Your cart is empty.</p>")
    return fill(
        """<form method="post" action="/remove"><ul class="cart">{lines}</ul></form>
        <p class="total">Total ${total}</p>""",
        lines=join(_line(products[item], count) for item, count in quantities.items()),
        total=sum(products[item].price * count for item, count in quantities.items()),
    )


def _line(product: Product, count: int) -> Html:
    return fill(
        """<li><span>{count} × {name}</span> {cost}
          <button class="quiet" name="item" value="{item}"
                  aria-label="Remove {name}">Remove</button>
        </li>""",
        count=count,
        name=product.name,
        cost=f"${product.price * count}" if product.in_stock else "Out of stock here",
        item=product.item,
    )


def _card(product: Product, list_id: str = "", about: str = "") -> Html:
    return fill(
        '<li><a href="/product?{query}">{name}</a> {about} {offer}</li>',
        query=urlencode({"item": product.item, "list": list_id}),
        name=product.name,
        about=about,
        offer=offer(product, list_id),
    )


def _about(product: Product, entry: Entry) -> Html:
    """Why it is listed, and a way to be rid of it. A shopper must be told what is promoted."""
    return fill(
        """{label} <small>{reason}</small>
        <form method="post" action="/dismiss">
          <button class="link" name="item" value="{item}"
                  aria-label="Not interested in {name}">Not interested</button>
        </form>""",
        label=Html("<mark>Promoted</mark>" if entry.is_promoted else ""),
        reason=entry.reason,
        item=product.item,
        name=product.name,
    )


def _option(value: str, chosen: str) -> Html:
    selected = "selected" if value == chosen else ""
    return fill("<option {selected}>{value}</option>", selected=selected, value=value)
