"""Erasure sticks, and retries are safe."""

import time

import pytest

from nextevent import Predictor
from tests.support.commands import write_events
from tests.support.disk import files_holding, telltale
from tests.support.events import DAY, START, add, close, event
from tests.support.stored import miscounted, shards_of_folder, subjects_in

ERASURE = event("subject-erased", id="erase")


@pytest.fixture
def after(tmp_path):
    """Each subject's basket ids after some batches of events, with a restart after each."""

    def run(*batches, **settings):
        for batch in batches:
            with Predictor(state=tmp_path / "state", **settings) as predictor:
                predictor.process(batch)
        with shards_of_folder(tmp_path / "state") as shards:
            subjects = subjects_in(shards)
        return {name: [b["basket"] for b in each["baskets"]] for name, each in subjects.items()}

    return run


def test_retrying_a_close_and_a_merge_stores_the_basket_once(after, tmp_path):
    login = [
        close("b", "guest", items=["x", "y"], id="e1"),
        event("subjects-merged", "guest", into="ann", id="e2"),
    ]
    assert after(login, login, login) == {"ann": ["b"]}
    with shards_of_folder(tmp_path / "state") as shards:
        assert miscounted(shards, [["x", "y"]]) == []


@pytest.mark.parametrize("erasure", [ERASURE, event("subject-erased", time=2 * DAY)])
def test_an_erasure_delivered_again_spares_newer_baskets(after, erasure):
    old, new = close("old", items=["x"], time=DAY), close("new", items=["y"])
    assert after([old, erasure], [new], [erasure]) == {"ann": ["new"]}


def test_a_second_erasure_erases_again(after):
    second = event("subject-erased", id="another")
    assert after([close("old", items=["x"]), ERASURE], [close("new", items=["y"]), second]) == {}


@pytest.mark.parametrize(
    "old",
    [
        close(items=["x"], id="e1"),
        close(items=["x"], time=DAY),
        add("x", time=DAY),
        close(items=["x"], backfill=True),
    ],
)
def test_an_older_event_does_not_bring_a_subject_back(after, old):
    assert after([old, ERASURE], [old]) == {}


def test_backfill_from_before_the_erasure_is_ignored_though_it_was_never_seen(after):
    erasure = event("subject-erased", time=START + 10 * DAY)
    history = [
        close(f"day {n}", items=["x"], time=START + n * DAY, backfill=True) for n in (9, 10, 11)
    ]
    assert after([erasure], history) == {"ann": ["day 11"]}


def test_a_backfill_of_a_fresh_export_leaves_the_subject_erased(after, nextevent, tmp_path):
    history = [close("1", name, items=["x"], time=DAY) for name in ("ann", "bob")]
    backfill = "--backfill", "--state", tmp_path / "state"
    nextevent.json("replay", write_events(tmp_path / "first.jsonl", history), *backfill)
    after([ERASURE])
    history.insert(0, close("0", "cy", items=["x"]))
    totals = nextevent.json("replay", write_events(tmp_path / "next.jsonl", history), *backfill)
    assert totals["ignored"]["erased"] == 1
    assert after() == {"bob": ["1"], "cy": ["0"]}


def test_a_mark_names_nobody(after, tmp_path):
    subject, event_id = telltale(1), telltale(2)
    basket = close(subject=subject, items=["x"], id=event_id)
    assert after([basket], [event("subject-erased", subject)], [basket]) == {}
    assert files_holding(subject, tmp_path) == files_holding(event_id, tmp_path) == []


def test_by_default_an_erasure_holds_for_good(after, monkeypatch):
    old = close(items=["x"], time=START)
    assert after([old, ERASURE]) == {}
    later = time.time() + 20 * 365 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert after([old]) == {}


def test_a_mark_expires(after, monkeypatch):
    old = close(items=["x"], id="e1")
    assert after([old, ERASURE], [old], keep_marks="30d") == {}
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert after([old], keep_marks="30d") == {"ann": ["b"]}
