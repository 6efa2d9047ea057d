"""A real, single Apache Kafka broker on 127.0.0.1, from Maven's jars and without Docker.

`make kafka` runs this file. The tests and benchmarks import it.
"""

import argparse
import base64
import fcntl
import hashlib
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".kafka"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies"


def missing_tools() -> str | None:
    """What to install before a broker can run, if anything."""
    if missing := [tool for tool in ("java", "mvn") if not shutil.which(tool)]:
        return (
            f"Kafka needs Java 17 or later and Maven, and there is no {' or '.join(missing)}"
            " on the PATH. Install them, such as with `apt-get install default-jre-headless maven`."
        )
    return None


def jars() -> Path:
    """The folder of the broker's jars, fetched on first use."""
    folder = CACHE / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print("Fetching Apache Kafka with Maven...", file=sys.stderr)
            draft = folder.with_suffix(".partial")
            command = ["mvn", "-q", "-B", "-f", POM, COPY_JARS, f"-DoutputDirectory={draft}"]
            subprocess.run(command, check=True, stdout=sys.stderr)
            draft.rename(folder)
    return folder


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True


def _own_ports() -> Iterator[int]:
    """A port looks free until whoever chose it has started. So each process keeps to its own
    ports, and takes them in turn: two draws at random would now and then be the same."""
    ports = list(range(10_000 + os.getpid() % 32, 32_000, 32))
    random.SystemRandom().shuffle(ports)
    return itertools.cycle(ports)


_PORTS = _own_ports()


def free_port() -> int:
    """One below the range that the system hands to clients, so that it stays free for restarts."""
    return next(filter(is_free, _PORTS))


def new_cluster_id() -> str:
    # The first byte keeps it from starting with a dash, which Kafka's tools take for a flag.
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode()[:22]


class Broker:
    """Keeps its data in `data`, so that it can be stopped and started again."""

    def __init__(
        self,
        data: Path,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, int] | None = None,
        format_options: Sequence[str] = (),
        controller_port: int | None = None,
        cluster_id: str | None = None,
        plugins: Path | None = None,
    ) -> None:
        """`plugins` is a folder of compiled classes that `properties` may name."""
        self._plugins = [str(plugins)] if plugins else []
        self.data = data.resolve()
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = self.data / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._format_options = format_options
        self._cluster_id = cluster_id or new_cluster_id()
        controller = f"127.0.0.1:{controller_port or free_port()}"
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        public = ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items())
        self._properties = {
            "node.id": 1,
            "process.roles": "broker,controller",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "log.dirs": self.data / "logs",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 4,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            # A restart waits for the killed broker's session to expire.
            "broker.heartbeat.interval.ms": 1000,
            "broker.session.timeout.ms": 4000,
            **(properties or {}),
        }

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self, timeout: float = 180) -> None:
        """Returns when the broker is serving."""
        if not is_free(self.port):
            raise RuntimeError(f"Port {self.port} is in use. Stop what is on it, or set PORT.")
        self.data.mkdir(parents=True, exist_ok=True)
        config = self.data / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        # The optimising compiler would take a core from the workers for minutes after each start.
        tuning = ["-Xms256m", "-Xmx1g", "-XX:MaxGCPauseMillis=20", "-XX:TieredStopAtLevel=1"]
        java = ["java", *tuning, "-cp", os.pathsep.join([f"{jars()}/*", *self._plugins])]
        with self.log.open("wb") as log:
            if not (self.data / "logs/meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", "-t", self._cluster_id, "-c", config]
                command = [*java, *tool, *self._format_options]
                if subprocess.run(command, stdout=log, stderr=log).returncode:
                    raise RuntimeError(f"Kafka could not format its storage. See {self.log}.")
            self.process = subprocess.Popen([*java, "kafka.Kafka", config], stdout=log, stderr=log)
        deadline = time.monotonic() + timeout
        while b"Kafka Server started" not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"Kafka did not start. See {self.log}.")
            time.sleep(0.1)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one Kafka broker in the foreground.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, default=CACHE / "data")
    arguments = parser.parse_args()
    if problem := missing_tools():
        raise SystemExit(problem)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Other programs expect a broker to create topics on demand, as Kafka does by default.
    broker = Broker(arguments.data, arguments.port, {"auto.create.topics.enable": "true"})
    try:
        broker.start()
        print(f"Kafka is ready on {broker.address}, logging to {broker.log}", flush=True)
        assert broker.process
        raise SystemExit(broker.process.wait())
    except RuntimeError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass
    finally:
        broker.stop()


if __name__ == "__main__":
    main()
