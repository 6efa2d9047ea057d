import csv
import tomllib

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.research.studies.tuning import empirical_bayes
from tests.support.commands import write_events
from tests.support.events import close, random_events, shop_for


@pytest.mark.parametrize("k", [2, 20])
def test_empirical_bayes_finds_the_k_that_made_the_data(k):
    draw, rates = np.random.default_rng(k), np.linspace(0.1, 0.5, 12)
    own = draw.beta(k * rates, k * (1 - rates), (400, 12))
    histories = [
        [tuple(map(str, np.flatnonzero(draw.random(12) < p))) for _ in range(25)] for p in own
    ]
    assert empirical_bayes(histories) == pytest.approx(k, rel=0.2)
    assert empirical_bayes([[("a", "b")], [("a",)]]) is None


def test_tune_scores_later_baskets_and_prints_a_config(nextevent, tmp_path):
    events = random_events(1, 1500)
    file = write_events(tmp_path / "events.jsonl", events)
    found = nextevent.json("tune", file, "--folds", 1, "--directed")
    for trial in found["trials"][::4]:
        closed = Predictor(k=trial["k"], directed=True).process(events).accuracy
        later = [basket.accuracy["main"].avg_correct for basket in closed[len(closed) // 2 :]]
        assert trial["avg_correct"] == pytest.approx(np.mean(later))
    best = max(found["trials"], key=lambda trial: trial["avg_correct"])["k"]
    config = nextevent("tune", file, "--folds", 1, "--directed").out
    assert tomllib.loads(config) == {"model": "adjusted-confidence", "k": best, "directed": True}


def test_rules_show_direction_counts_and_lift(nextevent, tmp_path):
    baskets = [["rice", "egg"], ["rice", "egg"], ["rice"], ["tea"]]
    events = [e for n, basket in enumerate(baskets) for e in shop_for(basket, f"b{n}")]
    file = write_events(tmp_path / "e.jsonl", [*events, close("b", "bob", items=["egg", "tea"])])
    own = nextevent.json("rules", file, "--subject", "ann", "--k", 1)["rules"]
    assert [list(rule.values()) for rule in own] == [
        ["egg", "rice", 2, 2, 1, 2 / 3, pytest.approx(4 / 3)],
        ["rice", "egg", 2, 3, 2 / 3, 2 / 4, pytest.approx(4 / 3)],
    ]
    nextevent.json("replay", file, "--state", tmp_path / "state")
    command = "rules", "--state", tmp_path / "state"
    (rule,) = nextevent.json(*command, "--if", "egg", "--limit", 1, "--plot", tmp_path / "p.svg")[
        "rules"
    ]
    assert (rule["then"], rule["support"]) == ("rice", 3)
    assert "K = 50" in (tmp_path / "p.svg").read_text()
    assert "no subject 'cy'" in nextevent.refusal(*command, "--subject", "cy")


def test_exported_items_survive_and_formulas_stay_text(nextevent, tmp_path):
    file = write_events(tmp_path / "e.jsonl", [close(items=['5%, "ripe"', "=1+1"])])
    assert nextevent("rules", file, "--out", tmp_path / "rules.csv").status == 0
    rows = list(csv.reader((tmp_path / "rules.csv").read_text().splitlines()))
    assert rows[1][:2] == ['5%, "ripe"', "'=1+1"]


def test_rules_finds_an_item_in_any_case_and_says_when_it_finds_none(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", shop_for(["SALSA", "CHIPS"]))
    (rule,) = nextevent.json("rules", file, "--if", "salsa")["rules"]
    assert (rule["if"], rule["then"]) == ("SALSA", "CHIPS")
    result = nextevent("rules", file, "--if", "sals")
    assert (result.status, result.out) == (0, "")
    assert "whole id or name" in result.err


def test_listing_rules_changes_no_file_of_the_state(nextevent, tmp_path):
    with Predictor(state=tmp_path) as predictor:
        predictor.learn("ann", ["salsa", "chips"])
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    (rule,) = nextevent.json("rules", "--state", tmp_path, "--directed")["rules"]
    assert (rule["if"], rule["then"], rule["together"]) == ("salsa", "chips", 1)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before
