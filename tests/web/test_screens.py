"""What the dashboard says stays true as the data, the time and the settings change."""

import os
import re

from playwright.sync_api import expect

from tests.support.browser import cells, check_access, go
from tests.support.clocked import CLOCKED, Clock
from tests.support.commands import eventually, write_events
from tests.support.events import DAY, START, add, close, shop_for
from tests.support.server import Client

expect.set_options(timeout=60_000)
HOLDERS = [{"item": f"h{n}", "name": f"WHITE  HANGING HEART {n} HOLDER"} for n in range(20)]
JARGON = re.compile("subject|AvgCorrect|hit rate|basket|\\bsteps?\\b|placement", re.I)


def post(client, events):
    """Returns once they are handled."""
    totals = client.ok("GET", "/v1/accuracy")
    expected = totals["events"] + totals["rejected"] + len(events)
    client.post(events)

    def handled():
        totals = client.ok("GET", "/v1/accuracy")
        return totals["events"] + totals["rejected"]

    eventually(lambda: handled() == expected)


def old_orders():
    """120 customers of January 2021. Gin comes before ice in two of three orders, else after."""
    pairs = ["gin", "ice"], ["gin", "ice"], ["ice", "gin"]
    orders = [shop_for(pairs[n % 3], "b", f"c{n}", time=START + n * DAY // 12) for n in range(120)]
    weekly = [
        close(f"w{n}", "ann", items=["milk"], time=START + (7 * n - 25) * DAY) for n in range(5)
    ]
    hearts = close("h", "bob", items=[each["item"] for each in HOLDERS], time=START)
    return [*weekly, hearts, *(event for order in orders for event in order)]


def test_a_shops_pages_through_an_experiment_a_quiet_hour_and_a_restart(start, visit, tmp_path):
    clock = Clock(tmp_path / "clock")
    options = {"environment": os.environ | clock.environment, "program": CLOCKED}
    server = start("--directed", "--holdout=0.3", "--arm=b=0.35:support", **options)
    client = Client(server.port)
    client.ok("POST", "/v1/catalogue", HOLDERS)
    post(client, old_orders())
    page = visit(server.port, "#/models")

    # The decision is between the two models, and not only between each and showing nothing.
    lead = client.ok("GET", "/v1/accuracy")["experiment"]["arms"]["b"]["versus_main"]
    assert lead["items_per_subject"]["low"] < 0 < lead["items_per_subject"]["high"]
    expect(cells(page, "experiment", "support")).to_contain_text(
        [re.compile("Against holdout: .*Against main: No clear difference")]
    )
    assert not JARGON.search(page.locator("main").inner_text().replace("--score-placement", ""))

    # One pair has two counts, and each says what it counts.
    go(page, "#/items?id=gin")
    expect(cells(page, "rules-from", "ice")).to_contain_text(["80 of 120"])
    expect(page.locator("#rules-from")).to_contain_text("had the other added after it")
    expect(page.locator("#complements")).to_contain_text("before it or after")
    expect(page.locator("#substitutes")).to_contain_text(
        "Give this product and its like a category"
    )
    post(client, shop_for(["gin"], "late", "c0", time=START + 10 * DAY))
    expect(page.locator("#item-summary")).to_contain_text("In 121 of")

    search = page.get_by_label("Find a product")
    search.fill("holder heart")
    expect(page.locator("#find-item")).to_contain_text("The first 12 of 20 found")
    search.fill("White hanging heart 7 holder h7")
    search.press("Enter")
    expect(page.locator("#item-summary h3")).to_contain_text("HEART 7 HOLDER")
    search.fill("heart 12")
    expect(page.locator("#find-item")).to_contain_text("1 found")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#item-summary h3")).to_contain_text("HEART 12 HOLDER")

    go(page, "#/subjects?id=ann")
    date = page.get_by_label("what is due, as of")
    expect(date).to_have_value(re.compile("2021-01-1[01]"))
    expect(page.locator("#preview-due")).to_contain_text("about every 7 days")
    date.fill("2021-01-20")
    expect(page.locator("#preview-due")).to_contain_text("last did 17 days ago")
    post(client, [close("older", "ann", items=["tea"], time=START - 20 * DAY)])
    expect(page.locator("#history tbody tr")).to_contain_text(
        ["w4", "w3", "w2", "w1", "older", "w0"]
    )
    check_access(page)

    go(page, "#/health")
    post(client, [add("gin", time="soon"), add(None), add("gin", quantity="two")])
    for field, cure in (
        ("time", "2026-03-01T10:00:00Z"),
        ("item", "An add"),
        ("quantity", "above 0"),
    ):
        expect(cells(page, "rejects", f"in the field {field}")).to_contain_text(["1", cure])

    assert server.stop() == 0
    clock.advance(3600)
    start("--unset=arm", "--unset=holdout", port=server.port, **options)
    go(page, "#/")
    expect(page.get_by_label("6 hours")).to_be_checked()
    expect(page.locator("#correct-chart")).to_have_attribute(
        "aria-label", re.compile(r"serving \d")
    )
    expect(page.get_by_text("Shown against holdout")).to_be_hidden()
    assert not JARGON.search(page.locator("main").inner_text())
    go(page, "#/models")
    expect(page.get_by_text("No experiment is running")).to_be_visible()
    expect(page.locator("#experiment-1 h3")).to_have_text("Ended experiment 1")
    go(page, "#/subjects")
    expect(page.locator("#recent")).to_contain_text("24 of 122")
    page.get_by_label("Customer's id").fill("C11")
    page.keyboard.press("Enter")
    expect(page.locator("#recent a")).to_have_count(11)  # c11, and c110 to c119


def test_a_patients_events_are_in_the_order_of_their_times(start, visit):
    server = start("--profile=clinical")
    days = {"rash": 5, "checkup": 9, "fever": 1}
    post(Client(server.port), [add(i, None, "p1", time=START + n * DAY) for i, n in days.items()])
    page = visit(server.port, "#/subjects?id=p1")
    expect(page.locator("#history tbody tr")).to_contain_text(["checkup", "rash", "fever"])


def test_a_replayed_state_has_charts_and_two_quick_clicks_add_one_product(
    servers, visit, nextevent
):
    file = write_events(servers.folder / "orders.jsonl", old_orders())
    nextevent("replay", file, "--state", servers.folder / "state")
    page = visit(servers.start().port)
    expect(page.locator("#correct-chart")).to_have_attribute(
        "aria-label", re.compile(r"serving \d")
    )

    first = page.locator("#recommendations button").first
    first.hover()
    # The second is no double click to the browser, as when the pointer has moved a little.
    page.evaluate(
        """async (button) => {
          const click = (target) => target.dispatchEvent(new MouseEvent("click", { detail: 1 }));
          const second = new MouseEvent("click", { detail: 1 });
          const before = button.textContent;
          click(button);
          const top = () => document.querySelector("#recommendations button");
          while (top().textContent === before) await new Promise(requestAnimationFrame);
          top().dispatchEvent(second);
        }""",
        first.element_handle(),
    )
    expect(page.locator("#basket li")).to_have_count(1)

    said = page.evaluate(
        """async () => {
          const { points, percent } = await import("/static/words.js");
          return [points(-0.00009), points(0.0004), points(0), percent(0.0002), percent(0.9999)];
        }"""
    )
    assert said == ["\N{MINUS SIGN}0.01", "+0.04", "+0.0", "<0.1%", ">99.9%"]
