"""Accuracy through Kafka at a steady pace, where the population's rows lag, beside replay's."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.accuracy import default_files
from benchmarks.common import NEXTEVENT
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=default_files())
    parser.add_argument("--rate", default="5000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")) as broker:
        for path in arguments.files:
            replayed = json.loads(subprocess.check_output([*NEXTEVENT, "replay", path, "--json"]))
            with Cluster(broker, Path(folder)) as cluster:
                cluster.start_ready([cluster.prefix])
                flags = *map(str, cluster.flags), "--rate", arguments.rate
                subprocess.run([*NEXTEVENT, "publish", path, *flags], check=True)
                cluster.await_handled(replayed["events"])
                parts = [totals["accuracy"]["main"] for totals in cluster.totals()]
            correct = sum(part["avg_correct"] * part["baskets"] for part in parts)
            main = replayed["accuracy"]["main"]
            print(f"{path.name}: {correct / main['baskets']:.4f}, replay {main['avg_correct']:.4f}")


if __name__ == "__main__":
    main()
