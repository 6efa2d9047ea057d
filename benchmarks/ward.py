"""What `/v1/at-risk` costs among many patients, and how long it holds up events meanwhile."""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from nextevent.core.events import ADDED, DESCRIBED, Batch
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from nextevent.timelines.events import PatientEvent
from tests.support.cohorts import at
from tests.support.server import Client, Servers

CODES = [f"code {number}" for number in range(500)]
WEIGHTS = [1 / (rank + 5) for rank in range(len(CODES))]
DAYS = 365
WARD = 1000


def fill(state: Path, patients: int) -> None:
    """The last patients to come are on one ward, and all others on another."""
    draw = random.Random(0)
    settings = load_settings({"profile": "clinical", "horizon": "30d", "follow_up": "complete"})
    with Embedded(settings, state, "serving") as runtime:
        for start in range(0, patients, WARD):
            events = []
            for number in range(start, start + WARD):
                who, day = f"p{number}", DAYS * number / patients
                ward = "east" if number >= patients - WARD else "west"
                events.append(PatientEvent(DESCRIBED, who, time=at(day), location=ward))
                for item, delay in zip(draw.choices(CODES, WEIGHTS, k=3), (0, 0, 1), strict=True):
                    when = at(day + delay)
                    events.append(PatientEvent(ADDED, who, item=item, time=when, backfill=True))
            runtime.process(Batch.of(events))
    Embedded(settings, state).close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder)) as servers:
        fill(Path(folder, "state"), parser.parse_args().patients)
        server = servers.start()
        process, client = psutil.Process(server.process.pid), Client(server.port)
        print(f"Before: {process.memory_info().rss / 1e6:.0f} MB")
        for location in ("east", "west"):
            asked = {"outcome": CODES[0], "location": location}
            cpu, waits, memory = sum(process.cpu_times()[:2]), [], []
            with ThreadPoolExecutor() as pool:
                ranking = pool.submit(client.ok, "POST", "/v1/at-risk", asked)
                while not ranking.done():
                    started = time.monotonic()
                    client.post(
                        [{"type": ADDED, "subject": "probe", "item": CODES[1], "time": at(0)}]
                    )
                    waits.append(time.monotonic() - started)
                    memory.append(process.memory_info().rss / 1e6)
                    time.sleep(0.05)
            cpu = sum(process.cpu_times()[:2]) - cpu
            print(
                f"{ranking.result()['statuses']}: {cpu:.1f} CPU-s, at most {max(memory):.0f} MB, "
                f"and an event waited at most {1000 * max(waits):.0f} ms"
            )


if __name__ == "__main__":
    main()
