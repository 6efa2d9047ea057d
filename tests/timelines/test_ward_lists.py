"""A patient's risk and a ward's list: over HTTP, on the dashboard, and in bulk."""

import csv
import json
import shutil

import duckdb
import pytest
from playwright.sync_api import expect

from nextevent import Predictor
from tests.support.browser import Visitor, cells, check_access, chromium
from tests.support.cohorts import at
from tests.support.events import add, event
from tests.support.server import Client

HOSTILE = "=<img src=x onerror=alert(1)>"
ORDER = ["high", HOSTILE, "usual", "had"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Of 100 with a catheter 40 get an infection, and of 300 others 20."""
    events = []
    for n in range(400):
        had = [("catheter" if n < 100 else "admitted", 0), *[("uti", 9)] * (n < 40 or n >= 380)]
        events += [add(i, None, f"p{n}", name=i.title(), time=at(n + day)) for i, day in had]
    present = {"high": "catheter", "usual": "admitted", HOSTILE: "admitted", "had": "uti"}
    for patient, item in (present | {"elsewhere": "catheter"}).items():
        ward = "East" if patient in present else "West"
        events.append(add(item, None, patient, time=at(500)))
        events.append(event("subject-described", patient, time=at(500), location=ward))
    folder = tmp_path_factory.mktemp("ward")
    with Predictor(state=folder, profile="clinical", horizon="30d", follow_up="complete") as ward:
        ward.process(events)
    return folder


@pytest.fixture
def server(stored, servers, tmp_path):
    shutil.copytree(stored, servers.folder / "state")
    return servers.start("--audit-file", tmp_path / "audit")


def test_the_routes_answer_refuse_and_audit(server, tmp_path):
    client = Client(server.port)
    risk = client.ok("POST", "/v1/risk", {"subject": "high", "outcome": "Uti"})
    assert (risk["status"], risk["risk"], risk["because"]["if_names"]) == ("ok", 0.4, ["Catheter"])
    ward = client.ok("POST", "/v1/at-risk", {"location": "East", "outcome": "uti"})
    assert [each["subject"] for each in ward["patients"]] == ORDER and ward["patients"][0] == risk
    lines = map(json.loads, (tmp_path / "audit").read_text().splitlines())
    assert [(each["route"], each["subject"]) for each in lines] == [
        ("POST /v1/risk", "high"),
        *(("POST /v1/at-risk", each) for each in ORDER),
    ]
    for path, body, words in [
        ("risk", {"subject": "high", "outcome": "gout"}, "no outcome 'gout'"),
        ("risk", {"subject": "high"}, "`outcome`"),
        ("risk", {"outcome": "uti", "horizon": "7d"}, "unknown field `horizon`"),
        ("at-risk", {"outcome": "uti", "location": "North"}, "No patient is in 'North'"),
    ]:
        status, answer = client.call("POST", f"/v1/{path}", body)
        assert status == 400 and words in answer["error"]["message"]
    assert "/v1/at-risk" in client.ok("GET", "/openapi.json")["paths"]

    client.post([event("subject-described", "usual", time=at(501), location="")])
    client.ok("DELETE", "/v1/subjects/high")
    ward = client.ok("POST", "/v1/at-risk", {"location": "East", "outcome": "uti"})
    assert [each["subject"] for each in ward["patients"]] == [HOSTILE, "had"]


def test_the_dashboard_ranks_a_ward(server):
    with chromium() as browser:
        visit = Visitor(browser)
        page = visit(server.port)
        page.get_by_role("link", name="At risk").click()
        page.get_by_label("At risk of what?").fill("Uti")
        page.keyboard.press("Enter")
        expect(page.locator("#risk-view")).to_contain_text("their risk of Uti")
        page.get_by_label("In which location?").fill("North")
        page.keyboard.press("Enter")
        expect(page.locator("#risk-view")).to_contain_text("No patient is in 'North'")
        page.get_by_label("In which location?").fill("East")
        page.keyboard.press("Enter")
        expect(page.locator("#at-risk td:first-child")).to_have_text(ORDER)
        expect(cells(page, "at-risk", "high")).to_contain_text(["40.0%", "who had Catheter"])
        expect(cells(page, "at-risk", "usual")).to_contain_text(["15.0%", "cohort's average"])
        check_access(page)
        page.get_by_label("Or among these patients").fill("usual, elsewhere")
        page.keyboard.press("Enter")
        expect(page.locator("#at-risk td:first-child")).to_have_text(["elsewhere", "usual"])
        assert visit.surprises == []


def test_lists_writes_the_risks_in_order(stored, nextevent, tmp_path):
    def write(name, *flags):
        places = "--state", stored, "--out", tmp_path / name
        result = nextevent("lists", "--outcome", "uti", *places, *flags)
        assert result.status == 0, result.err
        return tmp_path / name

    for _ in range(2):  # Tonight's file takes the place of last night's.
        rows = list(csv.DictReader(write("east.csv", "--location=East").read_text().splitlines()))
    assert [(row["subject"].lstrip("'"), row["risk"]) for row in rows] == list(
        zip(ORDER, ["0.4", "0.15", "0.15", ""], strict=True)
    )
    assert not rows[1]["subject"].startswith("=")
    table = duckdb.read_parquet(str(write("all.parquet"))).project("subject, risk").fetchall()
    assert len(table) == 405 and table[:2] == [("elsewhere", 0.4), ("high", 0.4)]
    refusal = nextevent.refusal("lists", "--state", stored, "--out", tmp_path / "other.csv")
    assert "--outcome" in refusal
