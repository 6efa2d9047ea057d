"""`nextevent lists` gives what the library answers, one request at a time."""

import csv
import gzip
import json

import duckdb
import pytest

from nextevent import Predictor
from nextevent.baskets.statistics import PAIRS
from nextevent.runtime.recount import Recounter
from tests.support.commands import read_records, write_events
from tests.support.events import DAY, close

TIME = "1970-02-10T09:00:00Z"
SUBJECTS = [f"u{number}" for number in range(24)]
HABITS = [["chips", "salsa"], ["tea", "=scone"], ["gin", "tonic"], ["pasta", "pesto"]]
EVENTS = [
    close(str(day), subject, items=["milk", *HABITS[number % 4]], time=day * DAY)
    for day in (1, 10, 19, 28)
    for number, subject in enumerate(SUBJECTS)
]
LISTINGS = [
    {"item": "milk", "name": 'Milk, "whole"\n1 l'},
    {"item": "gin", "category": "alcohol"},
    {"item": "salsa", "store": "north", "available": False},
    {"item": "unsold"},
]
ITEMS = sorted({"milk", "unsold", *(item for habit in HABITS for item in habit)})


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "state"


@pytest.fixture(scope="module")
def running(state):
    """It holds the folder throughout, and `due` has learned weights of its own."""
    settings = {"holdout": 0.3, "block": ["category:alcohol"], "score_placement": ["due"]}
    with Predictor(state=state, **settings) as predictor:
        predictor.update_catalogue(LISTINGS)
        predictor.process(EVENTS)
        yield predictor


@pytest.fixture
def write(running, state, nextevent, tmp_path):
    def write(placement, name, *flags):
        out = tmp_path / name
        same = "--holdout", 0.3, "--block", "category:alcohol", "--time", TIME
        result = nextevent(
            "lists", "--placement", placement, "--out", out, "--state", state, *same, *flags
        )
        assert (result.status, result.err) == (0, "")
        return out

    return write


def rows_of(owner, answer):
    return [
        (owner, n, e.item, e.name, e.score, e.because.text, answer.id, e.quantity, e.campaign)
        for n, e in enumerate(answer, 1)
    ]


@pytest.mark.parametrize("placement", ["next", "basket", "due", "discover"])
def test_every_subject_gets_the_librarys_answer_and_the_holdout_none(running, write, placement):
    lines = read_records(write(placement, "lists.jsonl"))
    assert sorted(line["subject"] for line in lines) == sorted(SUBJECTS)
    for line in lines:
        answer = running.recommend(line["subject"], placement=placement, time=TIME)
        assert line["id"] == answer.id
        assert [(e["item"], e["score"]) for e in line["items"]] == [
            (e.item, e.score) for e in answer
        ]
        assert bool(line["items"]) != line.get("holdout", False)
        assert "gin" not in [each["item"] for each in line["items"]]
    assert {line["arm"] for line in lines} == {"main", "holdout"}


def test_tables_hold_the_same_rows_and_csv_is_inert(running, write):
    expected = {
        row
        for subject in SUBJECTS
        for row in rows_of(subject, running.recommend(subject, placement="due", time=TIME))
    }
    table = duckdb.read_parquet(str(write("due", "lists.parquet")))
    assert sorted(table.fetchall()) == sorted(expected)

    with gzip.open(write("due", "lists.csv.gz"), "rt", newline="") as file:
        header, *rows = csv.reader(file)
    assert (
        header
        == table.columns
        == [*("subject", "rank", "item", "name", "score", "text", "list", "quantity", "campaign")]
    )
    assert "'=scone" in {item for _, _, item, *_ in rows}
    assert sorted(rows) == sorted(
        ["" if cell is None else str(cell).replace("=", "'=") for cell in row] for row in expected
    )


def test_together_is_for_every_item_and_follows_the_store(write):
    def partners(name, *flags):
        lines = read_records(write("together", name, *flags))
        return {line["for"]: [each["item"] for each in line["items"]] for line in lines}

    anywhere = partners("anywhere.jsonl")
    assert list(anywhere) == ITEMS
    assert anywhere["chips"] == ["salsa"]
    assert anywhere["tonic"] == anywhere["unsold"] == []
    assert partners("north.jsonl", "--store", "north") == anywhere | {"chips": []}


def test_substitutes_are_for_every_item(nextevent, tmp_path):
    baskets = [["chips", "salsa"], ["chips", "guacamole"], ["tea"], ["milk"], ["eggs"]] * 40
    with Predictor(state=tmp_path / "state") as predictor:
        predictor.process([close(subject=f"u{n}", items=each) for n, each in enumerate(baskets)])
    out = tmp_path / "lists.csv"
    nextevent("lists", "--placement", "substitutes", "--state", tmp_path / "state", "--out", out)
    rows = csv.DictReader(out.read_text().splitlines())
    pairs = [(row["for"], row["item"]) for row in rows]
    assert pairs == [("guacamole", "salsa"), ("salsa", "guacamole")]


def test_due_counts_no_pairs_whatever_the_model(write, monkeypatch):
    wanted = set()
    monkeypatch.setattr(Recounter, "want", lambda _, statistics: wanted.add(statistics))
    assert any(line["items"] for line in read_records(write("due", "a.jsonl", "--directed")))
    assert any(wanted) and not any(mask & pairs.bit for mask in wanted for pairs in PAIRS)


def test_an_unknown_store_is_told(running, state, nextevent, tmp_path):
    flags = "--state", state, "--out", tmp_path / "lists.csv", "--store", "nowhere"
    result = nextevent("lists", "--placement", "due", *flags)
    assert result.status == 0
    assert "--store" in result.err


def test_a_state_with_no_subjects_gives_an_empty_table(nextevent, tmp_path):
    Predictor(state=tmp_path / "state").close()
    out = tmp_path / "lists.parquet"
    nextevent("lists", "--placement", "due", "--state", tmp_path / "state", "--out", out)
    assert duckdb.read_parquet(str(out)).shape == (0, 9)


def test_wrong_input_is_refused_and_leaves_no_file(nextevent, tmp_path):
    state = tmp_path / "state"
    Predictor(state=state, profile="clinical").close()
    (tmp_path / "old.csv").write_text("mine")

    def refusal(placement, name, *flags):
        places = "--state", state, "--out", tmp_path / name
        return nextevent.refusal("lists", "--placement", placement, *places, *flags)

    assert "no placement 'dew'" in refusal("dew", "new.csv")
    assert ".parquet" in refusal("due", "new.xlsx")
    assert "names no format" in refusal("due", "new.parquet.gz")
    assert "--time" in refusal("due", "new.csv", "--time", "Friday")
    assert "already exists" in refusal("due", "old.csv")
    assert "Check the folder" in refusal("due", "missing/new.csv")
    assert "for shops" in refusal("next", "new.csv")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["old.csv", "state"]
    assert (tmp_path / "old.csv").read_text() == "mine"


def test_a_running_pipeline_gives_the_lists_of_a_replay(cluster, nextevent, tmp_path):
    cluster.start_ready("a")
    cluster.send(EVENTS)
    for change in ({"category": "alcohol"}, {"price": 20}):
        cluster.send([json.dumps({"item": "gin"} | change)], "catalogue", key="gin")
    catalogue = tmp_path / "items.csv"
    catalogue.write_text("item,category\ngin,alcohol\n")
    nextevent.json(
        "replay", write_events(tmp_path / "events.jsonl", EVENTS), "--state", tmp_path / "state"
    )
    cluster.await_handled(len(EVENTS))

    def lines(name, *flags):
        same = "--placement", "due", "--time", TIME, "--block", "category:alcohol"
        assert nextevent("lists", *same, "--out", tmp_path / name, *flags).status == 0
        # Not the scores: each partition has its own clock for the trends.
        with (tmp_path / name).open(newline="") as file:
            return sorted(
                (row["subject"], row["item"], row["text"]) for row in csv.DictReader(file)
            )

    replayed = lines("replayed.csv", "--state", tmp_path / "state", "--catalogue", catalogue)
    assert lines("pipeline.csv", *cluster.flags) == replayed
    # Three items for each subject, less gin for a quarter of them.
    assert len(replayed) == 24 * 3 - 6
