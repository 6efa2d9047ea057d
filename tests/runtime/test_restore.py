"""A restore appears whole or not at all, can be run again, and brings back nobody who is erased."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from nextevent import Predictor, StateError
from nextevent.core.arrival import wall_clock
from nextevent.errors import SettingsError
from tests.support.disk import files_holding, telltale
from tests.support.events import DAY, START, close, event
from tests.support.stored import miscounted, shards_of_folder, subjects_in

GONE = telltale(1)
# The command, killed at the Nth time that it renames a folder.
KILLED_AT_A_RENAME = """
import os, pathlib, sys
from nextevent.cli import run
left, rename = int(sys.argv[1]), pathlib.Path.rename
def fatal(path, target):
    global left
    left -= 1
    return rename(path, target) if left else os._exit(9)
pathlib.Path.rename = fatal
run(sys.argv[2:])
"""


@pytest.fixture
def backup(nextevent, tmp_path):
    """Since the backup, a guest has been merged into a subject, who was then erased."""
    with Predictor(state=tmp_path / "state") as predictor:
        for subject in ("ann", "guest", GONE):
            predictor.process([close("1", subject, items=[subject[:3], "milk"], time=START)])
        assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "state").status == 0
        predictor.process(
            [close("1", "new", items=["x"]), event("subjects-merged", "guest", into=GONE)]
        )
        predictor.erase(GONE)
    return tmp_path / "backup"


def subjects_of(state):
    Predictor(state=state).close()
    with shards_of_folder(state) as shards:
        return sorted(subjects_in(shards))


def test_it_replaces_a_state_only_when_told_to_and_keeps_its_erasures(nextevent, backup, tmp_path):
    restore = "restore", backup, "--state", (state := tmp_path / "state")
    assert "of 2 subjects. Pass --yes" in nextevent.refusal(*restore)
    assert subjects_of(state) == ["ann", "new"]
    result = nextevent(*restore, "--yes")
    assert (result.status, result.err) == (0, "")
    with Predictor(state=state) as predictor:
        predictor.process(close("2", who, items=["x"], time=START) for who in ("guest", GONE))
    assert subjects_of(state) == ["ann"] and files_holding(GONE, state) == []
    with shards_of_folder(state) as shards:
        assert miscounted(shards, [["ann", "milk"]]) == []


@pytest.mark.parametrize("newer", ["state", "newer.backup"])
def test_it_takes_the_erasures_of_a_newer_state_or_backup(nextevent, backup, tmp_path, newer):
    nextevent("backup", tmp_path / "newer.backup", "--state", tmp_path / "state")
    nextevent("restore", backup, "--state", tmp_path / "copy", "--erasures-from", tmp_path / newer)
    assert subjects_of(tmp_path / "copy") == ["ann"]


def test_with_none_to_take_it_says_when_its_erasures_end(nextevent, backup, tmp_path):
    said = nextevent("restore", backup, "--state", tmp_path / "copy").err
    end = datetime.fromisoformat(said.partition("Its erasures end at ")[2][:16] + "Z")
    assert 0 <= (datetime.now(UTC) - end).total_seconds() < 3600


def test_after_a_truncated_backup_nothing_serves_and_a_sound_one_restores(
    nextevent, backup, tmp_path
):
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-9])
    assert "damaged" in nextevent.refusal("restore", tmp_path / "cut", "--state", tmp_path / "copy")
    with pytest.raises(StateError, match="has not finished"):
        Predictor(state=tmp_path / "copy")
    assert nextevent("restore", backup, "--state", tmp_path / "copy").status == 0
    assert len(subjects_of(tmp_path / "copy")) == 3


@pytest.mark.parametrize(("folder", "rename"), [("copy", 1), ("state", 1), ("state", 2)])
def test_a_killed_restore_leaves_what_was_there_and_runs_again(nextevent, backup, folder, rename):
    state = backup.with_name(folder)
    restore = ["restore", str(backup), "--state", str(state), "--yes"]
    assert subprocess.call([sys.executable, "-c", KILLED_AT_A_RENAME, str(rename), *restore]) == 9
    if folder == "state":
        assert subjects_of(state) == ["ann", "new"]
    else:
        with pytest.raises(StateError, match="has not finished"):
            Predictor(state=state)
    assert [each.name for each in state.glob("subjects.*")] == []
    assert nextevent(*restore).status == 0
    assert len(subjects_of(state)) == (1 if folder == "state" else 3)


def test_an_empty_state_or_a_backup_has_not_all_the_erasures(nextevent, backup, tmp_path):
    Predictor(state=tmp_path / "copy").close()
    restore = "restore", backup, "--state", tmp_path / "copy", "--erasures-from", backup
    assert "Its erasures end at" in nextevent(*restore).err


def test_it_unblocks_nothing_and_says_which_settings_go_back(nextevent, backup, tmp_path):
    Predictor(state=tmp_path / "state", block=["milk"], top=9).close()
    said = nextevent("restore", backup, "--state", tmp_path / "state", "--yes").err
    assert said == "--top changes from 9 to 5.\n"
    with Predictor(state=tmp_path / "state") as predictor:
        assert [entry.item for entry in predictor.recommend("ann")] == ["ann"]


def test_an_old_erasure_holds_for_a_later_backup_that_never_heard_of_it(
    nextevent, backup, tmp_path, monkeypatch
):
    nextevent("restore", backup, "--state", tmp_path / "unaware")
    next_week = wall_clock() + 7 * DAY
    monkeypatch.setattr("nextevent.runtime.backups.snapshot.wall_clock", lambda: next_week)
    nextevent("backup", tmp_path / "later", "--state", tmp_path / "unaware")
    assert (
        nextevent("restore", tmp_path / "later", "--state", tmp_path / "state", "--yes").status == 0
    )
    assert subjects_of(tmp_path / "state") == ["ann"]


def test_it_replaces_no_catalogue_unasked(nextevent, backup, tmp_path):
    with Predictor(state=tmp_path / "shop") as predictor:
        predictor.update_catalogue([{"item": "tea", "available": False}])
    assert "holds a catalogue" in nextevent.refusal("restore", backup, "--state", tmp_path / "shop")


def test_it_fills_a_folder_whose_first_start_was_refused(nextevent, backup, tmp_path):
    (catalogue := tmp_path / "catalogue.csv").write_text("item,category\ntea,drinks\n")
    with pytest.raises(SettingsError, match="pharmacy"):
        Predictor(state=tmp_path / "shop", catalogue=catalogue, sensitive=["category:pharmacy"])
    assert nextevent("restore", backup, "--state", tmp_path / "shop").status == 0
    assert len(subjects_of(tmp_path / "shop")) == 3
