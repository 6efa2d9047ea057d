"""Lost writes are noticed, and crashes are not taken for them."""

import os
import random
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from nextevent import Predictor
from nextevent.errors import CorruptStateError
from nextevent.state import witness
from nextevent.state.folder import StateFolder
from nextevent.state.store import MB, Store, StoreMemory
from tests.support.commands import eventually
from tests.support.events import shop_for

RELEASE_1 = Path(__file__).parents[1] / "compatibility/format-1/retail.zip"
SLOTS = 2000
# Write n puts n under "last" and in slot n % SLOTS, and is acknowledged by a byte in a file.
WRITER = f"""
import os, sys
from pathlib import Path
from nextevent.state.store import Store, StoreMemory
store = Store(Path(sys.argv[1]), StoreMemory(2**23))
acknowledged = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
for n in range(int(store.get(b"last") or 0) + 1, 10**7):
    store.write({{b"last": b"%d" % n, b"s%d" % (n % {SLOTS}): n.to_bytes(4) + os.urandom(3000)}})
    os.ftruncate(acknowledged, n)
    if n % 1000 == 0:
        store.rewrite(b"", b"z")
"""


def opened(path, **options):
    return closing(Store(path, StoreMemory(8 * MB), **options))


def files(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


def newest(folder, pattern):
    return max(folder.glob(pattern))


def cut(path, count):
    os.truncate(path, path.stat().st_size - count)


def put(store, numbers):
    for number in numbers:
        store.write({b"%03d" % number: b"value" * 10})


def stored_numbers(path, **options):
    with opened(path, **options) as store:
        return [int(key) for key, _ in store.scan()]


def crashed_store(tmp_path, **options):
    """As kill -9 leaves it: 0-19 in two tables, 20-29 synced in the log, and 30-39 unsynced."""
    with opened(tmp_path / "live", **options) as store:
        for first in (0, 10):
            put(store, range(first, first + 10))
            store.flush()
        put(store, range(20, 30))
        store.sync()
        put(store, range(30, 40))
        eventually(lambda: len(list(store.path.glob("*.log"))) == 1)
        return shutil.copytree(store.path, tmp_path / "crashed")


def assert_refused(path, **options):
    before = files(path)
    for read_only in (False, True):
        with pytest.raises(CorruptStateError, match=r"Keep this folder.*into a new one"):
            Store(path, StoreMemory(8 * MB), read_only=read_only, **options)
    assert files(path) == before


def restart_machine(monkeypatch):
    monkeypatch.setattr(witness, "_boot_id", lambda: b"another boot".ljust(36))


DAMAGE = {
    "cut MANIFEST": lambda path: cut(newest(path, "MANIFEST-*"), 20),
    "no MANIFEST": lambda path: newest(path, "MANIFEST-*").unlink(),
    "no CURRENT": lambda path: (path / "CURRENT").unlink(),
    "cut table": lambda path: cut(newest(path, "*.sst"), 20),
    "no table": lambda path: newest(path, "*.sst").unlink(),
    "no log": lambda path: newest(path, "*.log").unlink(),
}
DAMAGE_THAT_NEEDS_A_WITNESS = {
    "cut log": lambda path: cut(newest(path, "*.log"), 20),
    "empty log": lambda path: os.truncate(newest(path, "*.log"), 0),
    "cut witness": lambda path: cut(path / witness.NAME, 1),
    "only the witness": lambda path: [f.unlink() for f in files(path) if f.name != witness.NAME],
}


@pytest.mark.parametrize("name", DAMAGE | DAMAGE_THAT_NEEDS_A_WITNESS)
def test_damage_is_refused_and_no_file_changes(tmp_path, name):
    path = crashed_store(tmp_path)
    (DAMAGE | DAMAGE_THAT_NEEDS_A_WITNESS)[name](path)
    assert_refused(path)


@pytest.mark.parametrize("name", DAMAGE)
def test_a_store_without_a_witness_never_opens_with_a_hole(tmp_path, name):
    path = crashed_store(tmp_path, witnessed=False)
    DAMAGE[name](path)
    assert_refused(path, witnessed=False)


def test_a_store_without_a_witness_may_lose_its_end(tmp_path):
    path = crashed_store(tmp_path, witnessed=False)
    cut(newest(path, "*.log"), 20)
    assert stored_numbers(path, witnessed=False) == list(range(39))


def assert_every_cut_is_refused_or_harmless(path):
    """Some of a MANIFEST's records say nothing about the data."""
    with opened(path, read_only=True) as store:
        whole = list(store.scan())
    assert whole
    manifest = newest(path, "MANIFEST-*")
    while manifest.stat().st_size >= 5:
        cut(manifest, 5)
        with suppress(CorruptStateError), opened(path, read_only=True) as store:
            assert list(store.scan()) == whole


@pytest.mark.parametrize("witnessed", [True, False])
def test_no_cut_of_a_closed_stores_manifest_loses_anything_in_silence(tmp_path, witnessed):
    path = crashed_store(tmp_path, witnessed=witnessed)
    with opened(path, witnessed=witnessed) as store:
        put(store, range(40, 200))
    assert_every_cut_is_refused_or_harmless(path)


def test_no_cut_of_release_1s_manifest_loses_anything_in_silence(tmp_path):
    zipfile.ZipFile(RELEASE_1).extractall(tmp_path)
    assert_every_cut_is_refused_or_harmless(tmp_path / "subjects")


@pytest.mark.parametrize("name", sorted(DAMAGE.keys() - {"cut MANIFEST"}))
def test_damage_to_a_store_of_release_1_is_refused(tmp_path, name):
    zipfile.ZipFile(RELEASE_1).extractall(tmp_path)
    DAMAGE[name](tmp_path / "subjects")
    assert_refused(tmp_path / "subjects")


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_power_cut_may_take_unsynced_writes(tmp_path, monkeypatch, zeroed):
    path = crashed_store(tmp_path)
    log = newest(path, "*.log")
    content = log.read_bytes()
    record = len(content) // 20
    rest = bytes(record) + content[15 * record + 30 :] if zeroed else b""
    log.write_bytes(content[: 14 * record + 30] + rest)
    restart_machine(monkeypatch)
    for _ in range(2):
        assert stored_numbers(path) == list(range(34))


def test_a_power_cut_excuses_no_synced_write(tmp_path, monkeypatch):
    path = crashed_store(tmp_path)
    log = newest(path, "*.log")
    cut(log, log.stat().st_size // 2 + 1)
    restart_machine(monkeypatch)
    assert_refused(path)


def test_a_power_cut_between_two_logs_leaves_no_hole(tmp_path, monkeypatch):
    path = crashed_store(tmp_path)
    log = newest(path, "*.log")
    content = log.read_bytes()
    record = len(content) // 20
    log.write_bytes(content[: 12 * record])
    log.with_stem(f"{int(log.stem) + 2:06}").write_bytes(content[15 * record :])
    assert_refused(path)
    restart_machine(monkeypatch)
    for _ in range(2):
        assert stored_numbers(path) == list(range(32))


@pytest.mark.parametrize("emptied", [False, True])
def test_a_vanished_database_is_refused(tmp_path, emptied):
    with Predictor(state=tmp_path) as predictor:
        predictor.learn("ann", ["milk"])
    shutil.rmtree(tmp_path / "subjects")
    if emptied:
        (tmp_path / "subjects").mkdir()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(CorruptStateError, match="Keep this folder"):
        Predictor(state=tmp_path)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_first_start_that_ended_before_making_its_database_is_no_damage(tmp_path):
    StateFolder(tmp_path, "embedded").close()
    with Predictor(state=tmp_path) as predictor:
        assert predictor.summary().subjects == 0


@contextmanager
def busy_writer(tmp_path):
    """Gives a function that says how many writes have returned. Ends with kill -9."""
    counter = tmp_path / "acknowledged"
    counter.touch()
    writer = subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "store", counter])
    try:
        yield lambda: counter.stat().st_size
        assert writer.poll() is None
    finally:
        writer.kill()
        writer.wait()


def await_writes(acknowledged, count):
    target = acknowledged() + count
    eventually(lambda: acknowledged() >= target)


def assert_whole(store, acknowledged):
    last = int(store.get(b"last"))
    assert last >= acknowledged
    numbers = sorted(int.from_bytes(value[:4]) for _, value in store.scan(b"s"))
    assert numbers == list(range(max(1, last - SLOTS + 1), last + 1))


def test_kill_9_is_never_taken_for_damage(tmp_path):
    draw = random.Random(0)
    for _ in range(4):
        with busy_writer(tmp_path) as acknowledged:
            await_writes(acknowledged, 1)
            time.sleep(draw.random() / 5)
        with opened(tmp_path / "store", read_only=True) as store:
            assert_whole(store, acknowledged())


def test_a_snapshot_of_a_busy_store_is_whole_and_outlives_its_files(tmp_path):
    path = tmp_path / "store"
    with busy_writer(tmp_path) as acknowledged:
        await_writes(acknowledged, SLOTS)
        for _ in range(25):
            before = acknowledged()
            with opened(path, read_only=True) as store:
                assert_whole(store, before)
        before = acknowledged()
        with opened(path, read_only=True) as store:
            tables = list(path.glob("*.sst"))
            eventually(lambda: not any(table.exists() for table in tables))
            assert_whole(store, before)


def test_a_snapshot_changes_no_file(tmp_path):
    path = crashed_store(tmp_path)
    before = files(tmp_path)
    assert stored_numbers(path, read_only=True) == list(range(40))
    assert files(tmp_path) == before


def test_a_worker_with_a_cut_manifest_comes_back_whole(cluster):
    (worker,) = cluster.start_ready("a")
    cluster.send([event for n in range(20) for event in shop_for("xy", "1", f"s{n}")])
    cluster.await_handled(60)
    assert worker.stop() == 0
    stores = [current.parent for current in worker.state.rglob("CURRENT")]
    for path in stores:
        cut(newest(path, "MANIFEST-*"), 20)

    (worker,) = cluster.start_ready("a")
    assert len(worker.logged("the local store is damaged")) == len(stores) == cluster.partitions
    assert worker.stop() == 0
    subjects = {}
    for path in stores:
        with opened(path, read_only=True) as store:
            subjects.update(store.scan(b"s"))
    logged = {key: value for (_, key), value in cluster.latest("changelog").items()}
    assert subjects == {key: value for key, value in logged.items() if key.startswith(b"s")}
    assert sum(len(key) == 17 for key in subjects) == 20
    assert not any(key.startswith(b"local/") for key in logged)
