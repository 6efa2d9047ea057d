"""`POST /v1/recommend` with a token, on real histories, under wrk, beside an empty handler."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.common import cost_of, default_file, json_events
from deploy.kafka.broker import free_port
from tests.support.commands import eventually
from tests.support.http import request
from tests.support.server import Servers

TOKEN = "benchmark"
BEARER = f"Bearer {TOKEN}"
SCRIPT = """
local requests, sent = {}, 0
function init()
  for body in io.lines("%s") do requests[#requests + 1] = wrk.format("POST", nil, nil, body) end
end
function request() sent = sent + 1; return requests[sent %% #requests + 1] end
function done(summary, latency)
  print(string.format("result %%f %%f %%f %%d", 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, summary.errors.status))
end
"""
# wrk has no fixed rate. So many connections, each resting about 15 ms, send about 1,000 a second.
PACED, CONNECTIONS = "function delay() return math.random(0, 29) end", 16
INGESTED_PER_SECOND, INGESTED_AT_ONCE = 2000, 20
ROUNDS = 5
ROUND_SECONDS = 2


class Server(NamedTuple):
    port: int
    pid: int


def questions(events: list[bytes]) -> list[str]:
    """Real baskets, each cut off at a random step."""
    baskets, draw = defaultdict(list), random.Random(0)
    for event in map(json.loads, events):
        if "item" in event:
            baskets[event["subject"], event["basket"]].append(event["item"])
    return [
        json.dumps({"subject": subject, "items": items[: draw.randint(1, len(items))]})
        for (subject, _), items in draw.sample(list(baskets.items()), 5000)
    ]


def wrk(port: int, script: Path, seconds: int) -> list[float]:
    url = f"http://127.0.0.1:{port}/v1/recommend"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script]
    command += ["-H", f"Authorization: {BEARER}", url]
    printed = subprocess.check_output(command, text=True)
    *figures, errors = re.search("result (.*)", printed)[1].split()
    assert errors == "0"
    return list(map(float, figures))


def ingest(port: int, events: list[bytes], stop: threading.Event) -> None:
    started = time.monotonic()
    for start in range(0, len(events), INGESTED_AT_ONCE):
        if stop.wait(started + start / INGESTED_PER_SECOND - time.monotonic()):
            return
        body = b"[%b]" % b",".join(events[start : start + INGESTED_AT_ONCE])
        renamed = body.replace(b'"basket":"', b'"basket":"new ')
        assert request(port, "/v1/events", "POST", renamed, {"Authorization": BEARER})[0] == 200


@contextmanager
def empty_handler(*flags: str) -> Iterator[Server]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.peers.empty_handler", str(port), *flags]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: request(port, "/readyz")[0])
            yield Server(port, process.pid)
        finally:
            process.terminate()


def rate_and_cost(server: Server, script: Path) -> tuple[float, float]:
    """Requests a second, and the server's CPU-µs for each."""
    process = psutil.Process(server.pid)
    before = process.cpu_times()
    rate, *_ = wrk(server.port, script, ROUND_SECONDS)
    after = process.cpu_times()
    cpu_seconds = after.user + after.system - before.user - before.system
    return rate, 1e6 * cpu_seconds / (rate * ROUND_SECONDS)


def compare_flat_out(ours: Server, script: Path) -> None:
    """The servers take turns, so that a noisy machine slows them alike."""
    with empty_handler() as plain, empty_handler("--uvloop") as on_uvloop:
        servers = {"serve": ours, "an empty handler": plain, "the same on uvloop": on_uvloop}
        wrk(ours.port, script, 3)  # Reads the subjects and the rows from the disk.
        rounds = {name: [] for name in servers}
        for _ in range(ROUNDS):
            for name, server in servers.items():
                rounds[name].append(rate_and_cost(server, script))
    our_rate = median(rate for rate, _ in rounds["serve"])
    for name, results in rounds.items():
        rate, cost = map(median, zip(*results, strict=True))
        share = "" if name == "serve" else f"; serve has {our_rate / rate:.2f} of that rate"
        print(f"Flat out, {name}: {rate:,.0f} a second, {cost:.0f} CPU-µs each{share}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to serve.")
    parser.add_argument("--file", type=Path, default=default_file())
    arguments, flags = parser.parse_known_args()
    events = json_events(arguments.file)
    with tempfile.TemporaryDirectory() as name, Servers(Path(name)) as servers:
        bodies, flat_out, paced = (Path(name, each) for each in ("bodies", "all.lua", "paced.lua"))
        bodies.write_text("\n".join(questions(events)))
        flat_out.write_text(SCRIPT % bodies)
        paced.write_text(SCRIPT % bodies + PACED)
        cost_of("replay", arguments.file, "--state", Path(name, "state"), *flags)
        serving = servers.start(*flags, environment=os.environ | {"NEXTEVENT_ADMIN_TOKEN": TOKEN})
        port = serving.port
        compare_flat_out(Server(port, serving.process.pid), flat_out)
        line = "{}: {:,.0f} a second, p50 {:.1f} ms, p99 {:.1f} ms"
        print(line.format("Paced", *wrk(port, paced, 10)))
        threading.Thread(target=ingest, args=(port, events, stop := threading.Event())).start()
        doing = f"ingesting {INGESTED_PER_SECOND:,} events a second"
        print(line.format(f"Paced, {doing}", *wrk(port, paced, 10)))
        print(line.format(f"Flat out, {doing}", *wrk(port, flat_out, 5)))
        stop.set()
        time.sleep(1)


if __name__ == "__main__":
    main()
