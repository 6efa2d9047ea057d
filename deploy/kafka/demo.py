"""`make kafka-demo`: a broker, a worker and the bundled sample, from start to finish."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deploy.kafka.broker import Broker, missing_tools
from nextevent import samples

NEXTEVENT = [sys.executable, "-m", "nextevent"]


def say(words: str) -> None:
    print(f"\n== {words}", flush=True)


def show(broker: Broker, worker: subprocess.Popen[bytes]) -> None:
    def run(*arguments: object) -> list[str]:
        command = [*NEXTEVENT, *map(str, arguments), "--broker", broker.address]
        return subprocess.check_output(command, text=True).splitlines()

    def latest_totals() -> dict[int, dict]:
        records = map(json.loads, run("tail", "totals", "--no-follow", "--json"))
        return {record["partition"]: record for record in records}

    say("nextevent publish: a year of real grocery baskets")
    sent = json.loads(run("publish", samples.GROCERIES, "--json")[0])["events"]
    done = 0
    while done < sent:
        if worker.poll() is not None:
            raise SystemExit("The worker stopped. Its log is above.")
        time.sleep(1)
        totals = latest_totals()
        done = sum(each["events"] for each in totals.values())
        print(f"{done:,} of {sent:,} events processed", flush=True)

    say("nextevent tail: the last lists for one household")
    print(*run("tail", "--no-follow", "--subject", "1703")[-18:], sep="\n")
    say("nextevent tail accuracy")
    print(*run("tail", "accuracy", "--no-follow")[-5:], sep="\n")
    say("nextevent tail totals")
    lines = run("tail", "totals", "--no-follow")
    print(*sorted({line.partition(":")[0]: line for line in lines}.values()), sep="\n")


def main() -> None:
    if problem := missing_tools():
        raise SystemExit(problem)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Starting Apache Kafka")
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "kafka")) as broker:
        say("nextevent worker")
        flags = "--broker", broker.address, "--state", f"{folder}/state", "--log-level", "warning"
        worker = subprocess.Popen([*NEXTEVENT, "worker", *flags])
        try:
            show(broker, worker)
        finally:
            worker.terminate()
            worker.wait()


if __name__ == "__main__":
    main()
