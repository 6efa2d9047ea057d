import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.commands import eventually
from tests.support.events import add, close, shop_for
from tests.support.needs import need_program
from tests.support.reasons import WORDED
from tests.support.server import Client

HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    need_program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a server's page, and fails on any script error, dialog or call to another host."""
    surprises, pages = [], []

    def open_page(server, **options):
        page, home = browser.new_page(**options), f"http://127.0.0.1:{server.port}/"
        page.on("pageerror", surprises.append)
        page.on("dialog", surprises.append)
        page.on("request", lambda r: r.url.startswith(home) or surprises.append(r.url))
        page.goto(home)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert surprises == []


def test_the_charts_move_as_the_sample_streams_in(servers, visit):
    page = visit(servers.start("--demo"))
    expect(page.locator("#models")).to_contain_text("frequency baseline")
    expect(page.locator("#models")).to_contain_text("blend")
    expect(page.locator("#rules")).to_contain_text("→")
    for name in ("correct", "hit", "events"):
        chart, pictures, labels = page.locator(f"#{name}-chart"), set(), set()
        while min(len(pictures), len(labels)) < (3 if name == "correct" else 1):
            pictures.add(chart.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
            labels.add(chart.get_attribute("aria-label"))
            page.wait_for_timeout(200)
        expect(chart).not_to_contain_class("blank")


def test_the_cart_works_by_keyboard_and_shows_hostile_names_as_text(servers, visit):
    server = servers.start("--k", 1)
    baskets = [["salsa", HOSTILE]] * 3 + [["salsa"], ["milk"], ["milk"]]
    Client(server.port).post([close(str(n), HOSTILE, items=b) for n, b in enumerate(baskets)])
    page = visit(server)
    page.get_by_label("Subject", exact=True).fill(HOSTILE)
    page.keyboard.press("Tab")
    page.keyboard.type("Salsa\n")
    best = page.locator("#recommendations li").first
    expect(best).to_contain_text(f"{HOSTILE}in 3 of your 4 baskets with salsa")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#basket li")).to_have_text(["salsa ×", f"{HOSTILE} ×"])
    expect(best).to_contain_text("milk")
    page.get_by_label("Remove salsa").click()
    expect(best).to_contain_text(f"in 3 of your 3 baskets with {HOSTILE}")
    expect(page.locator("#rules")).to_contain_text(HOSTILE)
    assert page.locator("main img").count() == 0


def test_each_kind_of_reason_is_worded_as_on_the_command_line(servers, visit):
    page = visit(servers.start())
    script = """async (reasons) => {
        const address = new URL("words.js", document.querySelector("script[type=module]").src);
        return reasons.map((await import(address)).reason);
    }"""
    assert page.evaluate(script, list(WORDED.values())) == list(WORDED)


def test_empty_rejected_disconnected_and_back(servers, visit):
    server = servers.start()
    page = visit(server)
    expect(page.get_by_text("No events yet")).to_be_visible()
    Client(server.port).post([*shop_for("x"), {"type": "nonsense"}])
    expect(page.locator("#rejects")).to_contain_text("unknown-type")
    expect(page.get_by_text("No events yet")).to_be_hidden()
    server.stop()
    expect(page.get_by_role("status")).to_have_text("Disconnected")
    servers.start(port=server.port)
    expect(page.get_by_role("status")).to_have_text("Live")


def test_the_page_asks_for_the_token(servers, visit):
    page = visit(servers.start(environment=os.environ | {"NEXTEVENT_READ_TOKEN": "secret"}))
    page.get_by_label("Read or admin token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    page.get_by_label("Read or admin token").fill("secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Live")


def test_it_fits_a_phone_and_follows_the_theme(servers, visit):
    server = servers.start("--holdout", 0.5)
    Client(server.port).post(
        [e for n in range(20) for e in shop_for(["x" * 200, "y"], "b", str(n))]
    )
    page = visit(server, viewport={"width": 360, "height": 740}, color_scheme="dark")
    expect(page.get_by_text("Shown against holdout")).to_be_visible()
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") == 360)
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 250)")


def test_a_clinical_server_speaks_of_patients_and_shows_no_rare_event(servers, visit):
    server = servers.start("--profile", "clinical")
    events = [add(i, None, f"p{n}", name=i.title()) for n in range(6) for i in ("fever", "rash")]
    Client(server.port).post([*events, add("rarity", None, "p0"), add("cough", None, "p9")])
    page = visit(server)
    expect(page.get_by_text("Try a timeline")).to_be_visible()
    page.get_by_label("Add an event").fill("Fever")
    page.keyboard.press("Enter")
    best = page.locator("#recommendations li").first
    expect(best).to_contain_text("Rashin 6 of 6 patients with Fever, against 85.7% of all")
    expect(page.get_by_label("Patient", exact=True)).to_be_visible()
    expect(page.get_by_text("not a diagnosis")).to_be_visible()
    assert "rarity" not in page.content()
    for route in ("/dashboard/items", "/dashboard/overview", "/metrics", "/v1/accuracy"):
        assert "rarity" not in str(Client(server.port).ok("GET", route))
