"""The dashboard in a browser. One shop is shared, on `serve` and on two Kafka workers."""

import json
import os
import random
import re
import time
from typing import NamedTuple, get_args
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from nextevent.core.accuracy.totals import Dropped, Ignored
from nextevent.core.events import Reason
from tests.support.browser import (
    cells,
    check_access,
    go,
    lead_text,
    percent,
    points,
    sign_in,
)
from tests.support.clocked import CLOCKED, Clock
from tests.support.cluster import Cluster
from tests.support.commands import NEXTEVENT, eventually, read_records, write_events
from tests.support.events import DAY, add, close, event, shop_for
from tests.support.forked import fork
from tests.support.reasons import WORDED
from tests.support.server import Client, Servers

HOSTILE = "<img src=x onerror=alert(1)>"
LONG = "x" * 200
ADMIN, READ = "admin-secret", "read-secret"
TIMES = "\N{MULTIPLICATION SIGN}"
expect.set_options(timeout=60_000)

# 200 baskets. Cola and fizz both go with chips, and never with each other.
BASKETS = (
    [["chips", "cola"]] * 40
    + [["chips", "fizz"]] * 30
    + [["cola"]] * 10
    + [["m1", "bread"]] * 60
    + [["m2", "bread"]] * 50
    + [["salsa", HOSTILE, LONG]] * 10
)
CATALOGUE = [
    {"item": "m1", "name": "Milk", "category": "dairy"},
    {"item": "m2", "name": "Milk", "category": "vegan"},
    {"item": "cola", "category": "drinks"},
    {"item": "fizz", "name": "Fizzy water", "category": "drinks"},
]


def shop_events():
    baskets = random.Random(1).sample(BASKETS, len(BASKETS))
    subjects = [HOSTILE, *(f"s{n}" for n in range(39))]
    return [e for n, b in enumerate(baskets) for e in shop_for(b, f"b{n}", subjects[n % 40])]


class Shop(NamedTuple):
    clients: list
    folder: object
    clock: Clock
    pipeline: list
    """The flags that name its state."""

    @property
    def port(self):
        return self.clients[0].port

    def totals(self):
        return self.clients[0].ok("GET", "/v1/accuracy")

    def post(self, events):
        """Returns once every worker has heard that they are handled."""
        expected = self.totals()["events"] + len(events)
        self.clients[-1].post(events)
        for client in self.clients:
            eventually(lambda c=client: sum(p["events"] for p in health(c)) == expected)


def health(client):
    return client.ok("GET", "/dashboard/overview")["partitions"]


@pytest.fixture(scope="module", params=["serve", "cluster"])
def shop(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "backups").mkdir()
    clock = Clock(folder / "clock")
    tokens = {"NEXTEVENT_ADMIN_TOKEN": ADMIN, "NEXTEVENT_READ_TOKEN": READ}
    options = {"environment": os.environ | tokens | clock.environment, "program": CLOCKED}
    flags = ["--model", "adjusted-confidence", "--shadow", "k=50", "--score-placement", "together"]
    flags += ["--audit-file", folder / "audit", "--backup-folder", folder / "backups"]

    def stocked(servers, pipeline):
        made = Shop([Client(each.port, ADMIN) for each in servers], folder, clock, pipeline)
        made.clients[0].ok("POST", "/v1/catalogue", CATALOGUE)
        made.post(shop_events())
        for item in {item for basket in BASKETS for item in basket}:
            rules = (200, sum(len(basket) - 1 for basket in BASKETS if item in basket))
            eventually(lambda item=item, rules=rules: counts_of(made.clients[0], item) == rules)
        return made

    if request.param == "serve":
        with Servers(folder, launch=fork) as servers:
            yield stocked([servers.start(*flags, **options)], ["--state", folder / "state"])
        return
    with Cluster(request.getfixturevalue("broker"), folder, launch=fork) as cluster:
        workers = [cluster.start(name, *flags, **options) for name in "ab"]
        eventually(lambda: all(worker.is_ready() for worker in workers))
        for client in (Client(worker.port, ADMIN) for worker in workers):
            eventually(lambda c=client: len({each["owner"] for each in health(c)}) == 2)
        yield stocked(workers, cluster.flags[:4])


def counts_of(client, item):
    status, found = client.call("GET", f"/dashboard/item?id={quote(item)}")
    return status == 200 and (found["baskets"], sum(r["together"] for r in found["rules_from"]))


def whole_list(client, **question):
    """A busy owner can be too slow for the worker that relays to it."""
    while (answer := client.recommend(**question)).get("degraded"):
        time.sleep(0.1)
    return [each["item"] for each in answer["items"]]


def check_access_once(page, shop):
    """The markup does not depend on the runtime, and axe-core is slow."""
    if len(shop.clients) == 1:
        check_access(page)


def test_the_overview_and_the_models_show_the_apis_figures(shop, visit):
    totals = shop.totals()
    main, shadow = totals["accuracy"]["main"], totals["accuracy"]["k=50"]
    lead = main["versus_baseline"]
    page = visit(shop.port, token=READ)
    figures = [percent(main["avg_correct"]), percent(main["hit_rate"])]
    figures += [f"{totals['events']:,}", f"{totals['subjects']}"]
    expect(page.locator("#figures .figure")).to_have_text(figures)
    # The baseline cannot know that bread follows milk, but 40 subjects do not prove it.
    assert lead["low"] < 0 < lead["high"]
    expect(page.locator("#figures > div").first).to_contain_text(
        f"No clear difference{points(lead['avg_correct'])} points "
        f"({points(lead['low'])} to {points(lead['high'])}) on {lead['baskets']} orders"
    )
    expect(cells(page, "rules", "m1")).to_have_text(
        ["Milk m1 → bread", "60 of 60", "100.0%", f"1.82{TIMES}"]
    )
    expect(page.locator("#correct-chart")).to_have_attribute("aria-label", re.compile(r"k=50 \d"))
    expect(page.locator("#recommendations li")).to_have_count(5)
    check_access_once(page, shop)

    page.get_by_role("link", name="Models").press("Enter")
    for row, scores in (("serving", main), ("k=50", shadow)):
        expect(cells(page, "models", row)).to_contain_text(
            [
                f"{scores['baskets']}",
                f"{percent(scores['avg_correct'])}{percent(scores['low'])} to",
                percent(scores["hit_rate"]),
                lead_text(scores["versus_baseline"]),
            ]
        )
    together = totals["placements"]["together"]["main"]
    expect(cells(page, "placements", "together")).to_contain_text(
        [percent(together["hit_rate"]), lead_text(together["versus_baseline"])]
    )
    expect(page.locator("#placements")).to_contain_text("leave out staples on purpose")
    check_access_once(page, shop)


def test_a_products_page_has_its_rules_both_ways_its_complements_and_substitutes(shop, visit):
    page = visit(shop.port, "#/items", READ)
    page.get_by_label("Find a product").press_sequentially("Cola")
    page.keyboard.press("Enter")
    expect(page.locator("#item-summary")).to_contain_text("In 50 of 200 orders (25.0%) · drinks")
    assert page.url.endswith("#/items?id=cola")
    page.reload()
    lift = f"2.29{TIMES}"  # 40 * 200 / (50 * 70)
    expect(cells(page, "rules-from", "chips")).to_have_text(["chips", "40 of 50", "80.0%", lift])
    expect(cells(page, "rules-to", "chips")).to_have_text(["chips", "40 of 70", "57.1%", lift])
    expect(cells(page, "complements", "chips")).to_have_text(["chips", "40 of 50", "80.0%", lift])
    expect(cells(page, "substitutes", "Fizzy")).to_contain_text(["0 of 50", f"0{TIMES}"])
    check_access_once(page, shop)

    go(page, f"#/items?id={quote(HOSTILE)}")
    expect(page.locator("#item-summary h3")).to_have_text(HOSTILE)
    assert page.locator("main img").count() == 0
    check_access_once(page, shop)
    go(page, "#/items?id=caviar")
    expect(page.get_by_role("heading", name="Unknown product")).to_be_visible()


def test_a_subjects_page_needs_the_admin_token_and_is_audited(shop, visit):
    page = visit(shop.port, "#/subjects?id=s1", READ)
    expect(page.get_by_text("This page needs the admin token")).to_be_visible()
    assert Client(shop.port, READ).call("GET", "/dashboard/subject?id=s1")[0] == 403
    page.get_by_role("button", name="Use another token").click()
    sign_in(page, "wrong")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    sign_in(page, ADMIN)

    expect(page.locator("#subject-summary")).to_contain_text("s15 orders")
    client = shop.clients[0]
    latest = client.ok("GET", "/v1/subjects/s1")["baskets"][-1]
    expect(page.locator("#history tbody tr").first).to_contain_text(latest["basket"])
    expect(page.locator("#history tbody tr")).to_have_count(5)
    for placement in ("next", "basket", "due", "together", "substitutes"):
        items = latest["items"][-1:] if placement in ("together", "substitutes") else []
        expect(page.locator(f"#preview-{placement}")).to_be_visible()
        listed = whole_list(client, subject="s1", placement=placement, items=items)
        expect(page.locator(f"#preview-{placement} li a")).to_have_count(len(listed))
        # These two go by the clock, and by weights that workers go on averaging, so near ties swap.
        expected = listed[:1] if placement in ("basket", "due") else listed
        expect(page.locator(f"#preview-{placement} li a")).to_contain_text(expected)
    assert "discover" not in shop.totals()["placements"]
    page.get_by_role("button", name="Start it and show the list").click()
    expect(page.locator("#preview-discover ol")).to_be_attached()
    check_access_once(page, shop)

    # With two workers, some of these are held by the other one.
    subjects = [HOSTILE, *(f"s{n}" for n in range(2, 9))]
    for subject in subjects:
        assert client.ok("GET", f"/dashboard/subject?id={quote(subject)}")["basket_count"] == 5
    page.get_by_label("Customer's id").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Unknown customer")).to_be_visible()
    audited = {
        (line["subject"], line["outcome"])
        for line in read_records(shop.folder / "audit")
        if line["route"] == "GET /dashboard/subject"
    }
    allowed = {(subject, "allowed") for subject in ("s1", *subjects)}
    assert audited >= {("s1", "forbidden"), ("nobody", "not-found"), *allowed}

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Read or admin token")).to_be_visible()
    assert (page.evaluate("sessionStorage.length"), "nobody" in page.url) == (0, False)


def test_the_cart_takes_only_the_item_that_is_meant_and_survives_a_reload(shop, visit):
    page = visit(shop.port, token=ADMIN)
    search, basket = page.get_by_label("Add a product"), page.locator("#basket li")
    search.fill("caviar")
    search.press("Enter")
    expect(page.locator("#add")).to_contain_text("No product with counts")
    search.fill("milk")
    search.press("Enter")
    expect(page.locator("#add")).to_contain_text("Choose the product that you mean")
    expect(page.locator("#add li")).to_have_text(
        ["Milk m1dairy · 60 orders", "Milk m2vegan · 50 orders"]
    )
    expect(basket).to_have_count(0)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(basket).to_have_text([f"Milk m2 {TIMES}"])

    best = page.locator("#recommendations button").first
    expect(best).to_contain_text("in 50 of all 50 orders with Milk")
    best.hover()
    for clicks in (1, 2):  # A double click, whose second half meets the next list.
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(best).not_to_contain_text("breadin")
    page.get_by_role("combobox", name="Customer").fill("nobody")
    expect(page.locator("#subject-note")).to_contain_text("Unknown customer")
    page.get_by_role("combobox", name="Customer").fill(HOSTILE)
    page.get_by_text("6 hours").click()

    page.reload()
    expect(basket).to_have_text([f"Milk m2 {TIMES}", f"bread {TIMES}"])
    expect(page.locator("#subject-note")).to_have_text("Known, with 5 orders")
    expect(page.get_by_label("6 hours")).to_be_checked()
    page.get_by_label("Remove bread").click()
    expect(best).to_contain_text("breadin")


def test_an_erasure_and_an_outage_each_clear_what_they_outdate(shop, visit):
    shop.post([e for n in "123" for e in shop_for(["secret"], n, "eve")])
    cart = visit(shop.port, "#/?subject=eve", ADMIN)
    history = visit(shop.port, "#/subjects?id=eve", ADMIN)
    expect(cart.locator("#recommendations")).to_contain_text("secret")
    expect(history.locator("#preview-next")).to_contain_text("secret")

    cart.context.set_offline(True)
    expect(cart.get_by_role("status")).to_have_text("Disconnected")
    expect(cart.locator("#recommendations li")).to_have_count(0)
    cart.context.set_offline(False)
    expect(cart.locator("#recommendations")).to_contain_text("secret")

    shop.post([event("subject-erased", "eve")])
    expect(cart.locator("#subject-note")).to_contain_text("Unknown customer")
    expect(cart.locator("#recommendations")).not_to_contain_text("secret")
    expect(history.get_by_role("heading", name="Unknown customer")).to_be_visible()
    assert "secret" not in history.locator("#subjects-page").inner_html()


def test_health_shows_workers_backups_and_unused_input_with_its_cure(shop, visit):
    page = visit(shop.port, "#/health", READ)
    figures = page.locator("#health-figures .figure")
    expect(figures).to_have_text([f"{len(shop.clients)}", "0", "None", "None"])
    expect(page.locator("#partitions tbody tr")).to_have_count(len(health(shop.clients[0])))

    for client in shop.clients * 2:
        assert client.call("POST", "/v1/events", b'{"type": ')[0] == 400
    shop.clients[-1].post([{"type": "nonsense"}, close("b1", "s0")])
    (shop.folder / "backups" / "notes.txt").write_text("no backup")
    backup = [*NEXTEVENT, "backup", shop.folder / "backups" / "monday", *shop.pipeline]
    with (shop.folder / "backup.log").open("ab") as log:
        assert fork(list(map(str, backup)), log).wait(120) == 0
    (shop.folder / "backups" / "notes.txt").touch()

    refused = f"{2 * len(shop.clients)}"
    expect(cells(page, "refused", "bad-request")).to_contain_text([refused, "Send one JSON"])
    expect(cells(page, "rejects", "unknown-type")).to_contain_text(["1", "Use a type such as"])
    expect(cells(page, "ignored", "already-closed")).to_contain_text(["1", "A second close"])
    expect(page.locator("#health-figures")).to_contain_text(re.compile("Within the hour.*monday"))
    metrics = shop.clients[0].ok("GET", "/metrics")
    assert 'nextevent_refused_posts_total{code="bad-request"} 2.0' in metrics
    written = float(re.search(r"^nextevent_last_backup\w+ (.*)", metrics, re.M)[1])
    assert written == pytest.approx((shop.folder / "backups" / "monday").stat().st_mtime, abs=1)
    check_access_once(page, shop)


def test_the_long_span_keeps_thirty_days_and_then_lets_them_go(shop, visit):
    def month():
        return shop.clients[0].ok("GET", "/dashboard/overview?span=30d")["series"]

    def hours():
        """The events of each whole hour that had some, and whether it has a latency."""
        series = month()
        assert len(series["time"]) <= 720
        lines = zip(series["events"], series["latency_p99"], strict=True)
        return [(round(3600 * rate), p99 is not None) for rate, p99 in lines if rate]

    def shop_after(days, baskets):
        shop.clock.advance(days * DAY / 1000)
        shop.post([close(f"{days}-{n}", f"s{n}", items=["cola"]) for n in range(baskets)])
        eventually(lambda: month()["latency_p99"][-1] is not None)

    shop.clock.advance(3600 - time.time() % 3600)  # So that no hour ends unasked.
    shop_after(40, 3)
    shop_after(29, 5)
    shop.clock.advance(3600)
    eventually(lambda: hours() == [(3, True), (5, True)])
    shop_after(23 / 24, 7)  # The ring has come round to the first of them.
    shop.clock.advance(3600)
    eventually(lambda: hours() == [(5, True), (7, True)])

    page = visit(shop.port, "#/health?span=30d", READ)
    chart = page.locator("#latency-chart")
    expect(chart).to_have_attribute("aria-label", re.compile(r"median [\d.]+K?, p99 \d"))
    expect(chart.locator(".u-legend")).to_contain_text(
        re.compile(r"\w{3} \d+, \d{4}, \d\d:00:00 \w")
    )
    shop.clock.advance(31 * DAY / 1000)
    expect(chart).to_contain_class("blank")


def test_replayed_state_ties_and_a_change_of_model_starts_afresh(servers, visit, nextevent):
    """Everyone buys one item again and again, so no model can differ from the baseline."""
    file = write_events(
        servers.folder / "events.jsonl",
        [e for n in range(40) for e in shop_for(["tea"], f"b{n}", f"s{n % 4}")],
    )
    flags = "--prior", "none", "--shadow", "k=50"
    replayed = nextevent.json("replay", file, "--state", servers.folder / "state", *flags)
    clock = Clock(servers.folder / "clock")
    options = {"environment": os.environ | clock.environment, "program": CLOCKED}
    server = servers.start(*flags, **options)
    page = visit(server.port)
    headline = page.locator("#figures > div").first
    assert replayed["accuracy"]["main"]["avg_correct"] == pytest.approx(36 / 40)
    expect(headline).to_contain_text("90.0%")
    expect(headline).to_contain_text("Too few to tell+0.0 points on 40 orders")
    Client(server.port).post(shop_for(["tea"], "live", "s0"))
    expect(headline).to_contain_text("on 41 orders")
    assert server.stop() == 0
    expect(page.get_by_role("status")).to_have_text("Disconnected")

    clock.advance(10)
    server = servers.start("--unset", "shadow", "--k", 2, port=server.port, **options)
    expect(headline).to_contain_text("Nothing scored yet")
    Client(server.port).post(shop_for(["jam"], "1", "s0") + shop_for(["ham"], "2", "s0"))
    expect(headline).to_contain_text("0.0%Against the baseline: Too few to tell")
    expect(page.locator("#correct-chart")).to_have_attribute(
        "aria-label", re.compile(r"serving 0.0%, baseline 0.0%, .*none retired$")
    )
    go(page, "#/models")
    expect(cells(page, "models", "serving")).to_contain_text(["k=2", "2", "0.0%"])
    expect(cells(page, "periods", "prior=none")).to_contain_text(["41", "90.2%"])


def test_an_empty_server_says_so_and_then_judges_an_experiment(servers, visit):
    server = servers.start("--holdout", 0.5)
    page = visit(server.port, color_scheme="dark")
    expect(page.get_by_text("No events yet")).to_be_visible()
    expect(page.get_by_text("not a diagnosis")).to_be_hidden()
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 250)")

    client = Client(server.port)
    for subject in map(str, range(90)):
        extra = [] if client.recommend(subject=subject).get("holdout") else ["c", "d"]
        client.post(shop_for(["a", "b"][: 1 + int(subject) % 2] + extra, "b", subject))
    expect(page.get_by_text("Shown against holdout")).to_be_visible()
    expect(page.get_by_text("No events yet")).to_be_hidden()
    go(page, "#/models")
    experiment = client.ok("GET", "/v1/accuracy")["experiment"]
    ((name, arm),) = [each for each in experiment["arms"].items() if "versus_control" in each[1]]
    lead = arm["versus_control"]["items_per_subject"]["value"]
    said = f"Behind\N{MINUS SIGN}{-lead:.2f}" if name == "holdout" else f"Ahead+{lead:.2f}"
    expect(page.locator("#experiment")).to_contain_text(said)
    check_access(page)
    assert server.stop() == 0
    servers.start("--holdout", 0.2, port=server.port)
    expect(page.locator("#experiment-1")).to_contain_text(said)
    expect(page.locator("#experiment-1")).to_contain_text(re.compile(r"\d, 20\d\d to "))
    expect(page.locator("#experiment")).to_contain_text("Too few to tell")

    def imported(module, use, argument):
        script = f"async (x) => ({use})(await import(`${{location.origin}}/static/{module}`), x)"
        return page.evaluate(script, argument)

    reasons = list(WORDED.values())
    assert imported("words.js", "(m, x) => x.map(m.reason)", reasons) == list(WORDED)
    tables = ["REJECTED", "IGNORED", "DROPPED"]
    explained = imported("causes.js", "(m, x) => x.map((n) => Object.keys(m[n]).sort())", tables)
    assert explained == [sorted(get_args(codes)) for codes in (Reason, Ignored, Dropped)]


def test_a_clinic_sees_its_caution_first_its_risks_and_no_rare_event(servers, visit):
    server = servers.start("--profile=clinical", "--horizon=30d", "--follow-up=complete")
    client = Client(server.port)
    events = []
    for n in range(40):
        course = [(0, "fever"), (5, "rash" if n % 2 else "cough"), (90, "checkup")]
        course += [(91, "rarity")] * (n < 4)
        events += [add(i, None, f"p{n}", name=i.title(), time=day * DAY) for day, i in course]
    client.post(events)
    eventually(lambda: "risk_low" in client.recommend(items=["fever"])["items"][0])
    # Their risks are judged once five patients have come after the horizon.
    client.post([add("fever", None, f"q{n}", time=(100 + 4 * n) * DAY) for n in range(20)])
    eventually(lambda: client.ok("GET", "/v1/accuracy").get("calibration"))

    page = visit(server.port, viewport={"width": 360, "height": 740})
    expect(page.get_by_text("not a diagnosis")).to_be_in_viewport()
    page.get_by_label("Add an event").fill("Fever")
    page.keyboard.press("Enter")
    listed = client.recommend(items=["fever"])["items"][0]
    expect(page.locator("#recommendations li").first).to_contain_text(
        f"risk {percent(listed['risk'])} within 30d ({percent(listed['risk_low'])} to"
    )
    expect(page.get_by_label("Patient", exact=True)).to_be_visible()

    go(page, "#/items?id=rash")
    expect(cells(page, "rules-to", "Fever")).to_contain_text(["20 of 60"])
    go(page, "#/models")
    bands = client.ok("GET", "/v1/accuracy")["calibration"]
    expect(page.locator("#calibration [data-heading=Predicted]")).to_have_text(
        ["Predicted", *(percent(band["predicted"]) for band in bands)]
    )
    expect(page.locator("#calibration td[data-heading=Observed]")).to_contain_text(
        [percent(band["observed"]) if "observed_low" in band else "\N{EN DASH}" for band in bands]
    )
    check_access(page)
    assert "rarity" not in page.content()
    routes = ["overview", "items", "items?q=rar", "items?id=rarity", "item?id=checkup"]
    routes = [f"/dashboard/{route}" for route in routes]
    for route in (*routes, "/metrics", "/v1/accuracy"):
        assert "rarity" not in json.dumps(client.ok("GET", route))
    assert client.call("GET", "/dashboard/pairs?id=checkup&with=rarity")[0] == 404
    rare, unknown = (client.call("GET", f"/dashboard/item?id={i}") for i in ("rarity", "unheard"))
    assert rare == unknown

    go(page, "#/subjects?id=p5")
    expect(page.locator("#history tbody td")).to_contain_text(
        ["1970-04-01", "Checkup", "1970-01-06", "Rash", "1970-01-01", "Fever"]
    )


def test_the_charts_move_as_the_sample_streams_in(servers, visit):
    page = visit(servers.start("--demo").port)
    expect(page.locator("#rules")).to_contain_text("→")
    chart, pictures = page.locator("#correct-chart"), set()
    while len(pictures) < 3:
        pictures.add(chart.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
        page.wait_for_timeout(200)
    expect(chart).to_have_attribute("aria-label", re.compile(r"blend \d.*baseline \d"))
