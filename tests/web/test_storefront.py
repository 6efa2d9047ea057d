"""The storefront under examples/, in a browser, against a real server with tokens.

The tests share the server, so each takes a shopper of its own and reads the totals as differences.
"""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from examples.storefront.catalogue import read_stores
from nextevent.cli import run
from tests.support.browser import check_access
from tests.support.commands import eventually
from tests.support.events import DAY, close
from tests.support.server import Client, Servers

STOREFRONT = Path(__file__).parents[2] / "examples/storefront"
HOSTILE = '"><img src=x onerror=alert(1)>{name}'
SHOP_TOKENS = {"NEXTEVENT_READ_TOKEN": "token-to-read", "NEXTEVENT_WRITE_TOKEN": "token-to-write"}
ADMIN_TOKEN = "token-for-all"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("storefront")
    subprocess.run([sys.executable, STOREFRONT / "generate.py", folder], check=True)
    with (folder / "catalogue.csv").open("a", newline="") as file:
        csv.writer(file).writerow(["avocados", "", HOSTILE, "vegetables", "2.70", "yes"])
    backfill = ["replay", f"{folder}/orders.csv", "--backfill", "--state", f"{folder}/state"]
    assert run(backfill) == 0
    return folder


@pytest.fixture(scope="module")
def api(folder):
    flags = ["--catalogue", folder / "catalogue.csv", "--sensitive", "category:pharmacy"]
    flags += ["--holdout", 0.2]
    for placement in ("due", "discover", "together", "substitutes"):
        flags += ["--score-placement", placement]
    environment = os.environ | SHOP_TOKENS | {"NEXTEVENT_ADMIN_TOKEN": ADMIN_TOKEN}
    with Servers(folder) as servers:
        yield Client(servers.start(*flags, environment=environment).port, ADMIN_TOKEN)


@pytest.fixture(scope="module")
def home(folder, api):
    with storefront(folder / "catalogue.csv", api.port) as address:
        yield address


@contextmanager
def storefront(catalogue, port):
    command = [sys.executable, STOREFRONT / "app.py", catalogue, "--port", "0"]
    command += ["--nextevent", f"http://127.0.0.1:{port}"]
    environment = os.environ | SHOP_TOKENS
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as shop:
        try:
            yield shop.stdout.readline().split()[-1]
        finally:
            shop.terminate()


@pytest.fixture(scope="module")
def unused(api):
    """The shoppers that no test has taken, by arm."""
    arms = {"main": [], "holdout": []}
    for shopper in (f"u{number}" for number in range(40, 0, -1)):
        arms[api.recommend(subject=shopper)["arm"]].append(shopper)
    return arms


@pytest.fixture(scope="module")
def page(home, browser):
    """As narrow as a phone. Fails on any dialog, or call to anything but the shop."""
    surprises = []
    page = browser.new_page(base_url=home, viewport={"width": 360, "height": 740})
    page.on("dialog", surprises.append)
    page.on("request", lambda r: r.url.startswith(home) or surprises.append(r.url))
    yield page
    assert surprises == []


def enter(page, shopper):
    """Quicker than `switch`."""
    page.request.post("/visit", form={"shopper": shopper, "store": "harbour"}, max_redirects=0)


def switch(page, shopper, store):
    page.goto("/thanks")
    page.get_by_label("Store").select_option(store)
    page.get_by_label("Shopper").fill(shopper)
    press(page, "Switch", then="Groceries")


def press(page, name, then):
    """By keyboard. `then` is the title of the page that it leads to."""
    control = page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name))
    with page.expect_navigation():
        control.first.press("Enter")
    assert page.title() == f"{then} · Corner shop"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "token-to" not in page.content()


def shelf(page, title):
    """Each product's sentence, by its name."""
    region = page.get_by_role("region", name=title)
    names = region.get_by_role("link").all_inner_texts()
    reasons = dict(zip(names, region.locator("small").all_inner_texts(), strict=True))
    assert all(reasons.values())
    return reasons


def ordered_by(shopper, folder):
    with (folder / "orders.csv").open() as file:
        return {row["sku"] for row in csv.DictReader(file) if row["customer_id"] == shopper}


def items(names):
    return {"avocados" if name == HOSTILE else name.lower().replace(" ", "-") for name in names}


def sales(api, placement):
    nothing = {"shown": 0, "adds": 0, "revenue": 0}
    return api.ok("GET", "/v1/accuracy").get("lists", {}).get(placement, nothing)


def test_every_placement_is_where_it_belongs(page, unused, folder):
    shopper = unused["main"].pop()
    bought = ordered_by(shopper, folder)
    enter(page, shopper)
    page.goto("/")
    due = shelf(page, "Time to restock")
    assert due and items(due) <= bought
    new = shelf(page, "Something new")
    assert new and items(new).isdisjoint(bought)

    page.goto("/product?item=spaghetti")
    assert next(iter(shelf(page, "Try instead").items())) == (
        "Penne",
        "Bought instead of Spaghetti",
    )
    page.goto("/product?item=pesto")
    assert set(shelf(page, "Goes well with")) == {"Penne", "Parmesan", "Pecorino"}

    press(page, "Add Pesto", then="Your cart")
    following = shelf(page, "Add next")
    assert "Pesto" not in following
    assert any(reason.endswith("with Pesto") for reason in following.values())
    most_due = next(name for name in following if name in due)
    press(page, f"Add {most_due}", then="Your cart")
    press(page, "Go to checkout", then="Checkout")
    forgotten = shelf(page, "Did you forget?")
    assert forgotten and items(forgotten) <= bought - items(["Pesto", most_due])


def test_stock_is_that_of_the_chosen_store(page, unused):
    switch(page, unused["main"].pop(), "market")
    page.goto("/product?item=spaghetti")
    assert shelf(page, "Try instead") == {}
    page.goto("/product?item=pesto")
    assert "Spaghetti" in shelf(page, "Goes well with")


def test_a_list_is_credited_with_what_was_bought_from_it_at_the_stores_price(page, unused, api):
    shopper = unused["main"].pop()
    enter(page, shopper)
    before = sales(api, "together")
    for name in ("Penne", "Pecorino", "Pesto"):  # Pesto is the page's own product.
        page.goto("/product?item=pesto")
        press(page, f"Add {name}", then="Your cart")
    page.goto("/product?item=pesto")
    press(page, "Parmesan", then="Parmesan")  # The list's id follows the link.
    press(page, "Add Parmesan", then="Your cart")
    press(page, "Remove Pecorino", then="Your cart")
    press(page, "Go to checkout", then="Checkout")
    expect(page.get_by_text("Total $9.00")).to_be_visible()
    assert sales(api, "together")["revenue"] == before["revenue"]

    press(page, "Place order", then="Thank you")
    gained = {name: value - before[name] for name, value in sales(api, "together").items()}
    assert gained == pytest.approx({"shown": 5, "adds": 3, "revenue": 1.60 + 4.50})
    history = api.ok("GET", f"/v1/subjects/{shopper}")["baskets"]
    assert history[-1]["items"] == ["penne", "pesto", "parmesan"]


def test_names_with_html_stay_text(page, unused):
    enter(page, unused["main"].pop())
    page.goto("/product?item=hot-salsa")
    assert HOSTILE in shelf(page, "Goes well with")
    press(page, HOSTILE, then=HOSTILE)
    assert shelf(page, "Goes well with")["Hot salsa"] == f"Often bought with {HOSTILE}"
    press(page, f"Add {HOSTILE}", then="Your cart")
    expect(page.locator(".cart span")).to_have_text(f"1 × {HOSTILE}")
    switch(page, HOSTILE, "harbour")
    expect(page.get_by_label("Shopper")).to_have_value(HOSTILE)
    expect(page.locator("img")).to_have_count(0)


def test_a_sensitive_item_is_neither_offered_nor_named(page, unused):
    enter(page, unused["main"].pop())
    page.goto("/product?item=ginger-tea")
    expect(page.get_by_role("main")).not_to_contain_text("Antacid")
    page.goto("/product?item=antacid-tablets")
    assert shelf(page, "Goes well with") == {"Ginger tea": "You might like this"}


def test_the_holdout_sees_no_list_but_is_counted(page, unused, api):
    def holdout():
        return api.ok("GET", "/v1/accuracy")["experiment"]["arms"]["holdout"]

    before = holdout()["subjects"]
    enter(page, unused["holdout"].pop())
    for path in ("/", "/product?item=pesto", "/product?item=spaghetti", "/cart", "/checkout"):
        assert page.goto(path).ok
        expect(page.locator(".shelf")).to_have_count(0)
    assert holdout()["subjects"] == before + 1
    assert holdout()["lists"]["shown"] == 0


def test_a_campaign_is_labelled_a_diet_beats_it_and_not_interested_sticks(page, unused, api):
    pin = {"items": ["own-pesto", "pesto"], "pin": 1, "with": ["pasta"], "placements": ["together"]}
    api.ok("PUT", "/v1/campaigns/pesto-week", pin)
    enter(page, unused["main"].pop())
    page.goto("/product?item=penne")
    promoted = page.locator(".shelf li", has=page.locator("mark")).get_by_role("link")
    expect(promoted).to_have_text(["Pesto"])
    page.get_by_label("Diet").select_option("vegan")
    press(page, "Switch", then="Groceries")
    page.goto("/product?item=penne")
    expect(promoted).to_have_text(["Own pesto"])
    assert set(shelf(page, "Goes well with")) == {"Own pesto", "Tomato sauce"}
    press(page, "Not interested in Own pesto", then="Penne")
    assert set(shelf(page, "Goes well with")) == {"Tomato sauce"}
    assert api.ok("GET", "/v1/campaigns/pesto-week")["results"]["impressions"] == 2
    api.ok("DELETE", "/v1/campaigns/pesto-week")


def test_an_order_that_is_empty_or_out_of_stock_is_not_placed(page, unused, api):
    shopper = unused["main"].pop()
    orders = len(api.ok("GET", f"/v1/subjects/{shopper}")["baskets"])
    switch(page, shopper, "market")
    page.goto("/product?item=spaghetti")
    press(page, "Add Spaghetti", then="Your cart")
    press(page, "Go to checkout", then="Checkout")
    # Each time, another tab has changed things since the button was shown.
    enter(page, shopper)
    press(page, "Place order", then="Your cart")
    expect(page.locator(".cart")).to_contain_text("Out of stock here")
    switch(page, shopper, "market")
    page.goto("/checkout")
    page.request.post("/remove", form={"item": "spaghetti"}, max_redirects=0)
    press(page, "Place order", then="Your cart")
    assert len(api.ok("GET", f"/v1/subjects/{shopper}")["baskets"]) == orders


def test_a_shop_with_no_stores_sells_through_an_outage_and_reminds_of_nothing_just_bought(
    start, browser, tmp_path
):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("item,name,price,available\nmilk,Milk,1.00,yes\neggs,Eggs,2.00,yes\n")
    server = start("--score-placement", "due")
    api, now = Client(server.port), int(1000 * time.time())
    weeks = range(5, 0, -1)
    api.post([close(f"w{n}", "u1", items=["milk", "eggs"], time=now - 7 * n * DAY) for n in weeks])
    eventually(lambda: len(api.items(subject="u1", placement="due")) == 2)
    with storefront(catalogue, server.port) as address:
        page = browser.new_page(base_url=address)
        page.goto("/")
        assert set(shelf(page, "Time to restock")) == {"Milk", "Eggs"}
        check_access(page)
        press(page, "Add Milk", then="Your cart")
        assert server.stop() == 0
        press(page, "Go to checkout", then="Checkout")
        press(page, "Place order", then="Thank you")

        start(port=server.port)
        eventually(lambda: len(api.ok("GET", "/v1/subjects/u1")["baskets"]) == 6)
        assert api.ok("GET", "/v1/subjects/u1")["open_baskets"] == []
        page.goto("/")
        assert set(shelf(page, "Time to restock")) == {"Eggs"}
        page.close()


def test_a_catalogue_is_read_as_the_manual_describes_it(tmp_path):
    rows = "item,price,available,store\na,1,Yes,\nb,2,12,\nb,,0,north\nc,3,,south\nd,,yes,\n"
    (tmp_path / "catalogue.csv").write_text(rows)
    stock = {
        store: {item: each.in_stock for item, each in products.items()}
        for store, products in read_stores(tmp_path / "catalogue.csv").items()
    }
    assert stock == {
        "north": {"a": True, "b": False, "c": False},
        "south": {"a": True, "b": True, "c": True},
    }
