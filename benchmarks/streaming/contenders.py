"""The programs that are compared, and how each is started.

Each reads PREFIX.events and commits records with the same keys to PREFIX.recommendations: a
nextevent worker one for each add, and a peer one for each event.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks import release
from benchmarks.common import PEERS_BIN
from deploy.kafka.broker import COPY_JARS
from tests.support.cluster import Cluster
from tests.support.commands import eventually

_STREAMS = Path(__file__).parents[1] / "peers/streams"


class Workers(NamedTuple):
    """`nextevent worker`, of this checkout or of release 1."""

    flags: Sequence[str] = ()
    is_release: bool = False
    count: int = 1

    @contextmanager
    def running(self, cluster: Cluster) -> Iterator[list[subprocess.Popen]]:
        environment = os.environ | release.environment() if self.is_release else None
        workers = [
            cluster.start(f"{cluster.prefix}-{number}", *self.flags, environment=environment)
            for number in range(self.count)
        ]

        def share_all_partitions() -> bool:
            shares = [len(worker.partitions()) if worker.is_ready() else 0 for worker in workers]
            return all(shares) and sum(shares) == cluster.partitions

        # The first start compiles the kernels.
        eventually(share_all_partitions, 600)
        yield [worker.process for worker in workers]


class Peer(NamedTuple):
    """Another program, which is given BROKER PREFIX FOLDER."""

    command: Callable[[], list[object]]
    has_jit: bool = False

    @contextmanager
    def running(self, cluster: Cluster) -> Iterator[list[subprocess.Popen]]:
        create_topics(cluster)
        folder = cluster.folder / cluster.prefix
        command = [*self.command(), cluster.broker.address, cluster.prefix, folder]
        process = subprocess.Popen(list(map(str, command)))
        try:
            yield [process]
        finally:
            process.kill()
            process.wait()


Contender = Workers | Peer


def create_topics(cluster: Cluster) -> None:
    admin = AdminClient({"bootstrap.servers": cluster.broker.address, "log_level": 0})
    roles = "events", "recommendations"
    topics = [NewTopic(f"{cluster.prefix}.{role}", cluster.partitions) for role in roles]
    for created in admin.create_topics(topics).values():
        created.result()


def _echo() -> list[object]:
    return [sys.executable, "-m", "benchmarks.peers.echo"]


def _quix() -> list[object]:
    return [PEERS_BIN / "python", "-W", "ignore", "-m", "benchmarks.peers.quix_counter"]


def _streams() -> list[object]:
    """Builds the counter first. Maven does nothing if it is up to date."""
    build = ["mvn", "-q", "-B", "-f", _STREAMS / "pom.xml", "compiler:compile", COPY_JARS]
    subprocess.run(build, check=True, stdout=sys.stderr)
    path = f"{_STREAMS}/target/classes:{_STREAMS}/target/dependency/*"
    return ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", path, "Counter"]


CONTENDERS: dict[str, Contender] = {
    "nextevent": Workers(),
    "no-prior": Workers(("--prior", "none")),
    "blend": Workers(("--model", "blend")),
    "release-1": Workers(is_release=True),
    "streams": Peer(_streams, has_jit=True),
    "quix": Peer(_quix),
    "echo": Peer(_echo),
}
