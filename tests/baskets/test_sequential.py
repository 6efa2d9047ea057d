import math
import random

import pytest
from hypothesis import given, settings

from nextevent import InputError, Predictor
from tests.support.commands import eventually
from tests.support.events import DAY, ITEMS, event, event_mixes, shop_for
from tests.support.oracle import Oracle
from tests.support.oracle_sequential import score, whole_counts
from tests.support.server import Client

GOODS = [f"i{number}" for number in range(16)]


def model_of(predictor):
    return predictor.summary().model


def test_a_worked_example():
    predictor = Predictor()
    predictor.learn("ann", ["salsa", "chips"])
    trend = (1 / 2 + 1 / 21) / 11
    prior = 0.55 * (1 + 20 * trend) / 22 + 0.45 * (0.25 + 0.15 - 0.2) / 21
    together = 1.4 / (1.5 * 2.533) + 1 / 2 - 0.2
    (entry,) = predictor.recommend("ann", ["salsa"])
    assert (entry.item, entry.score) == ("chips", pytest.approx((together + 30 * prior) / 31))


@pytest.mark.parametrize("chosen", [{}, {"k": 2, "half_life": 3}], ids=str)
def test_scores_match_brute_force_through_retractions_erasures_and_restarts(chosen, tmp_path):
    draw, predictor = random.Random(1), Predictor(state=tmp_path, top=20, **chosen)
    standing, subjects, checked = [], ["a", "b", "c", "d"], 0
    hours = {}
    for day in range(60):
        who, items = draw.choice(subjects), draw.sample(GOODS, draw.randint(1, 9))
        own = [past for owner, past, _ in standing if owner == who]
        ages = {then: (max(hours.values()) - hour) / 24 for then, hour in hours.items()}
        everyone = [(past, ages.get(then, math.inf)) for _, past, then in standing]
        known = {item for _, past, _ in standing for item in past}
        lists = [(0, predictor.recommend(who))]
        outputs = predictor.process(shop_for(items, str(day), who, time=day * DAY))
        for step, entries in lists + [(each.step, each.items) for each in outputs.recommendations]:
            cart = items[:step]
            expected = {b: score(own, everyone, cart, b, **chosen) for b in known - set(cart)}
            assert {each.item: each.score for each in entries} == pytest.approx(expected, abs=1e-7)
            checked += len(entries)
        standing.append((who, items, day))
        # The stream's clock says when a basket counts in the trends, and has tests of its own.
        *_, closed = predictor._runtime.shard.cache.for_reading(who).history
        hours |= {} if closed.hour is None else {day: closed.hour}
        if day % 7 == 3:
            owner, _, then = standing.pop(draw.randrange(len(standing)))
            predictor.process([event("basket-retracted", owner, str(then))])
        if day % 25 == 20:
            erased, subjects[0] = subjects[0], f"new {day}"
            predictor.process([event("subject-erased", erased)])
            standing = [each for each in standing if each[0] != erased]
            predictor.close()
            predictor = Predictor(state=tmp_path)
    predictor.close()
    assert checked > 2000 and len(hours) > 40


@settings(max_examples=40)
@given(event_mixes)
def test_explanations_match_brute_force_after_any_mix_of_events(events):
    predictor, oracle = Predictor(top=20), Oracle(prior="none").run(events)
    predictor.process(events)
    for subject in ("ann", "bob", "stranger"):
        history = oracle.people[subject].history
        sides = {"personal": [items for _, items in history], "population": oracle.everyone()}
        for cart in ([], *([item] for item in ITEMS), list(ITEMS[:3])):
            for entry in predictor.recommend(subject, cart):
                why = entry.because
                counts = whole_counts(sides[why.source], why.if_, entry.item, why.within)
                assert (why.together, why.support) == counts and why.together


def test_a_list_does_not_depend_on_how_the_adds_were_batched_among_many_items():
    draw, goods = random.Random(2), [f"i{number}" for number in range(300)]
    orders = [draw.sample(goods, draw.randint(1, 30)) for _ in range(40)]
    events = [e for n, items in enumerate(orders) for e in shop_for(items, "b", f"s{n}")]
    one_by_one = Predictor(top=60)
    lists = [record for e in events for record in one_by_one.process([e]).recommendations]
    assert lists == Predictor(top=60).process(events).recommendations


def test_each_part_of_a_score_can_be_its_reason():
    predictor = Predictor(top=1)
    for number in range(12):
        predictor.learn(f"other {number}", ["pasta", "sauce"])
        predictor.learn("ann", ["gin", "tonic", *(f"once {number} {n}" for n in range(8))])
        for other in range(3):
            predictor.learn(f"other {number}", [f"rare {number} {other}"])
        if number > 4:
            predictor.learn("bob", ["milk"])

    def reason(subject, *cart):
        (entry,) = predictor.recommend(subject, cart)
        return entry.item, entry.because.in_words()

    assert reason("ann", "gin") == ("tonic", "in 12 of your 12 orders with gin")
    near = "in 12 of all 12 orders with pasta, within 2 places of it"
    assert reason("new", "pasta") == ("sauce", near)
    assert reason("bob", "new item") == ("milk", "in 7 of your 7 orders")
    assert reason("new") == ("milk", "in 7 of all 67 orders")


@pytest.mark.parametrize(
    "setting",
    [
        {"prior": "collaborative"},
        {"prior": "none"},
        {"directed": True},
        {"max_left": 2},
        {"frequent": 2},
        {"negate": ["tea"]},
        {"veto": ["tea"]},
        {"category_left": ["dairy=1"]},
        {"theta": 3},
        {"losses": True},
        {"profile": "clinical"},
        {"profile": "clinical", "visits": True},
    ],
    ids=str,
)
def test_what_only_the_papers_model_can_do_chooses_it(setting):
    assert model_of(Predictor(**setting)).startswith("adjusted-confidence")


def test_it_is_the_default_and_refuses_what_it_would_ignore():
    assert model_of(Predictor()) == model_of(Predictor(k=30, directed=False)) == "sequential"
    assert model_of(Predictor(k=5, half_life=9)) == "sequential k=5 half_life=9"
    assert Predictor(k="auto").summary().serving == "k=20"
    with pytest.raises(InputError, match="--directed has no meaning for --model sequential"):
        Predictor(model="sequential", directed=True)
    with pytest.raises(InputError, match="--model sequential has no meaning with --profile"):
        Predictor(model="sequential", profile="clinical", visits=True)


def test_a_shadow_chooses_its_model_and_its_k_in_the_same_way():
    draw = random.Random(3)
    events = [e for n in range(40) for e in shop_for(draw.sample(GOODS, 5), str(n), "abc"[n % 3])]
    shadows = {"prior=none": {"prior": "none"}, "adjusted-confidence": {"theta": 2, "k": 5}}
    shadowed = Predictor(shadow=list(shadows)).process(events).accuracy
    for name, chosen in shadows.items():
        serving = Predictor(**chosen).process(events).accuracy
        assert [each.accuracy[name] for each in shadowed] == [e.accuracy["main"] for e in serving]


def test_a_state_keeps_its_model_until_told_otherwise(tmp_path):
    for given_now, expected in [
        ({}, "sequential"),
        ({"directed": True}, "adjusted-confidence directed=true"),
        ({"unset": ["directed"]}, "adjusted-confidence"),
        ({}, "adjusted-confidence"),
        ({"unset": ["model"]}, "sequential"),
    ]:
        with Predictor(state=tmp_path, **given_now) as predictor:
            predictor.learn("ann", ["tea", "jam"])
            assert model_of(predictor) == expected


def test_the_dashboard_has_whole_baskets_counted_when_it_first_shows_rules(servers):
    client = Client(servers.start().port)
    client.post([e for n in range(3) for e in shop_for(["tea", "b", "c", "jam"], str(n))])

    def rules():
        found = client.ok("GET", "/dashboard/item?id=tea")["rules_from"]
        return {rule["then"]["item"]: (rule["together"], rule["support"]) for rule in found}

    eventually(rules)
    assert rules() == dict.fromkeys(["b", "c", "jam"], (3, 3))
