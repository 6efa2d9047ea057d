import pytest

from nextevent import Predictor, samples
from tests.support.commands import read_records, write_events
from tests.support.events import random_events, shop_for
from tests.support.intervals import interval


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_two_halves_over_one_state_equal_the_whole(nextevent, tmp_path):
    events = random_events(11, 3000, subjects=["ann", "bob", "cy"])
    whole = write_events(tmp_path / "whole.jsonl", events)
    expected = nextevent.json("replay", whole, "--out", tmp_path / "expected")
    for name, half in (("first", events[:1501]), ("second", events[1501:])):
        file = write_events(tmp_path / f"{name}.jsonl", half)
        summary = nextevent.json(
            "replay", file, "--out", tmp_path / "out", "--state", tmp_path / "s"
        )
    assert summary == expected
    assert contents(tmp_path / "out") == contents(tmp_path / "expected")


def test_a_file_loaded_twice_is_learned_once(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", shop_for("xy", None))
    command = "replay", file, "--state", tmp_path / "state", "--out", tmp_path / "out"
    first = nextevent.json(*command), contents(tmp_path / "out")
    assert (nextevent.json(*command), contents(tmp_path / "out")) == first


def test_the_records_add_up_to_the_totals(nextevent, tmp_path):
    totals = nextevent.json("replay", samples.GROCERIES, "--out", tmp_path)["accuracy"]["main"]
    records = read_records(tmp_path / "accuracy.jsonl")
    baskets = [(r["steps"], r["accuracy"]["main"]) for r in records]
    steps = sum(size for size, _ in baskets)
    limits = interval((r["subject"], r["accuracy"]["main"]["avg_correct"]) for r in records)
    assert (totals.pop("low"), totals.pop("high")) == pytest.approx(limits, abs=1e-4)
    assert totals.pop("versus_baseline")["baskets"] == len(baskets)
    assert totals == pytest.approx(
        {
            "baskets": len(baskets),
            "steps": steps,
            "avg_correct": sum(scores["avg_correct"] for _, scores in baskets) / len(baskets),
            "loss": sum(scores["loss"] for _, scores in baskets) / len(baskets),
            "hit_rate": sum(size * scores["hit_rate"] for size, scores in baskets) / steps,
            "mrr": sum(size * scores["mrr"] for size, scores in baskets) / steps,
        }
    )


@pytest.mark.parametrize(("flags", "expected"), [("--k 1", 0.0794), ("--model support", 0.0755)])
def test_real_groceries_score_as_in_independent_implementations(nextevent, data, flags, expected):
    file = data / "baskets/journey_types.csv.gz"
    summary = nextevent.json("replay", file, "--prior", "none", *flags.split())
    assert round(summary["accuracy"]["main"]["avg_correct"], 4) == expected


def test_the_summary_is_readable(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", [*shop_for("xy"), *shop_for("xy", "c"), {}])
    result = nextevent("replay", file)
    assert "6 events, 2 orders, 1 customer, 1 rejected" in result.out
    assert "0.5000" in result.out
    assert "events.jsonl:7" in result.err


@pytest.mark.parametrize(("columns", "tables"), [(80, 3), (200, 1)])
def test_no_row_of_the_accuracy_wraps(nextevent, tmp_path, monkeypatch, columns, tables):
    monkeypatch.setenv("COLUMNS", str(columns))
    file = write_events(tmp_path / "events.jsonl", [*shop_for("xy"), *shop_for("xy", "c")])
    shown = nextevent("replay", file, "--shadow", "min-support theta=3", "--losses").out
    rows = shown.splitlines()[1:]
    starts = "model ", "main ", "min-support theta=3 ", "baseline "
    assert all(row.startswith(starts) and len(row) <= columns for row in rows if row)
    assert sum(row.startswith("model ") for row in rows) == tables
    assert "lead over baseline" in shown and "lead over main" in shown and "new gamma" in shown


def test_each_mistake_gets_one_clear_line(nextevent, tmp_path):
    file = write_events(tmp_path / "rejected.jsonl", shop_for("xy"))
    assert "gone.csv: No such file" in nextevent.refusal("replay", tmp_path / "gone.csv")
    assert "--k cannot be '-1'" in nextevent.refusal("replay", file, "--k", "-1")
    assert "No such option: --kk" in nextevent.refusal("replay", file, "--kk", "1")
    assert "would be overwritten" in nextevent.refusal("replay", file, "--out", tmp_path)
    assert "--out" in nextevent.refusal("replay", file, "--out", file)
    with Predictor(state=tmp_path / "state"):
        assert "is locked" in nextevent.refusal("replay", file, "--state", tmp_path / "state")


def test_a_backfill_says_that_nothing_was_scored(nextevent, tmp_path):
    file = write_events(tmp_path / "old.jsonl", shop_for("xy"))
    result = nextevent("replay", file, "--backfill")
    assert "Nothing was scored" in result.out
    assert "AvgCorrect" not in result.out
    assert nextevent.json("replay", file, "--backfill")["accuracy"]["main"]["steps"] == 0

    state = "--state", tmp_path / "state"
    nextevent("replay", write_events(tmp_path / "new.jsonl", shop_for("xy", "c")), *state)
    assert "from the state's earlier runs" in nextevent("replay", file, "--backfill", *state).err


def test_it_ends_with_a_verdict_on_a_shadow_blend_unless_json_is_asked_for(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", [*shop_for("xy"), *shop_for("xy", "c")])
    command = "replay", file, "--shadow", "blend"
    assert nextevent(*command).err.splitlines()[-1].startswith("The blend was scored on too few")
    assert "blend" not in nextevent(*command, "--json").err
