"""Every prior and family of rules, alone and mixed, against brute force."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextevent import Predictor
from tests.baskets.test_against_oracle import MODELS, check
from tests.support.events import ITEMS, random_events, shop_for

LISTINGS = [
    {"item": ITEMS[0], "category": "dairy", "price": 2},
    {"item": ITEMS[1], "category": "dairy", "price": 8},
    {"item": ITEMS[2], "category": "meat", "price": 8},
    {"item": ITEMS[3], "category": "meat"},
    {"item": "never bought", "price": 5},
    {"item": "sold out", "price": 16, "available": False},
]
names = st.lists(
    st.sampled_from([*ITEMS[2:5], "category:dairy"]), min_size=1, max_size=2, unique=True
)
FAMILIES = {
    "directed": st.just(True),
    "max_left": st.integers(2, 3),
    "half_life": st.just(1),
    "negate": names,
    "veto": names,
    "block": names,
    "frequent": st.integers(1, 3),
    "category_left": st.sampled_from([["dairy=1"], ["meat=0", "dairy=2"]]),
    "min_score": st.just(0.25),
}
PRIORS = ["none", "collaborative", "revenue", "recency"]
COMMON = {"recency_window": 3, "revenue_strength": 0.5, "max_history": 14}
numbers = st.fixed_dictionaries({"k": st.sampled_from([0, 1, 2.5]), "top": st.integers(1, 5)})


def shopping(seed):
    """Fuller baskets than the random mixes have, so that longer left sides occur."""
    draw = random.Random(seed)
    baskets = [draw.sample(ITEMS, draw.randrange(1, 7)) for _ in range(12)]
    subjects = draw.choices(["ann", "ann", "ann", "bob"], k=12)
    events = [e for n, b in enumerate(baskets) for e in shop_for(b, f"p{n}", subjects[n])]
    return events + random_events(seed, 25)


cuts = st.sets(st.integers(0, 80), max_size=6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior", PRIORS)
@settings(max_examples=5)
@given(st.integers(0, 2**32), cuts, numbers, st.data())
def test_each_family_with_each_prior(family, prior, seed, cuts, numbers, data):
    chosen = {"max_left": 2} if family == "category_left" else {}
    chosen |= {family: data.draw(FAMILIES[family]), "prior": prior}
    check(shopping(seed), cuts, listings=LISTINGS, **COMMON, **numbers, **chosen)


@settings(max_examples=80)
@given(
    st.integers(0, 2**32),
    cuts,
    numbers,
    st.sampled_from(PRIORS),
    st.sampled_from([*MODELS, MODELS[0]]),
    st.fixed_dictionaries({}, optional=FAMILIES),
)
def test_any_mix_of_families(seed, cuts, numbers, prior, model, chosen):
    chosen |= {"prior": prior, "model": model}
    check(shopping(seed), cuts, listings=LISTINGS, **COMMON, **numbers, **chosen)


def test_only_the_fifty_largest_counts_of_a_row_are_a_prior():
    draw, items = random.Random(1), [f"item {n}" for n in range(90)]
    baskets = [["hub", *draw.sample(items, 25)] for _ in range(12)]
    events = [
        shop_for(basket, "b", f"s{n}")[-1] | {"items": basket} for n, basket in enumerate(baskets)
    ]
    erasures = [{"type": "subject-erased", "subject": f"s{n}"} for n in (1, 2)]
    probes = [shop_for(["hub", "item 7"], name, "new") for name in "xy"]
    check([*events, *probes[0], *erasures, *probes[1]], [], prior="collaborative", top=80)


def test_a_negation_stops_applying_when_its_item_is_added():
    predictor = Predictor(prior="none", k=0, negate=["ice cream"])
    for basket in [["sprinkles", "vanilla"]] * 2 + [["sprinkles", "ice cream"]] * 3 + [["x"]]:
        predictor.learn("ann", basket)
    best = predictor.recommend("ann", ["sprinkles"])[0]
    assert (best.item, best.score) == ("vanilla", 1)
    assert (best.because.if_, best.because.unless) == (("sprinkles",), ("ice cream",))
    assert predictor.recommend("ann", ["sprinkles", "ice cream"])[0].score == 2 / 5


def test_longer_left_sides_reach_back_only_so_far():
    def left_side(partners):
        predictor = Predictor(prior="none", k=0, max_left=2, max_partners=partners)
        for basket in ("abz", "a", "b"):
            predictor.learn("ann", list(basket))
        predictor.learn("ann", ["gap"])
        return predictor.recommend("ann", ["a", "gap", "b"])[0].because.if_

    assert (left_side(2), left_side(1)) == (("a", "b"), ("a",))
