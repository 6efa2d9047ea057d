"""How long a killed worker's subjects go unserved, when another worker has their standbys."""

import json
import signal
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from benchmarks import long_tail
from benchmarks.common import run
from benchmarks.processes import await_idle
from benchmarks.sizing.embedded import PATIENCE_SECONDS
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster, WorkerProcess
from tests.support.commands import eventually

KILLS = 3


def time_failover(subjects: int, flags: Sequence[str]) -> None:
    """Each of two workers holds so many subjects."""
    file = long_tail.file_of(2 * subjects, as_orders=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker")) as broker,
        Cluster(broker, Path(folder)) as cluster,
    ):
        victim, survivor = cluster.start_ready("ab", *flags)
        events = json.loads(run("publish", file, "--json", *cluster.flags).output)["events"]
        cluster.await_handled(events, PATIENCE_SECONDS)
        for _ in range(KILLS):
            await_idle([victim.process, survivor.process])
            held = sum(victim.metric("nextevent_subjects").values())
            noticed, served = _kill(victim, survivor, cluster.partitions)
            print(
                f"  kill -9 of a worker with {held:,.0f} subjects: the group noticed after "
                f"{noticed:.1f} s, and all were served {served:.2f} s later"
            )
            victim, survivor = survivor, cluster.start(victim.state.name, *flags)
            eventually(survivor.is_ready, PATIENCE_SECONDS)


def _kill(victim: WorkerProcess, survivor: WorkerProcess, partitions: int) -> tuple[float, float]:
    """Seconds until the survivor is given the partitions, and from then until it answers."""
    killed_at = time.time()
    victim.stop(signal.SIGKILL)
    eventually(lambda: len(survivor.partitions()) == partitions, every=0.05)
    # Twenty subjects are all but sure to be of every partition.
    assert all(survivor.get(f"/v1/subjects/s{number}")[0] == 200 for number in range(20))
    served_at = time.time()
    assigned = (datetime.fromisoformat(line["time"]) for line in survivor.logged("assigned"))
    noticed_at = min(each.timestamp() for each in assigned if each.timestamp() > killed_at)
    return noticed_at - killed_at, served_at - noticed_at
