import csv
import json
import random
from itertools import combinations

import pytest

from nextevent import Predictor
from tests.support.commands import read_records, write_events
from tests.support.events import add, close, event
from tests.support.server import Client

TABLE = "id;kg;colour;class\n" + "".join(
    f"{n};{n % 10},5;{'=red' if n % 3 else 'blue'};{'yes' if n % 10 > 4 and n % 3 else 'no'}\n"
    for n in range(150)
)
STORY = [add("milk"), add("nappies"), add("wipes"), add("tea"), add("beer")]
STORY += [event("item-removed", basket="b", item="beer"), close(items=["tea"])]
FLAGGED = [(3, "parent"), (5, "other"), (4, "parent"), (1, "other")]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


@pytest.fixture
def basket_model(nextevent, tmp_path):
    draw, rows = random.Random(0), ["order,item,kind\n"]
    for number in range(400):
        items = draw.sample(["milk", "nappies", "wipes", "beer", "tea", "jam"], draw.randint(1, 4))
        kind = "parent" if {"nappies", "wipes"} <= set(items) and "beer" not in items else "other"
        rows += [f"{number},{item},{kind}\n" for item in items]
    (tmp_path / "baskets.csv").write_text("".join(rows))
    found = nextevent.json(
        "classify", tmp_path / "baskets.csv", "--label", "kind", "--save", tmp_path / "m.json"
    )
    assert (found["rows"], found["accuracy"], found["conditions"]) == (400, 1, 3)
    return tmp_path / "m.json"


@pytest.mark.parametrize("method", ["rule-sets", "max-score"])
def test_a_model_is_fitted_saved_and_applied(nextevent, table, tmp_path, method):
    fit = "classify", table, "--label", "Class", "--drop", "id", "--method", method, "--k", 0
    found = nextevent.json(*fit, "--cv", 3, "--save", tmp_path / "m.json")
    assert (found["accuracy"], found["positive"], len(found["folds"])) == (1, "yes", 3)
    assert "THEN yes" in nextevent(*fit).out
    (tmp_path / "new.csv").write_text("colour,kg\n=red,9.5\nblue,9.5\ngreen,\n")
    rows = list(
        csv.DictReader(
            nextevent(
                "classify", tmp_path / "new.csv", "--load", tmp_path / "m.json"
            ).out.splitlines()
        )
    )
    assert [(row["row"], row["prediction"]) for row in rows] == [
        ("2", "yes"),
        ("3", "no"),
        ("4", "no"),
    ]
    assert "colour = =red" in rows[0]["rule"]
    assert (
        nextevent.json("classify", table, "--load", tmp_path / "m.json", "--label", "class")[
            "accuracy"
        ]
        == 1
    )


def test_each_mistake_gets_one_clear_line(nextevent, table, tmp_path):
    def refusal(*flags):
        return nextevent.refusal("classify", table, *flags)

    assert "no column is called 'kind'" in refusal("--label", "kind")
    assert "has 10 values" in refusal("--label", "kg")
    assert "--positive cannot be 'maybe'" in refusal("--label", "class", "--positive", "maybe")
    assert "Lower --cv" in refusal("--label", "class", "--cv", 99)
    assert "overwritten" in refusal("--label", "class", "--save", table)
    nextevent.json("classify", table, "--label", "class", "--save", saved := tmp_path / "m.json")
    assert "labelled baskets" in nextevent.refusal("replay", table, "--classifier", saved)
    model = json.loads(saved.read_text())
    for content, words in [
        ("{", "no saved model"),
        (json.dumps(model | {"format": 2}), "Upgrade"),
        (json.dumps(model | {"rules": model["rules"][:1]}), "last rule"),
        (json.dumps(model | {"features": []}), "does not fit"),
        (json.dumps(model).replace('"kg"', '"lb"'), "no column 'lb'"),
    ]:
        saved.write_text(content)
        assert words in refusal("--load", saved)
    table.write_text("a,class\n1,x\n2,x\n")
    assert "only one value" in refusal("--label", "class")


def test_a_flag_is_emitted_each_time_that_a_basket_changes_class(
    nextevent, basket_model, tmp_path, servers
):
    file = write_events(tmp_path / "events.jsonl", STORY)
    nextevent.json("replay", file, "--classifier", basket_model, "--out", tmp_path / "out")
    flags = read_records(tmp_path / "out/flags.jsonl")
    assert [(flag["step"], flag["label"]) for flag in flags] == FLAGGED
    assert flags[0]["rule"] == "IF no beer AND nappies AND wipes THEN parent"
    assert (flags[0]["if"], flags[0]["unless"], flags[0]["previous"]) == (
        ["nappies", "wipes"],
        ["beer"],
        "other",
    )
    assert len({flag["id"] for flag in flags}) == 4
    assert Client(servers.start("--classifier", basket_model).port).post(STORY)["flags"] == flags
    assert (
        not Predictor(classifier=str(basket_model))
        .process([e | {"backfill": True} for e in STORY])
        .flags
    )


def test_a_flag_travels_through_kafka(nextevent, basket_model, cluster):
    cluster.start_ready("a", "--classifier", basket_model)
    cluster.send(STORY)
    cluster.await_handled(len(STORY))
    assert [(flag["step"], flag["label"]) for flag in cluster.records("flags")] == FLAGGED
    assert "step 3: IF no beer" in nextevent("tail", "flags", "--no-follow", *cluster.flags).out


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 10))]
)
def test_tic_tac_toe_gives_exactly_the_eight_lines(nextevent, data, seed):
    found = nextevent.json(
        "classify", data / "classify/tic-tac-toe.csv", "--label", "class", "--cv", 5, "--seed", seed
    )
    assert found["folds"] == [{"accuracy": 1, "rules": 8, "conditions": 24}] * 5
    squares = [
        f"{row}-{column}"
        for row in ("top", "middle", "bottom")
        for column in ("left", "middle", "right")
    ]
    # Three squares of a magic square are in a line when they add up to 15.
    worth = dict(zip(squares, (2, 7, 6, 9, 5, 1, 4, 3, 8), strict=True))
    lines = [line for line in combinations(squares, 3) if sum(map(worth.get, line)) == 15]
    expected = {f"IF {' AND '.join(f'{square} = x' for square in line)}" for line in lines}
    assert {rule.partition(" THEN")[0] for rule in found["model"][:-1]} == expected


@pytest.mark.parametrize(
    ("name", "accuracy", "rules"),
    [("mushroom.csv", 1, 4), pytest.param("adult.csv.gz", 0.86, 8, marks=pytest.mark.thorough)],
)
def test_real_tables_give_small_accurate_rule_sets(nextevent, data, name, accuracy, rules):
    found = nextevent.json("classify", data / "classify" / name, "--label", "class", "--cv", 5)
    assert found["accuracy"] >= accuracy and found["rules"] <= rules and found["conditions"] <= 30


def test_numbers_and_truth_values_are_read_however_they_are_spelled(nextevent, tmp_path):
    def written(no, yes, first="0"):
        rows = [
            f'"{n % 9 + 1},000",{(no, yes)[n % 2]},{n % 9 > 3 and n % 2 > 0}\n' for n in range(90)
        ]
        (tmp_path / "t.csv").write_text(
            "".join(["income,smokes,y\n", *rows, f"{first},{no},False\n"])
        )
        return "classify", tmp_path / "t.csv", "--label", "y"

    found = nextevent.json(*written("false", "true"), "--save", tmp_path / "m.json")
    assert found["model"][0].startswith("IF income >= 5000 AND smokes = True")
    for spelling in (("FALSE", "TRUE"), ("0", "1")):
        assert nextevent.json(*written(*spelling), "--load", tmp_path / "m.json")["accuracy"] == 1
    assert "read as text, for 'unknown'" in nextevent(*written("0", "1", "unknown")).err
