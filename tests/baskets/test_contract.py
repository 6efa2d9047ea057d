"""What every model must do, with every prior that it takes."""

import random
from collections import Counter

import pytest

from nextevent import InputError, Predictor
from nextevent.settings.registry import MODELS, PRIORS
from tests.support.events import DAY, shop_for
from tests.support.oracle_sequential import whole_counts

ITEMS = [f"i{number}" for number in range(14)]
WINDOW = 1000


def takes(model, prior):
    try:
        Predictor(model=model, prior=prior).close()
    except InputError:
        return False
    return True


@pytest.fixture(
    params=[(m, p) for m in MODELS for p in PRIORS if takes(m, p)], ids=lambda pair: "+".join(pair)
)
def chosen(request):
    model, prior = request.param
    return {"model": model, "prior": prior, "recency_window": WINDOW, "top": 8}


def orders(seed, count):
    draw = random.Random(seed)
    return [(draw.choice("abc"), draw.sample(ITEMS, draw.randint(1, 6))) for _ in range(count)]


def events_of(some, first=0):
    numbered = enumerate(some, first)
    return [e for n, (who, items) in numbered for e in shop_for(items, str(n), who, time=n * DAY)]


def test_it_works_before_it_has_learned_anything(chosen):
    predictor = Predictor(**chosen)
    assert predictor.recommend("a") == predictor.recommend("a", ["never seen"]) == []
    outputs = predictor.process(shop_for("xy"))
    assert [record.items for record in outputs.recommendations] == [[], []]
    assert outputs.accuracy[0].accuracy["main"].hit_rate == 0


def test_ranking_changes_nothing(chosen):
    asked, left_alone = Predictor(**chosen), Predictor(**chosen)
    for event in events_of(orders(1, 25)):
        first = asked.recommend(event["subject"], ITEMS[:3], contributions=True)
        asked.recommend("stranger", ["unknown", *ITEMS[5:]], top=20, exclude=ITEMS[:2])
        assert asked.recommend(event["subject"], ITEMS[:3], contributions=True) == first
        assert asked.process([event]) == left_alone.process([event])
    assert list(asked._runtime.store.scan()) == list(left_alone._runtime.store.scan())


def test_batches_change_nothing(chosen):
    events, one_by_one = events_of(orders(2, 25)), Predictor(**chosen)
    lists = [record for e in events for record in one_by_one.process([e]).recommendations]
    assert lists == Predictor(**chosen).process(events).recommendations


def test_lists_are_in_order_and_hold_nothing_that_is_barred(chosen):
    predictor = Predictor(block=["i1"], **chosen)
    predictor.process(events_of(orders(3, 40)))
    entries = predictor.recommend("a", ["i0", "i4"], exclude=["i2"])
    scores = [entry.score for entry in entries]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] <= scores[0] <= 1
    assert len({entry.item for entry in entries} - {"i0", "i4", "i1", "i2"}) == len(entries) == 8


def test_its_explanations_are_true(chosen):
    everything, predictor, checked = orders(4, 40), Predictor(**chosen), Counter()
    for number, (who, items) in enumerate(everything):
        sides = {
            "population": [basket for _, basket in everything[:number]],
            "personal": [basket for owner, basket in everything[:number] if owner == who],
        }
        for record in predictor.process(events_of([(who, items)], number)).recommendations:
            for entry in record.items:
                rule = entry.because
                counts = whole_counts(sides[rule.source], rule.if_, entry.item, rule.within)
                assert (rule.together, rule.support) == counts
                assert set(rule.if_) <= set(items[: record.step])
                checked[rule.source] += 1
    assert checked["personal"] > 100


def test_as_a_shadow_it_scores_as_it_would_serving(chosen):
    events, name = events_of(orders(5, 30)), f"{chosen['model']} prior={chosen['prior']}"
    serving = Predictor(**chosen).process(events).accuracy
    shadowed = Predictor(shadow=[name], recency_window=WINDOW, top=8).process(events).accuracy
    assert [each.accuracy[name] for each in shadowed] == [each.accuracy["main"] for each in serving]
