"""What commands leave on the disk: whole files, nobody else's destroyed, and nothing for others."""

import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from nextevent import InputError
from nextevent.state.backup import read_backup, whole_file, write_backup
from tests.support.commands import write_events
from tests.support.events import shop_for

# The command signals itself in the midst of reading the state, once its draft is there.
SIGNALLED = """
import os, sys
from nextevent.cli import main
from nextevent.state.store import Store
number, out, scan = int(sys.argv.pop(1)), sys.argv.pop(1), Store.scan
def rigged(*arguments, **options):
    if os.listdir(out) and (sys.argv[1] == "backup" or os.listdir(os.environ["TMPDIR"])):
        os.kill(os.getpid(), number)
    return scan(*arguments, **options)
Store.scan = rigged
main()
"""
SPILLING = """
import os
from nextevent.io.scratch import scratch_for
with scratch_for("a table") as scratch:
    scratch.run("SET memory_limit = '16MB'")
    scratch.run("CREATE TABLE t AS SELECT hash(range) FROM range(4_000_000)")
    os.kill(os.getpid(), 9)
"""
KILLED_WHILE_WRITING = """
import os
from nextevent.cli import main
from nextevent.runtime.embedded.out_files import OutFiles
checkpoint = OutFiles.checkpoint
OutFiles.checkpoint = lambda self: (checkpoint(self), os.kill(os.getpid(), 9))
main()
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def orders(tmp_path):
    return write_events(tmp_path / "orders.jsonl", [*shop_for("xy", "1"), *shop_for("xy", "2")])


@pytest.fixture
def others(tmp_path):
    return write_events(tmp_path / "others.jsonl", shop_for("pq", "1", "bob"))


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


def python(script, *arguments, scratch, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, **options).returncode


def names_in(folder):
    return [path.name for path in folder.iterdir()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("has_links", [True, False])
def test_of_two_backups_to_one_name_the_one_that_succeeds_is_whole(
    tmp_path, monkeypatch, has_links
):
    def no_links(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    def slow_records():
        yield b"slow", os.urandom(100_000)
        write_backup([(b"quick", b"1")], tmp_path / "backup", lambda _: None)
        yield b"slower", os.urandom(100_000)

    if not has_links:
        monkeypatch.setattr(os, "link", no_links)
    with pytest.raises(InputError, match="appeared while this command ran"):
        write_backup(slow_records(), tmp_path / "backup", lambda _: None)
    assert list(read_backup(tmp_path / "backup", lambda _: None)) == [{b"quick": b"1"}]
    assert names_in(tmp_path) == ["backup"]


def test_a_replaced_file_is_the_old_one_until_the_new_one_is_whole(tmp_path):
    (path := tmp_path / "lists.csv").write_bytes(b"old")
    (link := tmp_path / "latest.csv").symlink_to(path)
    with pytest.raises(ZeroDivisionError), whole_file(path, replace=True) as file:
        file.write(b"half")
        raise ZeroDivisionError
    with whole_file(link, replace=True) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert link.is_symlink() and contents(tmp_path) == {"lists.csv": b"new", "latest.csv": b"new"}


def test_a_pipe_is_written_to_and_stays(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with whole_file(pipe, replace=True) as file:
        file.write(b"rows")
    assert os.read(reader, 9) == b"rows" and pipe.is_fifo()
    os.close(reader)


@pytest.mark.parametrize(
    ("command", "number"),
    [
        (["export", "--out"], signal.SIGTERM),
        (["lists", "--placement", "due", "--out"], signal.SIGHUP),
        (["backup"], signal.SIGTERM),
        (["export", "--out"], signal.SIGKILL),
    ],
)
def test_a_stopped_command_leaves_no_customers_data(
    nextevent, orders, scratch, tmp_path, command, number
):
    state = "--state", tmp_path / "state"
    nextevent.json("replay", orders, *state)
    (out := tmp_path / "out").mkdir()
    arguments = int(number), out, *command, out / "monday.jsonl", *state
    assert python(SIGNALLED, *arguments, scratch=scratch) == -number
    if number != signal.SIGKILL:
        assert names_in(out) == names_in(scratch) == []
        return
    assert names_in(out) and names_in(scratch)
    next_run = "from nextevent.cli import main; main()", "backup", out / "tuesday", *state
    assert python(*next_run, scratch=scratch) == 0
    assert (names_in(out), names_in(scratch)) == (["tuesday"], [])


def test_a_hang_up_under_nohup_stops_nothing(nextevent, orders, scratch, tmp_path):
    nextevent.json("replay", orders, "--state", tmp_path / "state")
    (out := tmp_path / "out").mkdir()
    script = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)\n{SIGNALLED}"
    arguments = int(signal.SIGHUP), out, "backup", out / "b", "--state", tmp_path / "state"
    assert python(script, *arguments, scratch=scratch) == 0 and names_in(out) == ["b"]


def test_what_duckdb_spilled_before_a_kill_is_removed_by_any_next_command(scratch, tmp_path):
    (here := tmp_path / "here").mkdir()
    assert python(SPILLING, scratch=scratch, cwd=here) == -signal.SIGKILL
    assert list(scratch.rglob("duckdb_temp*")) and names_in(here) == []
    (scratch / "nextevent-notes/scratch").mkdir(parents=True)
    assert python("from nextevent.cli import main; main()", "--version", scratch=scratch) == 0
    assert names_in(scratch) == ["nextevent-notes"]


@pytest.mark.parametrize("has_state", [True, False])
def test_replay_keeps_another_runs_output_unless_told(
    nextevent, orders, others, tmp_path, has_state
):
    out = tmp_path / "out"
    command = "replay", orders, "--out", out, *["--state", tmp_path / "state"] * has_state
    nextevent.json("replay", others, "--out", out)
    before = contents(out)
    assert "--replace" in nextevent.refusal(*command)
    assert contents(out) == before
    nextevent.json(*command, "--replace")
    nextevent.json("replay", orders, "--out", tmp_path / "expected")
    assert contents(out) == contents(tmp_path / "expected")
    assert sorted(contents(out)) == ["accuracy.jsonl", "recommendations.jsonl", "rejected.jsonl"]


@pytest.mark.parametrize("has_state", [True, False])
def test_a_killed_replay_runs_again_but_not_over_what_came_since(
    nextevent, orders, others, scratch, tmp_path, has_state
):
    out = tmp_path / "out"
    command = "replay", orders, "--out", out, *["--state", tmp_path / "state"] * has_state
    assert python(KILLED_WHILE_WRITING, *command, scratch=scratch) == -signal.SIGKILL
    unfinished = contents(out)
    assert unfinished["recommendations.jsonl"]
    assert "--replace" in nextevent.refusal("replay", others, "--out", out)
    nextevent.json("replay", others, "--out", out, "--replace")
    assert "--replace" in nextevent.refusal(*command)

    for name, content in unfinished.items():
        (out / name).write_bytes(content)
    nextevent.json(*command)
    nextevent.json("replay", orders, "--out", tmp_path / "expected")
    assert contents(out) == contents(tmp_path / "expected")


def test_two_replays_cannot_write_to_one_folder_at_once(
    nextevent, orders, others, tmp_path, monkeypatch
):
    from nextevent.runtime.embedded.out_files import OutFiles

    def meanwhile(files, emitted):
        monkeypatch.undo()
        refusals.append(nextevent.refusal("replay", others, "--out", tmp_path / "out"))
        files.append(emitted)

    refusals = []
    monkeypatch.setattr(OutFiles, "append", meanwhile)
    nextevent.json("replay", orders, "--out", tmp_path / "out")
    assert "Another run is writing" in refusals[0]


def test_a_report_takes_a_free_name_unless_given_one(nextevent, orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (earlier := tmp_path / "report.html").write_text("earlier")
    assert "Wrote report-2.html" in nextevent("report", orders, "--warm-up", 0).out
    assert "report.html" in nextevent.refusal("report", orders, "--out", earlier)
    assert earlier.read_text() == "earlier"
    page = (ours := tmp_path / "report-2.html").read_text()
    assert nextevent("report", orders, "--warm-up", 0, "--top", 1, "--out", ours).status == 0
    assert "worth running" in ours.read_text() and ours.read_text() != page


def test_no_other_user_can_read_what_is_written(nextevent, orders, tmp_path):
    home = tmp_path / "home"
    for made_by_hand in ("state", "old"):
        (home / made_by_hand).mkdir(parents=True)
    (home / "old/rejected.jsonl").touch()
    state = "--state", home / "state"
    for command in (
        ("replay", orders, "--out", home / "new", *state),
        ("replay", orders, "--out", home / "old"),
        ("backup", home / "backup", *state),
        ("export", "--out", home / "export.jsonl", *state),
        ("lists", "--placement", "due", "--out", home / "lists.csv", *state),
        ("rules", orders, "--subject", "ann", "--out", home / "rules.csv"),
    ):
        assert nextevent(*command).status == 0

    def open_to_others(path):
        if not stat.S_IMODE(path.stat().st_mode) & 0o077:
            return []
        return (
            [p for each in path.iterdir() for p in open_to_others(each)]
            if path.is_dir()
            else [path]
        )

    # These say only what format a state has, and which process holds it.
    assert {path.parent for path in open_to_others(home)} <= {home / "state"}
    assert all(b"ann" not in path.read_bytes() for path in open_to_others(home))
