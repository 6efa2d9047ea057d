"""The report's figures are those of `replay`, or of a count by hand, on the same events."""

import random
import re

import pytest

from nextevent import samples
from nextevent.baskets.domain import Baskets
from nextevent.core.presentation import Guide, Words
from nextevent.settings.registry import PLACEMENTS
from tests.support.browser import check_access, chromium
from tests.support.commands import read_records, write_events
from tests.support.events import DAY, shop_for
from tests.support.report_page import Page

MISCHIEF = "<script>alert(1)</script>"
BASKETS = 300


def orders():
    """One a day. Salsa brings chips, so a rule beats anybody's most frequent items."""
    draw = random.Random(0)
    for day in range(BASKETS):
        pairs = draw.sample(
            [("salsa", "chips"), ("tea", MISCHIEF), ("ham", "eggs"), ("gin", "ice")], 2
        )
        yield (
            f"shopper-{draw.randrange(60)}",
            f"b{day}",
            day,
            [item for pair in pairs for item in pair],
        )


@pytest.fixture
def shop(tmp_path):
    events = [
        e for who, name, day, items in orders() for e in shop_for(items, name, who, time=day * DAY)
    ]
    return write_events(tmp_path / "shop.jsonl", [*events, {"type": "item-added"}])


def test_with_no_warm_up_every_figure_is_that_of_replay(nextevent, shop, tmp_path):
    placements = [f"--score-placement={name}" for name in PLACEMENTS]
    replayed = nextevent.json("replay", shop, "--shadow", "blend", *placements)
    reported = nextevent.json("report", shop, "--warm-up", 0, "--out", tmp_path / "report.html")
    assert reported["accuracy"] == replayed["accuracy"] | {
        "baseline": replayed["slices"]["baseline"]
    }
    assert reported["placements"] == replayed["placements"]

    page = Page(tmp_path / "report.html")
    for title, name in {
        "The baseline": "baseline",
        "The default": "main",
        "The blend": "blend",
    }.items():
        own = reported["accuracy"][name]
        shown = [f"{own[field]:.1%}" for field in ("avg_correct", "low", "high", "hit_rate")]
        assert re.findall(r"[\d.]+%", page.rows[title]) == shown
    lead = reported["accuracy"]["blend"]["versus_baseline"]
    assert f"{100 * lead['low']:+.1f} to {100 * lead['high']:+.1f}" in page.rows["The blend"]
    assert "Yes." in page.text and "missing-field" in page.rows["Rejected"]
    assert MISCHIEF in page.text and "script" not in page.tags and "shopper-" not in page.text
    for heading in (
        "learning curve",
        "Repeat and new",
        "placement",
        "Sample lists",
        "rules",
        "to start",
    ):
        assert heading in page.text


def test_the_warm_up_is_the_first_share_of_the_time(nextevent, shop, tmp_path):
    nextevent("replay", shop, "--shadow", "blend", "--out", tmp_path / "out")
    records = read_records(tmp_path / "out/accuracy.jsonl")
    scored = [
        each["accuracy"] for each in records if int(each["basket"][1:]) >= 0.2 * (BASKETS - 1)
    ]
    accuracy = nextevent.json("report", shop)["accuracy"]
    assert {each["baskets"] for each in accuracy.values()} == {len(scored)}
    for name in ("main", "blend"):
        mean = sum(each[name]["avg_correct"] for each in scored) / len(scored)
        assert accuracy[name]["avg_correct"] == pytest.approx(mean)
    lead = accuracy["main"]["avg_correct"] - accuracy["baseline"]["avg_correct"]
    assert accuracy["main"]["versus_baseline"]["avg_correct"] == pytest.approx(lead)


@pytest.mark.parametrize(
    ("name", "text", "lists"),
    [
        ("all.csv", "item,rank\nchips,2\nsalsa,1\n", lambda who, cart: ["salsa", "chips"]),
        ("for.csv", "for,item\nham,eggs\n", lambda who, cart: ["eggs"] * ("ham" in cart)),
        (
            "own.csv",
            "Customer;SKU\nshopper-3;gin\n",
            lambda who, cart: ["gin"] * (who == "shopper-3"),
        ),
        (
            "steps.jsonl",
            "".join(
                f'{{"basket":"b{n}","step":1,"items":[{{"item":"ice"}}]}}\n' for n in range(BASKETS)
            ),
            lambda who, cart: ["ice"] * (len(cart) == 1),
        ),
    ],
    ids=["everyone", "item", "subject", "step"],
)
def test_present_lists_are_scored_on_the_same_baskets(nextevent, shop, tmp_path, name, text, lists):
    (tmp_path / name).write_text(text)
    correct = sum(
        [each for each in lists(who, items[:step]) if each not in items[:step]][:1] == [item]
        for who, _, _, items in orders()
        for step, item in enumerate(items)
    )
    accuracy = nextevent.json("report", shop, "--warm-up", 0, "--lists", tmp_path / name)[
        "accuracy"
    ]
    assert accuracy["lists"]["avg_correct"] == pytest.approx(correct / 4 / BASKETS) and correct


def test_lists_that_know_the_answers_get_a_no(nextevent, shop, tmp_path):
    rows = [f"{name},{item}\n" for _, name, _, items in orders() for item in items]
    (tmp_path / "lists.csv").write_text("".join(["basket,item\n", *rows]))
    printed = nextevent(
        "report", shop, "--lists", tmp_path / "lists.csv", "--out", tmp_path / "r.html"
    )
    assert re.search(r"No\. The \w+ is behind your present lists", printed.out)


@pytest.mark.parametrize(("more", "is_told"), [("", True), (",tea\n", False)])
def test_it_says_when_no_list_is_for_an_empty_cart(nextevent, shop, tmp_path, more, is_told):
    (tmp_path / "lists.csv").write_text("for,item\nham,eggs\n" + more)
    page = tmp_path / "report.html"
    printed = nextevent("report", shop, "--lists", tmp_path / "lists.csv", "--out", page)
    assert ("empty cart" in printed.err, "empty cart" in Page(page).text) == (is_told, is_told)


def test_noise_gets_no_yes(nextevent, tmp_path):
    draw = random.Random(1)
    events = [
        e
        for n in range(BASKETS)
        for e in shop_for(draw.sample("abcdefgh", 3), f"b{n}", f"s{n % 60}")
    ]
    printed = nextevent(
        "report", write_events(tmp_path / "e.jsonl", events), "--out", tmp_path / "r.html"
    )
    assert "Not on this evidence" in printed.out


@pytest.mark.parametrize(
    ("flags", "text", "cause"),
    [
        (["--warm-up", 1], "", "--warm-up 1 is no share"),
        (["--lists"], "subject,item\nnobody,tea\n", "the same ids"),
        (["--lists"], "who,item\nann,tea\n", "whom a list is for"),
        (["--lists"], "subject,rank,item\nann,first,tea\n", "lists.csv:2: the rank"),
    ],
)
def test_what_would_mislead_is_refused(nextevent, shop, tmp_path, flags, text, cause):
    (tmp_path / "lists.csv").write_text(text)
    flags = [*flags, tmp_path / "lists.csv"] if text else flags
    refused = nextevent("report", shop, *flags, "--out", tmp_path / "report.html")
    assert (refused.status, cause in refused.err) == (2, True)
    assert not (tmp_path / "report.html").exists()
    assert "one of the files" in nextevent("report", shop, "--out", shop).err


def test_a_clinics_report_has_the_caution_first_and_the_risks_of_replay(nextevent, tmp_path):
    flags = samples.PATIENTS, "--profile", "clinical", "--horizon", "90d", "--follow-up", "complete"
    replayed = nextevent.json("replay", *flags, "--shadow", "blend")
    reported = nextevent.json("report", *flags, "--warm-up", 0, "--out", tmp_path / "report.html")
    assert reported["accuracy"] == replayed["accuracy"] | {
        "baseline": replayed["slices"]["baseline"]
    }
    page = Page(tmp_path / "report.html")
    assert page.text.index("not a diagnosis") < page.text.index("worth running")
    for band in replayed["calibration"]:
        row = page.rows[f"{band['risk_from']:.0%} to {band['risk_to']:.0%}"]
        assert re.findall(r"[\d.]+%", row)[:2] == [
            f"{band[f]:.1%}" for f in ("predicted", "observed")
        ]
    assert "The default's risks within 90d" in page.text and "of the next 90d" in page.text
    assert "For a patient who has had" in page.text and "shopper" not in page.text


def test_the_page_is_accessible_on_a_desktop_and_a_phone(nextevent, shop, tmp_path):
    clinic = (
        samples.PATIENTS,
        "--profile",
        "clinical",
        "--horizon",
        "90d",
        "--follow-up",
        "complete",
    )
    pages = {tmp_path / "shop.html": [shop], tmp_path / "clinic.html": clinic}
    for path, arguments in pages.items():
        assert nextevent("report", *arguments, "--out", path).status == 0
    with chromium() as browser:
        page = browser.new_page()
        for path in pages:
            page.goto(path.as_uri())
            check_access(page)


def test_a_domain_that_says_nothing_of_itself_gets_plain_words_and_no_demo(
    nextevent, shop, tmp_path, monkeypatch
):
    monkeypatch.setattr(Baskets, "words", Words())
    monkeypatch.setattr(Baskets, "guide", Guide())
    monkeypatch.setattr(Baskets, "placements", {})
    assert nextevent("report", shop, "--out", tmp_path / "r.html").status == 0
    text = Page(tmp_path / "r.html").text
    assert "your subjects' history" in text and "Next, for a subject with" in text
    assert not re.search("shopper|blend|placement", text)
    assert "has no sample" in nextevent.refusal("demo")
