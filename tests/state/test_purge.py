import random
from contextlib import closing

import pytest

from nextevent import Predictor
from nextevent.state import purge, tuning
from nextevent.state.purge import NOTES, Purger, purge_notes
from nextevent.state.store import MB, Store, StoreMemory
from tests.support.disk import files_holding, telltale


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def store(tmp_path, monkeypatch):
    """With files and levels a sixteenth of their real size."""
    for name in ("_FILE_BYTES", "_TOP_LEVEL_BYTES", "_COMPACTION_BYTES"):
        monkeypatch.setattr(tuning, name, getattr(tuning, name) // 16)
    with closing(Store(tmp_path, StoreMemory(8 * MB))) as made:
        yield made


def fill(store):
    """About 24 files, under s000 to s599."""
    draw = random.Random(0)
    for number in range(600):
        store.write({b"s%03d" % number: telltale(number).encode() + draw.randbytes(10_000)})
    store.write({b"a": b"", b"z": b""})
    store.flush()
    store.rewrite(b"", b"zz")


def erase(store, purger, key, urgent=True):
    writes = {key: None} | purge_notes([key], urgent)
    store.write(writes)
    purger.note_written(writes)


def test_a_purge_rewrites_only_the_files_that_can_hold_the_prefix(store):
    fill(store)
    before = set(store.path.glob("*.sst"))
    assert len(before) >= 20
    assert files_holding(telltale(550), store.path)
    purger = Purger(store)
    erase(store, purger, b"s550")
    purger.purge()
    assert files_holding(telltale(550), store.path) == []
    assert len(before - set(store.path.glob("*.sst"))) <= 2
    assert len(list(store.scan(b"s"))) == 599
    assert not purger.is_needed
    assert list(store.scan(NOTES)) == []


@pytest.mark.parametrize("prefixes", [[b"s"], [b"s%03d" % n for n in range(0, 600, 50)]])
def test_much_work_is_done_in_steps_that_survive_restarts(store, monkeypatch, prefixes):
    monkeypatch.setattr(purge, "_FILES_AT_ONCE", 4)
    fill(store)
    erased = range(0, 600, 50)
    store.write({b"s%03d" % number: None for number in erased} | purge_notes(prefixes))
    steps = 0
    while (purger := Purger(store)).is_due:
        purger.purge()
        steps += 1
        assert steps < 12
    assert steps > 1
    assert [number for number in erased if files_holding(telltale(number), store.path)] == []


def test_patient_notes_wait_for_an_hour_or_an_urgent_one(store):
    clock = Clock()
    purger = Purger(store, clock)
    store.write({b"guest": telltale(1).encode()})
    erase(store, purger, b"guest", urgent=False)
    clock.now = 3500
    assert purger.is_needed
    assert not purger.is_due
    assert not Purger(store, clock).is_due
    erase(store, purger, b"user")
    assert purger.is_due
    purger.purge()
    assert files_holding(telltale(1), store.path) == []

    erase(store, purger, b"guest", urgent=False)
    clock.now += 3500
    assert not purger.is_due
    clock.now += 200
    assert purger.is_due


def test_a_note_written_during_a_purge_is_kept_for_after_a_rest(store, monkeypatch):
    clock = Clock()
    purger = Purger(store, clock)
    erase(store, purger, b"ann")

    def erase_again(start, end):
        store.write({b"ann": telltale(1).encode()})
        erase(store, purger, b"ann")
        clock.now += 1

    with monkeypatch.context() as patch:
        patch.setattr(store, "rewrite", erase_again)
        purger.purge()
    clock.now = 29
    assert not purger.is_due
    clock.now = 32
    assert purger.is_due
    purger.finish()
    assert files_holding(telltale(1), store.path) == []


def test_a_subject_who_returns_in_the_batch_that_erased_them_is_purged(tmp_path):
    with Predictor(state=tmp_path) as predictor:
        predictor.learn("ann", ["milk"], basket=telltale(1))
    with Predictor(state=tmp_path) as predictor:
        assert files_holding(telltale(1), tmp_path)
        erased = {"type": "subject-erased", "subject": "ann"}
        added = {"type": "item-added", "subject": "ann", "basket": "2", "item": "tea"}
        predictor.process([erased, added])
        assert files_holding(telltale(1), tmp_path) == []
