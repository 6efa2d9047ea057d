"""Item sums equal brute force over the stored histories, whatever has happened to them."""

import random

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.baskets.statistics import ITEM_SUMS
from nextevent.core.population.item_sums import LEADERS
from nextevent.state import codec
from nextevent.state.subjects import heads
from tests.support.commands import eventually
from tests.support.events import DAY, HOUR, START, batch, close, event, random_events, shop_for
from tests.support.oracle_sums import item_sums
from tests.support.server import Client
from tests.support.stored import shards_of_changelog

SUBJECTS = [f"s{number}" for number in range(8)]
ITEMS = [f"i{number}" for number in range(45)]


def shards_of(predictor):
    return [(predictor._runtime.shard, predictor._runtime.store)]


def counted(shards):
    """By the sum's name and the item, as at the latest hour of any shard."""
    views = [shard.population.counts.view.item_sums for shard, _ in shards]
    latest = max(view.latest_hour for view in views)
    found = {}
    for (shard, _), view in zip(shards, views, strict=True):
        for column, each in enumerate(ITEM_SUMS):
            days = each.half_life_days or np.inf
            scale = view.arrays.scales[column] * 0.5 ** ((latest - view.latest_hour) / 24 / days)
            names = [None, *shard.population.vocabulary.names]
            values = [view.arrays.baskets[column], *view.arrays.of[:, column]]
            for item, value in zip(names, values, strict=False):
                found[each.name, item] = found.get((each.name, item), 0) + value * scale
    return latest, found


def assert_as_brute_force(shards):
    histories = [
        list(shard.cache.for_reading(head.subject).history)
        for shard, store in shards
        for head in heads(store.scan(codec.SUBJECTS))
    ]
    latest, found = counted(shards)
    # An empty basket that adds to no item fixes the hour at which the trends are read.
    baskets = [[each.items for each in history] for history in histories] + [[()]]
    expected = item_sums(baskets, [[b.hour for b in own] for own in histories] + [[latest]])
    for (name, item), value in found.items():
        has_the_empty_one = item is None and expected[name][None] > 0
        assert value == pytest.approx(expected[name][item] - has_the_empty_one, abs=1e-4)
    assert sum(expected["prompt repeats"].values()) and len(expected["month trend"]) > 2


def mixed_events(seed):
    """Every kind of event, over more than a year, so that the landmark moves."""
    events = random_events(seed, 1500, SUBJECTS, ITEMS[:12], erasures=0.003, days=500)
    # With no time an event would be of today, and results would depend on the hour.
    events = [{"time": START + n // 3 * DAY} | each for n, each in enumerate(events)]
    for place in (500, 1000):
        giver, taker = random.Random(seed + place).sample(SUBJECTS, 2)
        events.insert(place, event("subjects-merged", giver, into=taker))
    return events


@pytest.mark.parametrize("seed", range(3))
def test_they_survive_every_kind_of_event_restarts_and_folds(tmp_path, seed):
    events = mixed_events(seed)
    chosen = {"model": "blend", "max_history": 12}
    whole = Predictor(**chosen)
    whole.process(events)
    assert_as_brute_force(shards_of(whole))
    for start in range(0, len(events), 400):
        with Predictor(state=tmp_path, **chosen) as predictor:
            predictor._runtime.shard.journal.budget = 8000
            for piece in range(start, start + 400, 50):
                predictor.process(events[piece : piece + 50])
    with Predictor(state=tmp_path, **chosen) as predictor:
        restarted, expected = counted(shards_of(predictor))[1], counted(shards_of(whole))[1]
        assert {k: v for k, v in restarted.items() if v} == {k: v for k, v in expected.items() if v}


def test_they_are_recounted_when_the_blend_is_added_later(tmp_path):
    with Predictor(state=tmp_path) as predictor:
        predictor.process(mixed_events(3))
    with Predictor(state=tmp_path, shadow=["blend"]) as predictor:
        assert_as_brute_force(shards_of(predictor))


def orders(count, seed=0):
    draw = random.Random(seed)
    subjects = [f"s{number}" for number in range(40)]
    return [
        close(f"b{n}", draw.choice(subjects), items=draw.sample(ITEMS, 4), time=START + n * HOUR)
        for n in range(count)
    ]


def test_the_leaders_are_the_largest_even_after_an_erasure():
    predictor = Predictor(model="blend")
    shard = predictor._runtime.shard
    for events in (orders(300), [event("subject-erased", SUBJECTS[0])]):
        predictor.process(events)
        arrays = shard.population.counts.view.item_sums.arrays
        names = shard.population.vocabulary.names
        for column in (0, 1):
            by_size = sorted(range(len(names)), key=lambda n: (-arrays.of[n, column], names[n]))
            assert arrays.leaders[column]["item"].tolist() == by_size[:LEADERS]


def test_an_erased_subjects_own_items_leave_no_trace():
    predictor = Predictor(model="blend")
    secret = [
        close(f"x{n}", "eve", items=["rare", "i1"], time=START + (n + 40) * HOUR) for n in range(5)
    ]
    predictor.process([*orders(40), *secret])
    assert counted(shards_of(predictor))[1]["day trend", "rare"] > 1
    predictor.erase("eve")
    assert not any(v for (_, item), v in counted(shards_of(predictor))[1].items() if item == "rare")


@pytest.mark.parametrize("place", [0, 60])
@pytest.mark.parametrize("wild", [START + 30 * DAY, 250_000_000_000_000, -(10**13)])
def test_one_subjects_wild_times_do_not_throw_the_trends(place, wild):
    wrong = [close(f"w{n}", "till 9", items=["odd"], time=wild, backfill=True) for n in range(3)]
    calm, thrown = Predictor(model="blend"), Predictor(model="blend")
    events = orders(200)
    calm.process(events)
    thrown.process([*events[:place], *wrong, *events[place:]])
    (hour, expected), (their_hour, found) = (counted(shards_of(each)) for each in (calm, thrown))
    assert their_hour == hour and found["day trend", "odd"] < 0.2
    for item in ITEMS:
        assert found["day trend", item] == pytest.approx(expected["day trend", item], abs=0.05)


@pytest.mark.parametrize("years", [3, 100])
def test_trends_go_on_after_a_run_of_subjects_who_are_dated_years_ahead(years):
    predictor = Predictor(model="blend", top=3)
    draw = random.Random(0)
    for number in range(900):
        if number == 300:
            for wrong in range(12):
                predictor.learn(f"w{wrong}", ["odd"], time=START + years * 365 * DAY)
        items = [f"offer {number // 150}", *draw.sample(ITEMS, 2)]
        predictor.learn(f"s{number}", items, time=START + number * HOUR)
    trends = counted(shards_of(predictor))[1]
    # Every basket of the last six days had it, and a day's trend halves daily.
    assert trends["day trend", "offer 5"] > 0.95 * trends["day trend", None] > 0


def test_with_no_times_a_new_favourite_still_shows_as_a_trend():
    predictor = Predictor(model="blend", top=3)
    draw = random.Random(0)
    for number in range(600):
        items = [f"offer {number // 100}", *draw.sample(ITEMS, 2)]
        predictor._runtime.process(batch(shop_for(items, "b", f"s{number}"), is_live=False))
    best = predictor.recommend("stranger")[0]
    assert (best.item, best.because.kind) == ("offer 5", "trend")


def test_workers_count_them_exactly_and_publish_them(cluster):
    workers = cluster.start_ready("ab", "--model", "blend", "--max-history", "12")
    draw = random.Random(1)
    late = [
        close(
            "late", f"new {n}", items=["offer", draw.choice(ITEMS)], time=START + (1000 + n) * HOUR
        )
        for n in range(80)
    ]
    events = [*orders(200), event("subject-erased", "s1"), event("basket-retracted", "s2"), *late]
    cluster.send(events)
    cluster.await_idle(len(events))
    for worker in workers:
        best = eventually(lambda worker=worker: Client(worker.port).recommend()["items"])[0]
        trend = best["because"]["trend"]
        assert best["item"] == "offer" and trend["together"] > 0.95 * trend["support"]
    cluster.stop_together(workers)
    with shards_of_changelog(cluster.latest("changelog"), cluster.partitions) as shards:
        assert_as_brute_force(shards)
