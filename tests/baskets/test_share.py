"""No one subject decides what guests are shown, and the counts stay exact."""

import random

import pytest

from nextevent import Predictor
from nextevent.baskets import history, share
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from tests.support.events import START, batch, close, event
from tests.support.oracle import Oracle
from tests.support.stored import miscounted, shards_of_folder

ITEMS = [f"item {number}" for number in range(200)]
POPULARITY = [1 / rank for rank in range(1, 201)]
PUSHED = [f"pushed {number}" for number in range(5)]


def orders(subjects, baskets, first_minute=0):
    return [
        close(
            f"b{first_minute + n}", subject, items=items, time=START + (first_minute + n) * 60_000
        )
        for n, (subject, items) in enumerate(zip(subjects, baskets, strict=False))
    ]


def usual(count, seed, weights=POPULARITY):
    draw = random.Random(seed)
    return [draw.choices(ITEMS, weights, k=5) for _ in range(count)]


def guests_lists(predictor):
    return [{entry.item for entry in predictor.recommend(None, [item])} for item in ITEMS[::4]]


def shops(model):
    """A thousand shoppers with ten baskets each, and the lists that guests then get."""
    with Predictor(model=model) as predictor:
        predictor.process(orders([f"s{n % 1000}" for n in range(10_000)], usual(10_000, 0)))
        yield predictor, guests_lists(predictor)


@pytest.fixture(scope="module", params=["sequential", "adjusted-confidence", "blend"])
def shop(request):
    yield from shops(request.param)


@pytest.mark.parametrize(
    "baskets",
    [
        pytest.param([PUSHED] * 1500, id="a bot"),
        pytest.param([ITEMS[-5:]] * 1500, id="a bot with the least popular items"),
        pytest.param([PUSHED + each for each in usual(1500, 1)], id="a bot that hides"),
        pytest.param(
            [PUSHED + random.Random(n).sample(ITEMS, 80) for n in range(100)], id="a bot that pads"
        ),
        pytest.param(usual(5000, 2), id="a till"),
        pytest.param(usual(5000, 3, POPULARITY[::-1]), id="a till with other tastes"),
    ],
)
def test_one_subject_changes_few_of_the_guests_slots(shop, baskets, request):
    predictor, before = shop
    subject = request.node.name
    # They all come within the hour after the shoppers' last.
    events = orders([subject] * len(baskets), baskets)
    predictor.process(each | {"time": START + 10_000 * 60_000 + n} for n, each in enumerate(events))
    after = guests_lists(predictor)
    predictor.erase(subject)
    changed = sum(len(old - new) for old, new in zip(before, after, strict=True))
    assert changed < 0.1 * sum(map(len, before))
    assert not any(item in listed for listed in after for item in PUSHED)
    left = sum(len(old - new) for old, new in zip(before, guests_lists(predictor), strict=True))
    # An erasure takes back every count, but not what its first three baskets taught the weights.
    assert left <= (5 if predictor.summary().model == "blend" else 0)


def test_a_subjects_own_lists_still_know_all_of_its_history():
    predictor = Predictor()
    predictor.process(orders(["ann"] * 300, [["salsa", "chips"]] * 300))
    assert predictor.recommend("ann", ["salsa"])[0].because.together == 300
    assert predictor.recommend(None, ["salsa"])[0].because.together == 30


def test_counts_are_exact_through_restarts_and_retractions(tmp_path):
    draw = random.Random(4)
    events = orders(["till", "regular"] * 300, usual(600, 5, [w**1.5 for w in POPULARITY]))
    for place in range(590, 100, -15):
        earlier = draw.choice(events[:place])
        events.insert(place, event("basket-retracted", earlier["subject"], earlier["basket"]))
    for start in range(0, len(events), 130):
        with Predictor(state=tmp_path, max_history=200) as predictor:
            predictor.process(events[start : start + 130])
    counted = Oracle(max_history=200).run(events).everyone()
    assert 150 < len(counted) <= 200
    with shards_of_folder(tmp_path) as shards:
        assert miscounted(shards, counted) == []


def test_merging_many_guests_gives_one_subject_no_more_weight(tmp_path):
    baskets = [[f"own {number}", "pushed", f"other {number}"] for number in range(150)]
    with Predictor(state=tmp_path) as predictor:
        predictor.process(orders([f"guest {n // 15}" for n in range(150)], baskets))
        predictor.process(event("subjects-merged", f"guest {n}", into="bot") for n in range(10))
    with shards_of_folder(tmp_path) as shards:
        assert miscounted(shards, baskets[-100:]) == []


def test_a_bot_in_the_state_of_an_earlier_format_is_cut_down_when_it_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as unbounded, Embedded(Settings(), tmp_path) as runtime:
        for module in (share, history):
            unbounded.setattr(module, "MOST_REPEATS", 10**6)
        runtime.process(batch(orders(["bot"] * 90, [PUSHED] * 90)))
        assert miscounted([(runtime.shard, runtime.store)], [PUSHED] * 90) == []
        runtime.shard.recounter.progress.are_shares_bounded = False
        runtime.maintain()
    Predictor(state=tmp_path).close()
    with shards_of_folder(tmp_path) as shards:
        assert miscounted(shards, [PUSHED] * 30) == []
