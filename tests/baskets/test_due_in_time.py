"""`due` and the interval sentence, at every distance from the last purchase."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from nextevent import Predictor
from nextevent.baskets.models.next_basket import model
from tests.support.commands import write_events
from tests.support.events import add, close

START = datetime(2016, 1, 1, tzinfo=UTC)
WEEKLY = "You buy this about every 7 days"


def shopper(baskets, **settings):
    """`baskets` are days and items."""
    predictor = Predictor(**settings)
    for day, items in baskets:
        predictor.learn("ann", items, time=START + timedelta(day))
    return predictor


def listed(predictor, day, placement="due"):
    entries = predictor.recommend("ann", placement=placement, time=START + timedelta(day))
    return {entry.item: entry for entry in entries}


def weeks(count, *items, first=0):
    return [(7 * week, list(items)) for week in range(first, first + count)]


@pytest.mark.parametrize("seconds", [0, 5, 120, 3600])
def test_a_weekly_item_is_not_due_just_after_it_was_bought(seconds):
    predictor = shopper([*weeks(10, "milk", "eggs"), (70, ["milk"])])
    assert list(listed(predictor, 70 + seconds / 86_400)) == ["eggs"]
    assert listed(predictor, 77)["milk"].because.text == WEEKLY


def test_nor_is_a_first_purchase():
    predictor = shopper([(0, ["kettle"])])
    assert not listed(predictor, 20 / 1440) and listed(predictor, 7)


def test_chances_fade_with_absence_but_the_list_stays():
    predictor = shopper(weeks(30, "milk", "eggs"))
    chances = [listed(predictor, 203 + away)["milk"].score for away in (7, 365, 1000, 3409)]
    assert chances == sorted(chances, reverse=True)
    assert chances[0] > 0.5 and chances[-1] < 0.02


def test_a_year_is_no_absence_for_a_yearly_customer():
    predictor = shopper([(365 * year, ["tree"]) for year in range(8)])
    assert listed(predictor, 365 * 8)["tree"].score > 0.6


def test_the_chances_come_true_where_baskets_differ_in_size():
    """A third of the visits are big shops. The others are for one thing, and count for more."""
    draw = random.Random(0)
    staples = list("abcdefghijkl")
    predictor = Predictor(prior="none", score_placement=["due"])
    said = came = 0
    for visit in range(900):
        who, time = f"s{visit % 30}", START + timedelta(visit / 5)
        items = draw.sample(staples, 10 if draw.random() < 1 / 3 else 1)
        for entry in predictor.recommend(who, placement="due", time=time) if visit > 300 else ():
            said += entry.score
            came += entry.item in items
        predictor.learn(who, items, time=time)
    assert said == pytest.approx(came, rel=0.15)


def test_a_lapsed_item_is_given_no_interval():
    predictor = shopper([*weeks(30, "nappies", "milk"), *weeks(20, "milk", first=30)])
    entries = listed(predictor, 350)
    assert entries["milk"].because.text == WEEKLY
    assert entries["nappies"].because.text == "In 30 of your last 50 orders"


def test_purchases_with_no_rhythm_are_given_no_interval():
    predictor = shopper([(day, ["paint"]) for day in (0, 1, 2, 3, 200)])
    assert listed(predictor, 230)["paint"].because.kind == "habit"


def test_the_blend_gives_an_interval_only_while_it_holds():
    draw = random.Random(0)
    periods = {f"item{n}": 2 + n for n in range(8)}
    predictor = Predictor(model="blend", prior="none", top=9)
    for day in range(240):
        for who in range(3):
            items = [item for item, days in periods.items() if (day + who) % days == 0]
            items = draw.sample(items, len(items))
            events = [{"type": "item-added", "subject": f"s{who}", "item": each} for each in items]
            time = {"time": (START + timedelta(day)).isoformat()}
            predictor.process([each | time for each in (*events, close(None, f"s{who}"))])

    def intervals(day):
        asked = (predictor.recommend(f"s{who}", time=START + timedelta(day)) for who in range(3))
        return [e.because.interval for entries in asked for e in entries if e.because.interval]

    assert intervals(240)
    assert not [each for day in (270, 380, 3650) for each in intervals(day)]


@pytest.mark.parametrize("place", [0, 4, 9])
@pytest.mark.parametrize("stray", [None, "2062-01-01T00:00:00Z"])
def test_one_basket_without_a_true_date_leaves_the_intervals(nextevent, tmp_path, place, stray):
    times = [(START + timedelta(7 * week)).isoformat() for week in range(10)]
    times[place] = stray
    events = [
        close(str(week), items=["milk"], **({"time": time} if time else {}))
        for week, time in enumerate(times)
    ]
    nextevent.json("replay", write_events(tmp_path / "e.jsonl", events), "--state", tmp_path / "s")
    with Predictor(state=tmp_path / "s") as predictor:
        assert listed(predictor, 70)["milk"].because.text == WEEKLY


def test_a_stored_due_model_outlives_a_new_feature(tmp_path, monkeypatch):
    with shopper(weeks(12, "milk", "eggs"), state=tmp_path, score_placement=["due"]) as predictor:
        learned = listed(predictor, 84)["milk"].score
    assert learned > listed(shopper(weeks(12, "milk", "eggs")), 84)["milk"].score
    # No kernel fills the new feature in, so it is 0, and the same weights give the same chance.
    monkeypatch.setattr(model, "FIRST_WEIGHTS", model.FIRST_WEIGHTS | {"added": 1.0})
    with Predictor(state=tmp_path, score_placement=["due"]) as predictor:
        assert listed(predictor, 84)["milk"].score == learned


@pytest.mark.parametrize("days_open", [0.03, 7])
def test_a_purchase_is_as_old_as_its_checkout_and_not_as_its_cart(days_open):
    predictor = shopper(weeks(10, "milk", "eggs"))
    opened, closed = (START + timedelta(day) for day in (70 - days_open, 70))
    predictor.process([add("milk", time=opened.isoformat()), close(time=closed.isoformat())])
    assert list(listed(predictor, 70.001)) == ["eggs"]
