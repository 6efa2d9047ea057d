import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextevent import Predictor
from tests.support.compare import close_to, nearest_floats, plain
from tests.support.events import ITEMS, add, event, event_mixes, random_events, shop_for
from tests.support.oracle import Oracle

MODELS = ["adjusted-confidence", "min-support", "support"]
numbers = st.fixed_dictionaries(
    {
        "k": st.sampled_from([0, 0.1, 1, 2.5, 10]),
        "theta": st.integers(1, 4),
        "prior": st.sampled_from(["none", "collaborative"]),
        "top": st.integers(1, 6),
    }
)
tight_limits = st.fixed_dictionaries(
    {},
    optional={
        "max_basket_items": st.integers(3, 5),
        "max_population_basket": st.integers(1, 4),
        "max_open_baskets": st.integers(1, 3),
        "max_history": st.integers(1, 5),
        "max_event_ids": st.integers(1, 4),
    },
)


def check(events, cuts, state=None, listings=(), **chosen):
    """Process the events in pieces, restarting between them if there is a state folder."""
    chosen = {"prior": "none"} | chosen
    oracle = Oracle(listings, **chosen).run(events)
    lists, baskets, predictor = [], [], Predictor(state=state, **chosen)
    predictor.update_catalogue(listings)
    for start, end in pairwise([0, *sorted(cuts), None]):
        if state:
            predictor.close()
            predictor = Predictor(state=state, **chosen)
        outputs = predictor.process(events[start:end])
        lists += outputs.recommendations
        baskets += outputs.accuracy
    summary = predictor.summary()
    predictor.close()
    assert plain(lists) == nearest_floats(oracle.lists)
    assert plain(baskets, "revenue") == close_to(oracle.baskets)
    accuracy = plain(summary.accuracy["main"], "revenue", "versus_baseline")
    # So few subjects give no interval.
    assert accuracy == pytest.approx(nearest_floats(oracle.accuracy()))
    assert (summary.rejected, summary.ignored) == (oracle.rejected, oracle.ignored)
    assert (summary.events, summary.subjects) == (len(events) - oracle.rejected, len(oracle.people))
    assert len({record.id for record in lists}) > 0.9 * len(lists) or not lists
    return oracle


@pytest.mark.parametrize("model", MODELS)
@given(event_mixes, st.sets(st.integers(0, 160), max_size=30), numbers, tight_limits)
def test_any_mix_of_events_in_any_batches_matches_brute_force(model, events, cuts, numbers, limits):
    check(events, cuts, model=model, **numbers, **limits)


@settings(max_examples=25)
@given(event_mixes, st.sets(st.integers(0, 160), max_size=4), tight_limits)
def test_restarts_change_nothing(tmp_path_factory, events, cuts, limits):
    check(events, cuts, tmp_path_factory.mktemp("state"), k=1, prior="collaborative", **limits)


def test_an_erasure_does_not_revive_an_id_that_is_past_the_limit():
    before, after = ([add("a", basket, id=name) for name in "123"] for basket in "xy")
    oracle = check([*before, event("subject-erased", "ann"), *after], [], max_event_ids=2)
    assert oracle.ignored == {"repeated-id": 2}


def test_the_lead_over_the_baseline_is_taken_basket_by_basket():
    draw = random.Random(3)
    events = [e for n in range(60) for e in shop_for(draw.sample(ITEMS, 3), f"b{n}")]
    own = Oracle(prior="none", k=1).run(events).correct_shares()
    baseline = Oracle(prior="none", model="support").run(events).correct_shares()
    leads = [a - b for a, b in zip(own, baseline, strict=True)]
    assert any(leads)
    predictor = Predictor(prior="none", k=1)
    predictor.process(events)
    assert plain(predictor.summary().accuracy["main"].versus_baseline) == close_to(
        {"baskets": len(leads), "avg_correct": sum(leads) / len(leads)}
    )


def test_long_histories_span_segments_and_chunks_across_restarts(tmp_path):
    events = random_events(7, 2500, subjects=["ann"], erasures=0.0004)
    limits = {"max_history": 90, "max_event_ids": 70}
    oracle = check(events, range(0, 2500, 170), tmp_path, k=1, **limits)
    assert len(oracle.people["ann"].history) > 80


@pytest.mark.parametrize("model", MODELS)
def test_long_runs_of_adds_match_brute_force(model):
    draw, items = random.Random(3), [f"item {n}" for n in range(25)]
    baskets = [draw.sample(items, draw.randrange(1, 14)) for _ in range(30)]
    events = [event for n, basket in enumerate(baskets) for event in shop_for(basket, f"b{n}")]
    check(events, [], model=model, k=1, top=4)


def test_the_random_mixes_reach_every_way_of_ignoring_an_event():
    oracle = Oracle(prior="none").run(random_events(1, 400))
    assert set(oracle.ignored) == {
        "erased",
        "repeated-id",
        "already-closed",
        "unknown-basket",
        "unknown-item",
    }
    assert oracle.accuracy()["hit_rate"] > 0
