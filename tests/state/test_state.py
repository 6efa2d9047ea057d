import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextevent import Predictor, StateError
from nextevent.core.questions import Request
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.state import codec
from nextevent.state.store import Store, StoreMemory
from nextevent.state.subjects import HEAD
from tests.support.events import add, batch, close, event, random_events, shop_for


def test_a_locked_folder_is_refused(tmp_path):
    with Predictor(state=tmp_path), pytest.raises(StateError, match="is locked"):
        Predictor(state=tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "mine", "not nextevent state: it holds 'notes.txt'"),
        ("nextevent.json", '{"format": 99}', "format 99.*Upgrade"),
        ("nextevent.json", '{"format": 1, "runtime": "worker"}', "holds worker state"),
    ],
)
def test_foreign_or_newer_state_is_refused_and_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(StateError, match=message):
        Predictor(state=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_a_record_of_a_newer_format_is_refused():
    with pytest.raises(StateError, match="format 99"):
        HEAD.decode(b"\x63anything")


@given(st.binary(max_size=40))
def test_a_damaged_record_is_reported_as_such(data):
    with pytest.raises(StateError):
        HEAD.decode(b"\x01" + data)


def test_a_close_writes_no_more_as_the_history_grows():
    with Embedded(Settings().changed(prior="none")) as runtime:
        sizes = []
        for number in range(1000):
            runtime.shard.process(batch(shop_for("abcdefgh", f"b{number}", id=None)))
            writes = runtime.shard.take_writes()
            runtime.store.write(writes)
            sizes.append(sum(len(value or b"") for value in writes.values()))
    assert max(sizes[900:]) < 1.2 * max(sizes[:100])


def test_erasure_deletes_every_key_of_the_subject():
    with Embedded(Settings().changed(max_history=50, max_event_ids=40)) as runtime:
        for seed in range(3):
            runtime.process(batch(random_events(seed, 900, subjects=["ann"], erasures=0)))
        assert len(list(runtime.store.scan(codec.SUBJECTS))) > 4
        more = random_events(9, 300, subjects=["ann"], erasures=0)
        runtime.process(batch([*more, event("subject-erased")]))
        assert list(runtime.store.scan(codec.SUBJECTS)) == []


def test_a_small_cache_gives_the_same_results_in_bounded_memory():
    settings = Settings().changed(prior="none")
    subjects = [f"s{number}" for number in range(1500)]
    events = batch(random_events(2, 20_000, subjects=subjects))
    with Embedded(settings) as roomy, Embedded(settings.changed(cache_mb=1)) as cramped:
        assert cramped.process(events).decoded() == roomy.process(events).decoded()
        assert list(cramped.store.scan(codec.SUBJECTS)) == list(roomy.store.scan(codec.SUBJECTS))
        assert cramped.shard.cache.size <= 2**20 < roomy.shard.cache.size


@pytest.mark.parametrize("baskets", [1, 60])
def test_the_caches_estimate_is_not_below_what_subjects_take(baskets):
    def events_of(subject):
        for n in range(baskets):
            items = [f"item {(7 * n + i) % 200}" for i in range(10)]
            yield from (add(i, f"basket {n}", subject, id=f"{subject}-{n}-{i:>30}") for i in items)
            yield close(f"basket {n}", subject)
        yield add("item 1", "open", subject)

    with Embedded(Settings().changed(prior="none")) as runtime:
        runtime.process(batch([e for n in range(50) for e in events_of(f"first {n}")]))
        before = runtime.shard.cache.size
        tracemalloc.start()
        runtime.process(batch([e for n in range(50) for e in events_of(f"then {n}")]))
        taken, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert taken < runtime.shard.cache.size - before < 2 * taken


def test_a_failed_batch_leaves_no_trace():
    with Embedded(Settings()) as runtime:
        with pytest.raises(KeyboardInterrupt), runtime.transaction():
            runtime.shard.process(batch(shop_for("xy")))
            raise KeyboardInterrupt
        assert runtime.shard.totals.events == 0
        assert b'"items":[]' in runtime.answer(Request("ann"))


def test_a_closed_store_is_unlocked_though_a_scan_is_unfinished(tmp_path):
    store = Store(tmp_path / "store", StoreMemory(2**23))
    store.write({b"a": b"1", b"b": b"2"})
    unfinished = store.scan()
    next(unfinished)
    store.wipe()
    assert list(store.scan()) == []
    store.close()
