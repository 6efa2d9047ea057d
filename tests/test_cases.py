"""Faults that users of similar tools have reported.

Those about workers are in tests/kafka: one joining, kill -9 and a broker's restart in
test_faults.py, and all converging on the same rows in test_population.py.
"""

import csv
import random
import tracemalloc

import pytest

from nextevent import Predictor
from nextevent.baskets.models.rules.context import RuleScratch
from nextevent.core.population.top_rows import WIDTH
from tests.support.commands import read_records, write_events
from tests.support.events import add, close, shop_for


def items_of(entries):
    return [entry.item for entry in entries]


def test_a_long_basket_with_left_sides_of_three_stays_small():
    items, predictor = [f"i{number:02}" for number in range(28)], Predictor(max_left=3, k=1)
    predictor.process(shop_for(items, "1"))
    tracemalloc.start()
    outputs = predictor.process(shop_for(items, "2"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (outputs.accuracy[0].accuracy["main"].avg_correct, peak < 2**23) == (1, True)


def test_padding_never_becomes_an_item(nextevent, tmp_path):
    (tmp_path / "padded.csv").write_text("a,b,c\na,,\nb,NaN,nan\nc,a, \n")
    rules = nextevent.json("rules", tmp_path / "padded.csv")["rules"]
    assert {rule["if"] for rule in rules} == {"a", "b", "c"}


def test_items_that_never_met_make_no_rule(nextevent, tmp_path):
    (tmp_path / "apart.dat").write_text("a\nb\n")
    assert nextevent.json("rules", tmp_path / "apart.dat") == {"rules": []}


def test_awkward_items_survive_export_and_a_string_is_no_list(nextevent, tmp_path):
    items = ["a,b", 'say "hi"', "100%s"]
    file = write_events(tmp_path / "e.jsonl", [close("1", items=items), close("2", items="milk")])
    nextevent("rules", file, "--out", tmp_path / "rules.csv")
    with (tmp_path / "rules.csv").open(newline="") as exported:
        assert {row["if"] for row in csv.DictReader(exported)} == set(items)
    assert nextevent.json("replay", file)["rejected_by_reason"] == {"invalid-field": 1}


def test_an_item_counts_once_in_a_basket():
    predictor = Predictor(k=0, prior="none")
    predictor.process(shop_for("aab"))
    (entry,) = predictor.recommend("ann", ["b"])
    assert (entry.item, entry.score, entry.because.together) == ("a", 1, 1)


def test_a_rule_shows_its_direction_and_both_counts():
    predictor = Predictor(k=0, prior="none")
    for basket in (["rice", "egg"], ["rice", "egg"], ["egg"], ["tea"], ["tea"]):
        predictor.learn("ann", basket)
    rules = [predictor.recommend("ann", [item])[0].because for item in ("rice", "egg")]
    assert [(r.if_, r.together, r.support) for r in rules] == [(("rice",), 2, 2), (("egg",), 2, 3)]


def test_the_work_for_an_event_does_not_grow_with_subjects_or_rules():
    draw, predictor = random.Random(0), Predictor()
    names = [str(number) for number in range(3000)]
    predictor.process(
        [close("b", str(n), items=["x", *draw.sample(names, 9)]) for n in range(2000)]
    )
    predictor.process([add("x", "b", "new")])
    scratch = predictor._runtime.engine.toolkit.scratch(RuleScratch)
    candidates = scratch.for_history(0).progress["candidates"].item()
    assert candidates <= WIDTH + 10


def test_buying_again_counts_and_delivering_again_does_not():
    predictor = Predictor(k=0, prior="none")
    predictor.process([close(None, items=["milk"], id=name) for name in ("1", "2", "2")])
    assert predictor.recommend("ann")[0].because.together == 2


def test_what_was_bought_last_week_is_still_recommended():
    predictor = Predictor()
    predictor.learn("ann", ["milk"])
    assert items_of(predictor.recommend("ann")) == ["milk"]


def test_excluding_the_top_five_brings_five_others():
    predictor = Predictor()
    predictor.learn("ann", list("abcdefghijkl"))
    assert items_of(predictor.recommend("bob", exclude=list("abcde"))) == list("fghij")


@pytest.mark.parametrize(("prior", "expected"), [("collaborative", ["milk"]), ("none", [])])
def test_a_stranger_with_a_strange_item_gets_no_error(prior, expected):
    predictor = Predictor(prior=prior)
    predictor.learn("ann", ["milk"])
    assert items_of(predictor.recommend("who", ["what"])) == expected


def test_history_out_of_time_order_gives_what_the_sorted_file_does(nextevent, tmp_path):
    draw, results = random.Random(1), []
    orders = [
        "".join(f"u{day % 3},{day},2026-01-{day:02},{item}\n" for item in draw.sample("abcde", 3))
        for day in range(1, 29)
    ]
    for each in (orders, draw.sample(orders, len(orders))):
        (tmp_path / "orders.csv").write_text("".join(["user,order,date,item\n", *each]))
        nextevent("replay", tmp_path / "orders.csv", "--out", tmp_path / "out")
        results.append(read_records(tmp_path / "out/recommendations.jsonl"))
    assert results[0] == results[1] != []


def test_the_lists_explain_the_scores_and_the_scores_the_totals():
    draw, predictor, shares = random.Random(2), Predictor(), []
    for number in range(30):
        items, first = draw.sample("abcde", 3), items_of(predictor.recommend("ann"))
        outputs = predictor.process(shop_for(items, str(number)))
        lists = [first, *(items_of(record.items) for record in outputs.recommendations)]
        shares.append(
            sum(listed[:1] == [item] for listed, item in zip(lists, items, strict=False)) / 3
        )
        assert outputs.accuracy[0].accuracy["main"].avg_correct == shares[-1]
    assert predictor.summary().accuracy["main"].avg_correct == pytest.approx(sum(shares) / 30)
