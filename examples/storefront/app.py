"""A storefront on nextevent: python app.py CATALOGUE [--nextevent URL] [--port PORT]

docs/grocer.md says how to start it. This file is the web server; shop.py is the one to read first.
Anyone may be any shopper and carts are kept in memory, so it listens on this machine only.
"""

import argparse
from collections import Counter, defaultdict
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import views
from catalogue import read_stores
from recommender import DIETS, Recommender, Visitor
from shop import Shop

STYLE = Path(__file__).with_name("style.css").read_text()
_WITH_SHELVES = "/", "/product", "/cart", "/checkout"


class Storefront(ThreadingHTTPServer):
    def __init__(self, port: int, catalogue: Path, recommender: Recommender) -> None:
        self.stores = read_stores(catalogue)
        self.recommender = recommender
        self.carts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        super().__init__(("127.0.0.1", port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: Storefront

    def do_GET(self) -> None:
        shop = self._shop()
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        item = query.get("item", "")
        match address.path:
            case "/":
                self._show(shop, shop.home_page())
            case "/product" if item in shop.products:
                self._show(shop, shop.product_page(shop.products[item], query.get("list", "")))
            case "/cart":
                self._show(shop, shop.cart_page())
            case "/checkout":
                self._show(shop, shop.checkout_page())
            case "/thanks":
                self._show(shop, views.THANKS)
            case "/style.css":
                self._send(HTTPStatus.OK, STYLE, "text/css")
            case _:
                self._show(shop, views.NOT_FOUND, HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        shop = self._shop()
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        item = form.get("item", "")
        match self.path:
            case "/add" if item in shop.products and shop.products[item].in_stock:
                shop.add(item, form.get("list"))
                self._go_to("/cart")
            case "/remove":
                shop.remove(item)
                self._go_to("/cart")
            case "/dismiss" if item in shop.products:
                shop.dismiss(item)
                came_from = urlsplit(self.headers.get("Referer", ""))
                page = came_from.path if came_from.path in _WITH_SHELVES else "/"
                self._go_to(f"{page}?{urlencode(parse_qsl(came_from.query))}")
            case "/order" if shop.can_order:
                shop.order()
                self._go_to("/thanks")
            case "/order":
                self._go_to("/cart")
            case "/visit":
                self._go_to(
                    "/", **{name: form.get(name, "") for name in ("shopper", "store", "diet")}
                )
            case _:
                self._show(shop, views.NOT_FOUND, HTTPStatus.NOT_FOUND)

    def _shop(self) -> Shop:
        """For the shopper and the store that the cookies name."""
        pairs = (pair.strip().partition("=") for pair in self.headers.get("Cookie", "").split(";"))
        cookies = {name: unquote(value).strip() for name, _, value in pairs}
        stores = self.server.stores
        store = cookies["store"] if cookies.get("store") in stores else min(stores)
        diet = cookies["diet"] if cookies.get("diet") in DIETS else "any"
        visitor = Visitor(cookies.get("shopper") or "u1", store, diet)
        cart = self.server.carts[visitor.shopper]
        return Shop(visitor, stores[store], cart, self.server.recommender)

    def _show(self, shop: Shop, page: views.Page, status: HTTPStatus = HTTPStatus.OK) -> None:
        html = views.document(page, shop.visitor, self.server.stores, shop.cart.total())
        self._send(status, html, "text/html")

    def _go_to(self, path: str, **cookies: str) -> None:
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", path)
        for name, value in cookies.items():
            self.send_header("Set-Cookie", f"{name}={quote(value)}; HttpOnly; SameSite=Lax")
        self.end_headers()

    def _send(self, status: HTTPStatus, text: str, media_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Addresses name what shoppers look at, so they are not logged."""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A storefront that shows every placement.")
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--nextevent", default="http://127.0.0.1:8066", metavar="URL")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    server = Storefront(arguments.port, arguments.catalogue, Recommender(arguments.nextevent))
    print(f"The shop is at http://127.0.0.1:{server.server_port}/", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
