import json

import msgspec
import pytest

from nextevent import Predictor
from nextevent.baskets.records import Recommendation
from nextevent.core.records import Recommendations
from tests.support.commands import write_events
from tests.support.events import ITEMS, random_events

HISTORY = ["salsa chips", "salsa chips beer", "milk", "milk bread", "milk bread", "lime beer"]


def ranked(history, basket, **settings):
    with Predictor(prior="none", **settings) as predictor:
        for past in history:
            predictor.learn("ann", past.split())
        return predictor.recommend("ann", basket.split())


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (0, [("beer", 1), ("chips", 1), ("milk", 1 / 2), ("bread", 1 / 3)]),
        (1, [("chips", 2 / 3), ("beer", 1 / 2), ("milk", 3 / 7), ("bread", 2 / 7)]),
        (10, [("milk", 3 / 16), ("chips", 1 / 6), ("beer", 1 / 8), ("bread", 1 / 8)]),
    ],
)
def test_the_worked_example(k, expected):
    assert [(e.item, e.score) for e in ranked(HISTORY, "salsa lime", k=k)] == expected


def test_larger_k_prefers_the_better_supported_rule():
    def rule_for_beer(k):
        return next(e.because for e in ranked(HISTORY, "salsa lime", k=k) if e.item == "beer")

    assert (rule_for_beer(0).if_, rule_for_beer(10).if_) == (("lime",), ())


def test_equal_fractions_tie_even_when_k_is_no_binary_fraction():
    # 11 / 12.1 and 1 / 1.1 are both 10/11, but differ when each is worked out in floats.
    assert 11 / (12 + 0.1) != 1 / (1 + 0.1)
    history = ["a z"] * 11 + ["a", "c b", "x", "x"]
    first, second = ranked(history, "a c", k=0.1)[:2]
    assert (first.item, second.item, first.score, second.score) == ("z", "b", 10 / 11, 10 / 11)


def test_the_kernels_text_is_what_the_record_types_would_give(nextevent, tmp_path):
    events = random_events(5, 600, subjects=['a "b" \\ é', "c"], items=[*ITEMS, "x" * 256])
    nextevent.json("replay", write_events(tmp_path / "e.jsonl", events), "--out", tmp_path)
    lines = (tmp_path / "recommendations.jsonl").read_bytes().splitlines()
    assert sum(len(json.loads(line)["items"]) for line in lines) > 300
    for line in lines:
        assert (
            msgspec.json.encode(msgspec.json.decode(line, type=Recommendations[Recommendation]))
            == line
        )
