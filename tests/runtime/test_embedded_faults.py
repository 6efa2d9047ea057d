import gzip
import random
import signal
import subprocess
import sys

import pytest

from nextevent import Predictor
from nextevent.baskets.statistics import NEAR
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from tests.support.disk import files_holding, telltale
from tests.support.groceries import some_groceries
from tests.support.population import counts_in

# Kills the process after the nth call of a method.
RIGGED = """
import os, sys
from nextevent.cli import main
from nextevent.runtime.embedded.out_files import OutFiles
from nextevent.runtime.embedded import replay
from nextevent.state.store import Store
replay._BATCHES_PER_WRITE = 5
owner, name, calls = *sys.argv.pop(1).split("."), [None] * int(sys.argv.pop(1))
original = getattr(globals()[owner], name)
def rigged(*arguments):
    result = original(*arguments)
    calls.pop()
    return result if calls else os.kill(os.getpid(), 9)
setattr(globals()[owner], name, rigged)
main()
"""


def stored(state):
    """The population's pages follow the commits, so its counts stand in for its bytes."""
    with Embedded(Settings(), state) as runtime:
        records = {k: v for k, v in runtime.store.scan() if not k.startswith((b"local/out", b"q"))}
        return records, counts_in([runtime.shard.population], NEAR)


def assert_same(one, other):
    """It names only the keys that differ, since showing whole states would take many minutes."""
    (records, counts), (other_records, other_counts) = stored(one), stored(other)
    assert [
        key for key in records | other_records if records.get(key) != other_records.get(key)
    ] == []
    are_counts_equal = counts == other_counts
    assert are_counts_equal


def test_rerunning_after_kill_9_ends_as_one_clean_run_does(nextevent, tmp_path):
    groceries = some_groceries(tmp_path, 53_000)

    def command(name):
        places = "--state", tmp_path / name / "state", "--out", tmp_path / name / "out"
        return ["replay", groceries, *places]

    expected = nextevent.json(*command("clean"))
    steps = ["OutFiles.append 3", "OutFiles.checkpoint 2", "Store.write 1", "OutFiles.append 13"]
    for step in steps:
        killed = subprocess.run([sys.executable, "-c", RIGGED, *step.split(), *command("killed")])
        assert killed.returncode == -signal.SIGKILL
    assert nextevent.json(*command("killed")) == expected
    assert_same(tmp_path / "killed/state", tmp_path / "clean/state")
    for file in (tmp_path / "clean/out").iterdir():
        assert (tmp_path / "killed/out" / file.name).read_bytes() == file.read_bytes()


def test_erasure_leaves_nothing_on_disk(tmp_path):
    secrets = subject, item, basket = telltale(1), telltale(2), telltale(3)
    for _ in range(2):
        with Predictor(state=tmp_path) as predictor:
            predictor.learn(subject, [item, "milk"], basket=basket)
            predictor.learn("bob", ["milk"])
    assert all(files_holding(secret, tmp_path) for secret in secrets)
    with Predictor(state=tmp_path) as predictor:
        predictor.erase(subject)
        assert [files_holding(secret, tmp_path) for secret in secrets] == [[], [], []]
        assert predictor.recommend("bob")[0].item == "milk"


@pytest.fixture
def backup(nextevent, tmp_path):
    nextevent.json("replay", some_groceries(tmp_path, 20_000), "--state", tmp_path / "state")
    assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "state").status == 0
    return tmp_path / "backup"


def test_a_restored_backup_is_the_same_state(nextevent, backup, tmp_path):
    lines = (tmp_path / "groceries.csv").read_text().splitlines()
    assert nextevent("restore", backup, "--state", tmp_path / "copy").status == 0
    assert_same(tmp_path / "copy", tmp_path / "state")
    with Predictor(state=tmp_path / "copy") as predictor:
        assert predictor.summary().subjects == len({line.split(",")[0] for line in lines[1:]})


def test_neither_command_overwrites_or_accepts_damage(nextevent, backup, tmp_path):
    state, whole = ("--state", tmp_path / "state"), backup.read_bytes()
    assert "already exists" in nextevent.refusal("backup", backup, *state)
    assert "already holds state" in nextevent.refusal("restore", backup, *state)
    assert "no nextevent state" in nextevent.refusal(
        "backup", tmp_path / "new", "--state", tmp_path / "none"
    )
    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for content, message in [
        (whole[: len(whole) // 2], "is damaged"),
        (flipped, "is damaged"),
        (random.Random(0).randbytes(99), "is damaged"),
        (gzip.compress(b"nextevent backup 99\n"), "Upgrade nextevent"),
    ]:
        backup.write_bytes(content)
        assert message in nextevent.refusal("restore", backup, "--state", tmp_path / "copy")
        assert not list((tmp_path / "copy").glob("subjects*"))
