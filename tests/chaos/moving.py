"""The fault that strikes a pipeline on the move: a backup, a restore and a recount, each killed."""

import signal
import subprocess

from nextevent.baskets.statistics import AFTER
from tests.chaos.verdict import stored_subjects
from tests.support.cluster import Cluster
from tests.support.commands import NEXTEVENT, eventually
from tests.support.stored import counted_baskets, miscounted, shards_of_changelog


def move_under_fire(run):
    """The copy reads the same events on from the backup, and must come to the same state."""
    with Cluster(run.cluster.broker, run.folder, run.draw.choice([1, 2, 3, 5])) as copy:
        file = run.folder / f"{copy.prefix}.backup"
        back_up(run, file)
        reading = ["--events-topic", f"{run.cluster.prefix}.events", *run.common_flags]
        restore(run, copy, file, reading)

        # A new statistic is counted while events flow, by two workers that each die in the act.
        flags = [*reading, "--unset", "prior", "--directed"]
        personal = "--model", "adjusted-confidence", "--prior", "none"
        first = run.start_in(copy, f"{copy.prefix}-a", *reading, *personal)
        eventually(first.is_ready)
        assert first.stop() == 0
        for name in "ab":
            run.arm(f"{copy.prefix}-{name}", "recounting", signal.SIGKILL)
            worker = run.start_in(copy, f"{copy.prefix}-{name}", *flags)
            assert worker.process.wait(120) == -signal.SIGKILL
        run.start_in(copy, f"{copy.prefix}-a", *flags)
        last = copy.workers[-1]
        eventually(lambda: last.is_ready() and len(last.partitions()) == copy.partitions)

        with run.feed.paused():
            # When a leader changes, even an idempotent producer can write a batch twice.
            count = run.cluster.end_offset_sum("events")
            copy.await_idle(count)
            run.cluster.await_idle(count)
            changelogs = [each.latest("changelog") for each in (run.cluster, copy)]
            assert copy.handled() == run.cluster.handled() == count
    with shards_of_changelog(changelogs[0], run.cluster.partitions) as shards:
        expected = stored_subjects(shards)
    with shards_of_changelog(changelogs[1], copy.partitions) as shards:
        assert stored_subjects(shards) == expected
        assert miscounted(shards, counted_baskets(shards), [AFTER]) == []


def back_up(run, file):
    command = ["backup", file, *run.cluster.flags]
    assert run.run_armed("backing-up", *command) == -signal.SIGKILL
    assert not file.exists()

    # This one is taken while a worker dies with a transaction open.
    worker = run.victim()
    backing_up = subprocess.Popen(
        [*NEXTEVENT, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    run.spring_trap(worker, "sent", signal.SIGKILL)
    worker.process.wait(60)
    run.restart(worker)
    _, errors = backing_up.communicate(timeout=300)
    assert backing_up.returncode == 0, errors


def restore(run, copy, file, reading):
    command = ["restore", file, *copy.flags, *reading[:2]]
    assert run.run_armed("restoring-backup", *command) == -signal.SIGKILL
    too_early = run.start_in(copy, f"{copy.prefix}-a", *reading)
    assert too_early.process.wait(60) == 2
    assert "restore" in too_early.log.read_text()
    assert run.run_armed("never", *command) == 0
