"""The faults. Each one hurts a running cluster, checks that it struck, and lets it heal."""

import resource
import shutil
import signal
import time
from functools import partial

from tests.chaos.moving import move_under_fire
from tests.support.commands import eventually

STEPS = ["computed", "partly-sent", "sent", "committed", "applied"]
STEPS += ["merging", "erasing", "folding", "purging"]
SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


def kill_at(step, run):
    worker = run.victim()
    run.spring_trap(worker, step, signal.SIGKILL)
    assert worker.process.wait(60) == -signal.SIGKILL
    run.restart(worker)


def kill_while_restoring(run):
    worker = run.victim()
    worker.stop(signal.SIGKILL)
    shutil.rmtree(worker.state)
    run.arm(worker.state.name, "restoring", signal.SIGKILL)
    worker = run.restart(worker)
    assert worker.process.wait(120) == -signal.SIGKILL
    run.restart(worker)


def kill_at_random(run):
    worker = run.victim()
    time.sleep(run.draw.random())
    worker.stop(signal.SIGKILL)
    run.restart(worker)


def kill_owner_and_standby(run):
    """The standby dies too, before or while it takes over."""
    victims = run.draw.sample(run.workers, 2)
    for worker in victims:
        worker.stop(signal.SIGKILL)
        time.sleep(1.5 + run.draw.random())
    for worker in victims:
        run.restart(worker)


def freeze_at(step, run):
    """Frozen past the group's timeout, it wakes when others have its partitions."""
    worker = run.victim()
    if step:
        run.spring_trap(worker, step, signal.SIGSTOP)
    else:
        worker.process.send_signal(signal.SIGSTOP)
    run.await_health(without=worker)
    worker.process.send_signal(signal.SIGCONT)


def freeze_a_successor(step, run):
    """It has fenced the last owner and written nothing else, and wakes when others have."""
    name = f"successor-{run.draw.randrange(10**9)}"
    trap = run.arm(name, step, signal.SIGSTOP)
    worker = run.start(name)
    eventually(lambda: not trap.exists())
    run.await_health(without=worker)
    worker.process.send_signal(signal.SIGCONT)
    run.await_health()
    assert worker.stop() == 0
    run.workers.remove(worker)


def join_and_leave(run):
    run.start()
    run.await_health()
    leaver = run.draw.choice(run.workers)
    assert leaver.stop() == 0
    run.workers.remove(leaver)


def wipe_disk(run):
    worker = run.victim()
    worker.stop(signal.SIGKILL)
    shutil.rmtree(worker.state)
    run.restart(worker)


def stale_disk(run):
    """Put back a copy of the disk from some earlier fault, recent or older than tombstones live."""
    worker = run.victim()
    worker.stop(signal.SIGKILL)
    run.old_disks.append(shutil.copytree(worker.state, run.folder / f"old-{len(run.old_disks)}"))
    worker = run.restart(worker)
    run.await_health()
    worker.stop(signal.SIGKILL)
    shutil.rmtree(worker.state)
    shutil.copytree(run.draw.choice([run.old_disks[0], run.old_disks[-1]]), worker.state)
    run.restart(worker)


def corrupt_disk(run):
    worker = run.victim()
    worker.stop(signal.SIGKILL)
    for store in sorted(worker.state.glob("*/partition-*")):
        patterns = ["*.sst", "*.log", "MANIFEST-*", "CURRENT"]
        files = [f for pattern in patterns for f in sorted(store.glob(pattern)) if f.stat().st_size]
        content = bytearray((file := run.draw.choice(files)).read_bytes())
        start = run.draw.randrange(len(content))
        content[start : start + 16] = run.draw.randbytes(16)
        file.write_bytes(content)
    run.restart(worker)


def failed_write(run):
    """No file of the worker's may grow, so its next write fails just after a commit."""
    worker = run.victim()
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    assert worker.process.wait(60) != 0
    run.restart(worker)


def full_disk(run):
    """A worker joins with its state on a real file system that is far too small."""
    disk = run.folder / f"small-{run.draw.randrange(10**9)}"
    disk.mkdir()
    mount = f'mount -t tmpfs -o size=160k small "{disk}" && exec "$0" "$@"'
    worker = run.start(disk.name, [*SMALL_DISK, mount])
    assert worker.process.wait(120) == 1
    assert "No space left" in worker.log.read_text()
    run.workers.remove(worker)


def restart_broker(how, run):
    """One of several stays away until the workers have gone on without it."""
    brokers = getattr(run.cluster.broker, "members", [run.cluster.broker])
    broker = run.draw.choice(brokers)
    broker.stop(how)
    if len(brokers) > 1:
        run.await_health()
    broker.start()


def compact_changelog(run):
    """Wait for the broker to compact, then make a worker rebuild from what is left."""

    def is_compacted():
        records = [m for m in run.cluster.read("changelog") if m.partition() == 0]
        return len(records) < records[-1].offset() / 2

    eventually(is_compacted)
    wipe_disk(run)


FAULTS = {
    **{f"kill -9 when {step}": partial(kill_at, step) for step in STEPS},
    **{
        f"freeze when {step}": partial(freeze_at, step)
        for step in ("computed", "sent", "committed")
    },
    "freeze at random": partial(freeze_at, None),
    "freeze while taking over": partial(freeze_a_successor, "taking-over"),
    "freeze just after taking over": partial(freeze_a_successor, "taken-over"),
    "kill -9 while restoring": kill_while_restoring,
    "kill -9 at random": kill_at_random,
    "kill -9 of an owner and its standby": kill_owner_and_standby,
    "join and leave": join_and_leave,
    "wiped disk": wipe_disk,
    "stale disk": stale_disk,
    "corrupt disk": corrupt_disk,
    "failed write": failed_write,
    "full disk": full_disk,
    "broker restart": partial(restart_broker, signal.SIGTERM),
    "broker kill -9": partial(restart_broker, signal.SIGKILL),
    "compacted changelog": compact_changelog,
    "kill -9 in a backup, a restore and a recount": move_under_fire,
}
