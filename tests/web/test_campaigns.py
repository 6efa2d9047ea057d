"""Campaigns over HTTP, on `serve` and on Kafka workers, and on the dashboard in a browser."""

import json
import os
import signal

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitor, cells, check_access, chromium
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import add, close, event
from tests.support.forked import fork
from tests.support.server import Client

TOKENS = {
    f"NEXTEVENT_{scope.upper()}_TOKEN": f"{scope}-secret" for scope in ("admin", "read", "write")
}
HOSTILE = "<img src=x onerror=alert(1)>/?"
PIN = {"items": ["own"], "pin": 1, "with": ["penne"]}
HISTORY = [
    close("b", f"s{number}", items=["penne", other])
    for number, other in enumerate(["sauce"] * 6 + ["cheese"] * 4 + ["wine"] * 2)
]
LISTINGS = [
    {"item": "own", "name": "Own pesto", "price": 2, "attributes": {"vegan": True}},
    {"item": "wine", "attributes": {"vegan": True}},
]


def test_only_the_admin_token_changes_a_campaign_and_each_attempt_is_audited(servers, tmp_path):
    flags = "--audit-file", tmp_path / "audit"
    server = servers.start(*flags, environment=os.environ | TOKENS)
    admin, reader, writer = (Client(server.port, token) for token in TOKENS.values())
    as_event = event("campaign-set", "by-event", campaign={"items": ["wine"], "hide": True})
    for client in (reader, writer):
        assert client.call("PUT", "/v1/campaigns/pesto", PIN)[0] == 403
    assert writer.call("POST", "/v1/events", as_event)[0] == 403
    assert (
        writer.post([event("item-viewed", item="a"), event("item-dismissed", item="b")])["accepted"]
        == 2
    )
    assert admin.call("PUT", "/v1/campaigns/pesto", PIN | {"pin": 0})[0] == 400
    assert reader.ok("GET", "/v1/campaigns") == {"campaigns": []}

    admin.post([*HISTORY, as_event])
    stored = admin.ok("PUT", "/v1/campaigns/pesto", PIN)
    assert admin.ok("PUT", "/v1/campaigns/pesto", stored) == stored
    server.stop(signal.SIGKILL)
    server = servers.start(*flags, environment=os.environ | TOKENS)
    admin, reader = (Client(server.port, token) for token in list(TOKENS.values())[:2])
    results = {"impressions": 0, "adds": 0, "revenue": 0, "steps": 0}
    assert reader.ok("GET", "/v1/campaigns/pesto") == PIN | {
        "id": "pesto",
        "status": "running",
        "results": results,
    }
    assert reader.items(items=["penne"]) == ["own", "sauce", "cheese"]
    admin.ok("DELETE", "/v1/campaigns/pesto")
    assert admin.call("DELETE", "/v1/campaigns/pesto")[0] == 404
    assert reader.items(items=["penne"]) == ["sauce", "cheese"]

    lines = map(json.loads, (tmp_path / "audit").read_text().splitlines())
    assert [(each["action"], each["campaign"], each["outcome"]) for each in lines] == [
        *[("set-campaign", "pesto", "forbidden")] * 2,
        ("set-campaign", "by-event", "forbidden"),
        ("set-campaign", "by-event", "allowed"),
        *[("set-campaign", "pesto", "allowed")] * 2,
        ("delete-campaign", "pesto", "allowed"),
    ]


def test_what_is_set_through_one_worker_holds_on_all_and_outlives_a_kill_and_a_restore(
    cluster, broker, tmp_path, nextevent
):
    one, other = cluster.start_ready("ab")
    views = [
        e
        for n in range(8)
        for e in (event("item-viewed", f"v{n}", item="tent"), close("b", f"v{n}", items=["pegs"]))
    ]
    others = [close("b", f"o{number}", items=["bread"]) for number in range(60)]
    cluster.send([*HISTORY, *others, *views, event("item-viewed", "guest", item="tent")])
    cluster.send([event("campaign-set", "no-cheese", campaign={"items": ["cheese"], "hide": True})])
    first = Client(one.port)
    first.ok("POST", "/v1/catalogue", [*LISTINGS, {"item": "ragu", "replaces": "sauce"}])
    first.ok("PUT", "/v1/campaigns/pesto", PIN)
    assert first.items(items=["penne"])[0] == "own"

    def holds(worker):
        client = Client(worker.port)
        entries = client.recommend(subject="s0", items=["penne"], exclude=["pegs", "bread"])[
            "items"
        ]
        together = client.recommend(items=["penne"], only=["ragu"])["items"][0]["because"][
            "together"
        ]
        viewed = client.recommend(subject="guest", only=["pegs"])["items"][0]["because"].get(
            "viewed"
        )
        return (
            [each["item"] for each in entries] == ["own", "ragu", "wine"]
            and together == 6
            and viewed == {"item": "tent", "together": 8, "support": 8}
            and client.items(where={"vegan": True}) == ["wine", "own"]
        )

    eventually(lambda: Client(other.port).items(items=["penne"])[:1] == ["own"])
    eventually(lambda: holds(one) and holds(other))
    listed = first.recommend(subject="ann", items=["penne"])["id"]
    first.post(
        [
            event("list-shown", list=listed),
            add("own", list=listed),
            event("basket-abandoned", basket="b"),
        ]
    )
    eventually(lambda: Client(other.port).ok("GET", "/v1/campaigns/pesto")["results"]["adds"] == 1)
    one.stop(signal.SIGKILL)
    eventually(lambda: other.is_ready() and len(other.partitions()) == 4 and holds(other))

    assert nextevent("backup", tmp_path / "backup", *cluster.flags[:4]).status == 0
    with Cluster(broker, tmp_path, partitions=2, launch=fork) as restored:
        assert nextevent("restore", tmp_path / "backup", *restored.flags).status == 0
        (worker,) = restored.start_ready("c")
        eventually(lambda: holds(worker))
        assert Client(worker.port).ok("GET", "/v1/campaigns/pesto")["results"]["adds"] == 1


@pytest.fixture
def visit():
    with chromium() as browser:
        visitor = Visitor(browser)
        yield visitor
        visitor.close()
    assert [each.message for each in visitor.surprises] == [f"Delete the campaign {HOSTILE}?"]


def test_the_dashboard_previews_saves_edits_and_deletes_a_campaign(servers, visit):
    server = servers.start()
    api = Client(server.port)
    api.post(HISTORY)
    api.ok("POST", "/v1/catalogue", LISTINGS)
    page = visit(server.port, "#/campaigns", timezone_id="Asia/Tokyo")
    expect(page.get_by_text("There are no campaigns yet")).to_be_visible()
    page.get_by_label("Products", exact=True).fill("own pes")
    page.get_by_role("button", name="Own pesto own").click()
    page.get_by_label("Place or factor").fill("2")
    page.get_by_label("Name", exact=True).fill(HOSTILE)
    page.get_by_label("From, in your time zone").fill("2099-03-09T09:00")
    page.get_by_label("Until").fill("2099-03-02T09:00")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#campaign-note")).to_contain_text("`until` must be after `from`")

    page.get_by_label("Until").fill("2099-03-16T09:00")
    page.locator("#preview-cart").fill("penne")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("region", name="Without it").get_by_role("link")).to_have_text(
        ["sauce", "cheese", "wine"]
    )
    after = page.get_by_role("region", name="With it", exact=True)
    expect(after.get_by_role("link")).to_have_text(["sauce", "Own pesto own", "cheese", "wine"])
    expect(after.locator(".tag")).to_have_text(HOSTILE)
    assert api.ok("GET", "/v1/campaigns") == {"campaigns": []}

    page.get_by_role("button", name="Save").click()
    expect(cells(page, "campaigns", HOSTILE).nth(2)).to_contain_text("Upcoming")
    (saved,) = api.ok("GET", "/v1/campaigns")["campaigns"]
    assert (saved["id"], saved["pin"], saved["from"]) == (HOSTILE, 2, "2099-03-09T00:00:00Z")
    check_access(page)

    page.reload()
    page.get_by_role("button", name=f"Edit {HOSTILE}").click()
    expect(page.get_by_label("Until")).to_have_value("2099-03-16T09:00")
    page.get_by_label("From, in your time zone").fill("")
    page.get_by_role("button", name="Save").click()
    expect(cells(page, "campaigns", HOSTILE).nth(2)).to_contain_text("Running")
    assert api.items(items=["penne"])[1] == "own"
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("There are no campaigns yet")).to_be_visible()
