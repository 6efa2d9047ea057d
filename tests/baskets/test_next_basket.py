"""`basket`, and `due` as the same model limited to the subject's own items."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from nextevent import Predictor
from tests.support.events import close

START = datetime(2025, 1, 6, tzinfo=UTC)
LATER = START + timedelta(45)
GOODS = [f"item{number}" for number in range(60)]


def visits():
    """Subjects, items and times. Each has four favourites, and half of all baskets hold bananas."""
    draw = random.Random(0)
    for number in range(400):
        who = number % 40
        items = [item for item in GOODS[who : who + 4] if draw.random() < 0.6]
        items += ["bananas"] * (who > 0 and draw.random() < 0.5)
        items += ["pumpkin"] * (who > 0 and number > 360)
        yield f"s{who}", list({*items, draw.choice(GOODS)}), START + timedelta(number / 9)


VISITS = [(who, sorted(items), time) for who, items, time in visits()]


def shop_with(*placements):
    predictor = Predictor(score_placement=list(placements), top=5)
    predictor.process(
        [
            close(str(number), who, items=items, time=time.isoformat())
            for number, (who, items, time) in enumerate(VISITS)
        ]
    )
    return predictor


@pytest.fixture(scope="module")
def shop():
    return shop_with("basket", "due")


def scores(predictor, subject, placement, items=(), **request):
    listed = predictor.recommend(subject, items, placement=placement, time=LATER, **request)
    return {entry.item: entry.score for entry in listed}


def test_it_lists_new_items_among_the_repeats_and_due_lists_the_repeats_alike(shop):
    bought = {item for who, items, _ in VISITS if who == "s0" for item in items}
    basket, due = (scores(shop, "s0", name, top=10) for name in ("basket", "due"))
    assert {*GOODS[:4], "pumpkin"} <= basket.keys()
    assert due.keys() <= bought and "pumpkin" not in bought
    assert {item: score for item, score in basket.items() if item in bought}.items() <= due.items()


def test_a_guest_gets_what_sells_with_its_true_counts(shop):
    supports = Counter(item for _, items, _ in VISITS for item in items)
    listed = shop.recommend("guest", placement="basket", time=LATER)
    reasons = {entry.item: entry.because for entry in listed}
    assert len(listed) == 5 and {entry.item for entry in listed[:2]} == {"bananas", "pumpkin"}
    assert reasons["pumpkin"].text == "Selling fast right now"
    for item, because in reasons.items():
        assert (because.together, because.support) == (supports[item], len(VISITS))


def test_a_score_does_not_depend_on_the_filters_and_the_list_stays_full(shop):
    whole = scores(shop, "s3", "basket", top=100)
    assert len(whole) == len(GOODS) + 2
    leading, last = list(whole)[:30], list(whole)[-1]
    assert scores(shop, "s3", "basket", only=[last]) == {last: whole[last]}
    rest = scores(shop, "s3", "basket", leading[:15], exclude=leading[15:])
    assert len(rest) == 5 and rest.items() <= whole.items() and rest.keys().isdisjoint(leading)


@pytest.mark.parametrize("placement", ["basket", "due"])
def test_a_basket_teaches_the_same_whichever_placements_are_scored(shop, placement):
    alone = shop_with(placement)
    assert alone.summary().placements[placement] == shop.summary().placements[placement]
    assert scores(alone, "s3", placement) == scores(shop, "s3", placement)


def test_the_baseline_is_the_most_frequent_filled_up_with_the_most_popular():
    predictor = Predictor(score_placement=["basket"], top=2)
    orders = [("bob", ["tea", "jam"]), ("cy", ["tea"]), ("ann", ["soap"]), ("ann", ["soap", "tea"])]
    predictor.process([close(str(n), who, items=items) for n, (who, items) in enumerate(orders)])
    baseline = predictor.summary().placements["basket"]["baseline"]
    # Cy's tea, as a guest, and both items of Ann's second order.
    assert (baseline.steps, baseline.hit_rate) == (6, 0.5)


def test_after_a_checkout_the_usual_order_is_still_there_but_nothing_is_due():
    predictor = shop_with()
    predictor.learn("ann", ["bananas"], time=LATER)
    assert "bananas" in scores(predictor, "ann", "basket")
    assert not scores(predictor, "ann", "due")


def test_the_hour_tells_one_kind_of_visit_from_another():
    predictor = Predictor()
    for day in range(30):
        predictor.learn("ann", ["coffee"], time=START + timedelta(day, hours=7))
        predictor.learn("ann", ["wine"], time=START + timedelta(day, hours=19))
    for hour, expected in ((7, "coffee"), (19, "wine")):
        time = START + timedelta(33, hours=hour)
        assert predictor.recommend("ann", placement="basket", time=time)[0].item == expected
