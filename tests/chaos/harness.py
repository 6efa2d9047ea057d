"""Runs real workers through a seeded schedule of faults, and compares with an undisturbed run."""

import itertools
import os
import random
import signal
import sys
import time

from confluent_kafka.admin import AdminClient, NewTopic

from tests.chaos.faults import FAULTS
from tests.chaos.feed import Feed
from tests.chaos.verdict import differences
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.forked import fork

RIGGED = [sys.executable, "-m", "tests.chaos.rigged"]
# The changelog is compacted and loses its tombstones while the run goes on.
EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": "2000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "30000",
}


def schedule(seed, count, containing=""):
    """Every kind of fault once, in a seeded order, before any kind again."""
    draw = random.Random(seed)
    names = [name for name in FAULTS if containing in name]
    rounds = (draw.sample(names, len(names)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(rounds), count))


# Ids are remembered for the whole run, so that any event may be delivered again.
REMEMBERING = {"max_event_ids": 10**6}


class Run:
    def __init__(self, cluster, seed, settings, fenced, pause):
        self.cluster = cluster
        self.folder = cluster.folder
        self.feed = Feed(cluster, seed, pause)
        self.draw = random.Random(seed)
        self.workers = []
        self.old_disks = []
        timeouts = ["--session-timeout", "2s", "--keep-unowned", "5s"]
        self.common_flags = [*flags_for(REMEMBERING), *timeouts]
        self._flags = [*flags_for(settings), *self.common_flags]
        self._environment = os.environ | ({} if fenced else {"UNFENCED": "1"})
        self._names = (f"worker-{number}" for number in itertools.count())

    def start(self, name=None, wrapper=()):
        name = name or next(self._names)
        self.workers.append(self.start_in(self.cluster, name, *self._flags, wrapper=wrapper))
        return self.workers[-1]

    def start_in(self, cluster, name, *flags, wrapper=()):
        how = {"program": [*wrapper, *RIGGED], "launch": fork}
        return cluster.start(name, *flags, environment=self._trapped(name), **how)

    def run_armed(self, step, *arguments):
        """The exit status of a command that is killed if it reaches the step."""
        self.arm("command", step, signal.SIGKILL)
        command = [*RIGGED, *map(str, arguments)]
        with (self.folder / "command.log").open("ab") as log:
            return fork(command, log, self._trapped("command")).wait(300)

    def _trapped(self, name):
        return self._environment | {"TRAP": str(self.folder / f"{name}.trap")}

    def restart(self, worker):
        self.workers.remove(worker)
        return self.start(worker.state.name)

    def victim(self):
        return self.draw.choice([worker for worker in self.workers if worker.partitions()])

    def arm(self, name, step, how):
        draft = self.folder / f"{name}.draft"
        draft.write_text(f"{step} {how.name}")
        return draft.rename(draft.with_suffix(".trap"))

    def spring_trap(self, worker, step, how):
        trap = self.arm(worker.state.name, step, how)
        eventually(lambda: not trap.exists())

    def await_health(self, without=None):
        """Until the workers share all partitions, and each partition has committed since."""
        workers = [worker for worker in self.workers if worker is not without]

        def counts():
            owned = [w.metric("nextevent_events_total") if w.is_ready() else None for w in workers]
            if None not in owned and sum(map(len, owned)) == self.cluster.partitions:
                return {labels: count for each in owned for labels, count in each.items()}
            return {}

        before = eventually(counts, every=0.25)
        eventually(
            lambda: (now := counts()) and all(now.get(p, 0) > n for p, n in before.items()),
            every=0.25,
        )


def flags_for(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def survive(broker, folder, faults, settings, seed=0, fenced=True, tell=print, pause=0.1):
    """Returns every way in which the outcome differs from an undisturbed one."""
    with Cluster(broker, folder) as cluster, Cluster(broker, folder, launch=fork) as calm:
        admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        changelog = NewTopic(
            f"{cluster.prefix}.changelog", cluster.partitions, config=EAGER_COMPACTION
        )
        admin.create_topics([changelog])[changelog.topic].result()
        run = Run(cluster, seed, settings, fenced, pause)
        feed = run.feed
        for worker in [run.start(), run.start()]:
            eventually(worker.is_ready)
        feed.start()
        try:
            run.await_health()
            for number, name in enumerate(faults, 1):
                started = time.monotonic()
                FAULTS[name](run)
                run.await_health()
                tell(f"{number:4} {name}: healthy after {time.monotonic() - started:.1f} s")
        finally:
            feed.finish()

        cluster.await_idle(feed.count)
        stores = [
            worker.state / cluster.prefix / f"partition-{number}"
            for worker in run.workers
            for number in worker.partitions()
        ]
        cluster.stop_together(run.workers)
        settings = settings | REMEMBERING
        calm.start("calm", *flags_for(settings), "--events-topic", f"{cluster.prefix}.events")
        eventually(calm.workers[0].is_ready)
        calm.await_idle(feed.count)
        tell(f"Comparing the outcome of {feed.count:,} events")
        return differences(cluster, calm, stores, feed.first_deliveries, settings)
