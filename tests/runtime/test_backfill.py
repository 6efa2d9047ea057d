"""A backfill is counted in bulk, which changes its cost and nothing else."""

import random
from collections import Counter

import pytest

from nextevent import Predictor
from nextevent.state import journal
from nextevent.state.rows import StoredRows
from tests.support.commands import write_events
from tests.support.events import HOUR, START, close
from tests.support.stored import miscounted, shards_of_folder

PRODUCTS = [f"product {number}" for number in range(30)]
BASKETS = [random.Random(number).sample(PRODUCTS, 6) for number in range(1200)]
ORDERS = [
    close(f"b{number}", f"shopper {number % 200}", items=items, time=START + number * HOUR)
    for number, items in enumerate(BASKETS)
]


@pytest.fixture
def written_rows(monkeypatch):
    """How often each row is written, with a journal that holds about 60 of these orders."""
    monkeypatch.setattr(journal, "_BYTES_PER_ENTRY", 150_000)
    monkeypatch.setattr("nextevent.io.batching.BATCH_EVENTS", 1)
    written, write = Counter(), StoredRows.write_snapshot

    def counting(rows, left, *others):
        written[left] += 1
        return write(rows, left, *others)

    monkeypatch.setattr(StoredRows, "write_snapshot", counting)
    return written


def test_rows_are_written_less_often_and_hold_the_same(nextevent, tmp_path, written_rows):
    file = write_events(tmp_path / "orders.jsonl", ORDERS)
    writes, lists = [], []
    for name, flags in {"plain": [], "bulk": ["--backfill"]}.items():
        nextevent.json("replay", file, "--state", tmp_path / name, *flags)
        writes.append(written_rows.total())
        written_rows.clear()
        with shards_of_folder(tmp_path / name) as shards:
            assert miscounted(shards, BASKETS) == []
        with Predictor(state=tmp_path / name) as predictor:
            lists.append([predictor.recommend("shopper 1", [item]) for item in PRODUCTS])
    assert 0 < writes[1] < writes[0] / 3
    assert lists[0] == lists[1]


def test_the_journal_gives_back_the_memory_that_it_was_lent(tmp_path, written_rows):
    """These orders fit in the journal of a backfill, but not in the usual one."""
    with Predictor() as predictor:
        predictor.fit(write_events(tmp_path / "orders.jsonl", ORDERS[:150]))
        assert sorted(written_rows.values()) == [1] * len(PRODUCTS)
