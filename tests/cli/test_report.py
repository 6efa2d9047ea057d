"""The report's figures are those of `replay`, or of a count by hand, on the same events."""

import random
import re
from collections import Counter, defaultdict

import pytest

from nextevent import samples
from nextevent.baskets.domain import Baskets
from nextevent.core.presentation import Guide, Words
from nextevent.core.records import Accuracy, Difference
from nextevent.report.verdict import mark_of
from nextevent.settings.registry import PLACEMENTS, SIMPLE_LISTS
from tests.support.browser import check_access, chromium
from tests.support.commands import read_records, write_events
from tests.support.events import DAY, shop_for
from tests.support.plain_shops import HABITS, write_plain_shop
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
    assert reported["accuracy"].items() >= replayed["accuracy"].items()
    assert reported["accuracy"]["baseline"] == replayed["slices"]["baseline"]
    assert reported["placements"] == replayed["placements"]

    page = Page(tmp_path / "report.html")
    for title, name in {
        "Best-sellers": "best-sellers",
        "The default": "main",
        "The blend": "blend",
    }.items():
        own = reported["accuracy"][name]
        shown = [f"{own[field]:.1%}" for field in ("avg_correct", "low", "high", "hit_rate")]
        assert re.findall(r"[\d.]+%", page.rows[title]) == shown
    rates = {name: each["avg_correct"] for name, each in reported["accuracy"].items()}
    lead = rates["blend"] - max(map(rates.get, SIMPLE_LISTS))
    # The lead lies on a half, which may be rounded either way.
    shown_lead = float(re.findall(r"\+[\d.]+", page.rows["The blend"])[0])
    assert shown_lead == pytest.approx(100 * lead, abs=0.051) and "Ahead" in page.rows["The blend"]
    assert "Yes." in page.text and "missing-field" in page.rows["Rejected"]
    assert MISCHIEF in page.text and "script" not in page.tags and "shopper-" not in page.text
    for heading in (
        "learning curve",
        "Repeat and new",
        "other pages",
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


def test_the_simple_lists_are_those_of_a_count_by_hand(nextevent, tmp_path):
    """Many orders of 1 to 10 items come first, so that later no two items sell alike."""
    draw = random.Random(2)
    sales, own, correct = Counter(), defaultdict(Counter), Counter()
    baskets = [(f"first-{n}", list("abcdefghij"[:n])) for n in range(1, 11) for _ in range(9)]
    baskets = [(f"{who}-{n}", items) for n, (who, items) in enumerate(baskets)]
    baskets += [(f"s{n % 2}", draw.sample("abcdefghij", 3)) for n in range(8)]
    for who, items in baskets:
        for step, item in enumerate(items):
            for name, counts in (("best-sellers", sales), ("buy-again", own[who])):
                # Of equal counts, the one that was put in last wins.
                listed = sorted(counts, key=counts.get)[::-1]
                top = [each for each in listed if each not in items[:step]][:1]
                correct[name] += (top == [item]) / len(items) / len(baskets)
        for item in items:
            sales[item] += 1
            own[who][item] = own[who].pop(item, 0) + 1
    events = [e for n, (who, items) in enumerate(baskets) for e in shop_for(items, f"b{n}", who)]
    file = write_events(tmp_path / "e.jsonl", events)
    accuracy = nextevent.json("report", file, "--warm-up", 0)["accuracy"]
    assert {name: accuracy[name]["avg_correct"] for name in correct} == pytest.approx(correct)


@pytest.mark.parametrize(
    ("seeds", "most"), [(range(1, 2), 0), pytest.param(range(40), 3, marks=pytest.mark.thorough)]
)
def test_popularity_and_repeat_buying_alone_get_no_yes(nextevent, tmp_path, seeds, most):
    wrong = []
    for seed in seeds:
        orders, page = write_plain_shop(tmp_path / "orders.csv", seed), tmp_path / "r.html"
        nextevent("report", orders, "--out", page)
        text = Page(page).text
        if re.search(r"Yes\.|Only in part", text):
            wrong.append((seed, HABITS[seed % len(HABITS)]))
        else:
            assert "What would change the answer" in text and "How to start" not in text
    assert len(wrong) <= most, wrong


def test_the_answer_begins_with_what_was_not_read(nextevent, tmp_path):
    rows = [
        f"{who},{name},{item if day % 3 == 0 else ''},2024-01-01T{day // 60:02}:{day % 60:02}:00Z"
        for who, name, day, items in orders()
        for item in items
    ]
    (tmp_path / "orders.csv").write_text("\n".join(["customer,order,item,time", *rows]))
    nextevent("report", tmp_path / "orders.csv", "--out", tmp_path / "r.html")
    text = " ".join(Page(tmp_path / "r.html").text.split())
    assert "running? 800 of 1,200 records could not be read. For the rest alone:" in text
    assert "Mend the records" in text and "How to start" not in text


@pytest.mark.parametrize(("column", "is_told"), [("name", True), ("item", False)])
def test_a_catalogue_of_other_ids_is_pointed_out(nextevent, shop, tmp_path, column, is_told):
    (tmp_path / "items.csv").write_text(f"sku,{column}\nS1,salsa\nS2,chips\n")
    printed = nextevent("replay", shop, "--catalogue", tmp_path / "items.csv")
    assert ("names in place of its ids" in printed.err) == is_told


def test_a_lead_in_top_picks_with_a_worse_list_is_not_marked_ahead():
    def scores(hit_rate):
        return Accuracy(900, 9000, avg_correct=0.1, loss=0.9, hit_rate=hit_rate, mrr=0.2)

    lead = Difference(900, 0.02, low=0.01, high=0.03)
    assert mark_of(lead, scores(0.193), scores(0.357)) == "mixed"
    assert mark_of(lead, scores(0.357), scores(0.193)) == "ahead"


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
            f"{band[f]:.1%}" for f in ("predicted", "observed")[: 1 + ("observed_low" in band)]
        ]
    assert "The default's risks within 90d" in page.text and "of the next 90d" in page.text
    assert "For a patient who has had" in page.text and "customer" not in page.text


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
    monkeypatch.setattr(Baskets, "simple_lists", {})
    assert nextevent("report", shop, "--out", tmp_path / "r.html").status == 0
    text = Page(tmp_path / "r.html").text
    assert "your subjects' history" in text and "Next, for a subject with" in text
    assert not re.search("customer|blend|other pages", text)
    assert "has no sample" in nextevent.refusal("demo")
