"""Accuracy through Kafka at a steady pace, where the population's rows lag, beside replay's.

Flags that are not listed here, such as `--model blend --top 10`, go to replay and to the workers.
Name the files before them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import NEXTEVENT, basket_files
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster


def through_workers(cluster: Cluster, path: Path, events: int, rate: str) -> list[dict]:
    """Each partition's accuracy, once the running workers have handled the whole file."""
    flags = *map(str, cluster.flags), "--rate", rate
    subprocess.run([*NEXTEVENT, "publish", path, *flags], check=True)
    cluster.await_handled(events)
    return [totals["accuracy"]["main"] for totals in cluster.totals()]


def show_logs(cluster: Cluster) -> None:
    for worker in cluster.workers:
        print(worker.log.read_text(), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("files", nargs="*", type=Path, default=basket_files())
    parser.add_argument("--rate", default="5000", help="events a second")
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--logs", action="store_true", help="show the workers' logs")
    own, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")) as broker:
        for path in own.files:
            replay = [*NEXTEVENT, "replay", path, "--json", *flags]
            replayed = json.loads(subprocess.check_output(replay))
            with Cluster(broker, Path(folder), own.partitions) as cluster:
                try:
                    names = [f"{cluster.prefix}-{number}" for number in range(own.workers)]
                    cluster.start_ready(names, *flags)
                    parts = through_workers(cluster, path, replayed["events"], own.rate)
                finally:
                    if own.logs:
                        show_logs(cluster)
            embedded = replayed["accuracy"]["main"]
            correct = sum(part["avg_correct"] * part["baskets"] for part in parts)
            lagged = correct / embedded["baskets"]
            kept = lagged / embedded["avg_correct"]
            print(
                f"{path.name}: {lagged:.4f}, replay {embedded['avg_correct']:.4f}, kept {kept:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
