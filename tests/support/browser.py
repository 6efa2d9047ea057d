"""Pages in a real browser: opening them, reading them, and checking them with axe."""

import shutil
from contextlib import contextmanager
from decimal import ROUND_HALF_UP, Decimal

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need_program

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}
# The page polls every two seconds, and at once when it hears that it has become visible.
_HURRY = "setInterval(() => document.dispatchEvent(new Event('visibilitychange')), 400)"


@contextmanager
def chromium():
    need_program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Visitor:
    """Its `surprises` are script errors, dialogs, breaches of the CSP and calls to other hosts."""

    def __init__(self, browser):
        self._browser, self._pages, self.surprises = browser, [], []

    def __call__(self, port, address="", token=None, **options):
        page, home = self._browser.new_page(**options), f"http://127.0.0.1:{port}/"
        note = self.surprises.append
        page.add_init_script(_HURRY)
        page.on("pageerror", note)
        page.on("dialog", note)
        page.on("console", lambda line: "Content Security" in line.text and note(line.text))
        page.on("request", lambda request: request.url.startswith(home) or note(request.url))
        self._pages.append(page)
        page.goto(home + address)
        if token:
            sign_in(page, token)
            expect(page.get_by_role("status")).to_have_text("Live")
        return page

    def close(self):
        for page in self._pages:
            page.close()


def sign_in(page, token):
    page.get_by_label("Read or admin token").fill(token)
    page.keyboard.press("Enter")


def go(page, address):
    page.evaluate("address => { location.hash = address }", address)


def cells(page, card, row):
    """Of the card's row whose first cell holds this text."""
    first = page.locator("td:first-child", has_text=row)
    return page.locator(f"#{card} tbody tr").filter(has=first).locator("td")


def check_access(page):
    """Nothing that axe-core finds, and no sideways scrolling: wide and light, narrow and dark."""
    for size, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_js_property("scrollWidth", size["width"])
        result = Axe().run(page)
        assert not result.violations_count, result.generate_report()
    page.set_viewport_size(DESKTOP)


def _tenths(share):
    """A browser rounds an exact half away from zero, and Python to the even digit."""
    return Decimal(100 * share).quantize(Decimal("0.1"), ROUND_HALF_UP) + 0


def percent(share):
    return f"{_tenths(share)}%"


def points(share):
    return f"{_tenths(share):+}".replace("-", "\N{MINUS SIGN}")


def lead_text(lead):
    return f"{points(lead['avg_correct'])}{points(lead['low'])} to {points(lead['high'])}"
