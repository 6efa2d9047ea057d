"""`POST /v1/recommend` on real histories, under wrk, beside an empty aiohttp handler."""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.common import cost_of, default_file, json_events
from deploy.kafka.broker import free_port
from tests.support.commands import eventually
from tests.support.http import request
from tests.support.server import Servers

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
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, url]
    *figures, errors = re.search("result (.*)", subprocess.check_output(command, text=True))[
        1
    ].split()
    assert errors == "0"
    return list(map(float, figures))


def ingest(port: int, events: list[bytes], stop: threading.Event) -> None:
    started = time.monotonic()
    for start in range(0, len(events), INGESTED_AT_ONCE):
        if stop.wait(started + start / INGESTED_PER_SECOND - time.monotonic()):
            return
        body = b"[%b]" % b",".join(events[start : start + INGESTED_AT_ONCE])
        assert (
            request(port, "/v1/events", "POST", body.replace(b'"basket":"', b'"basket":"new '))[0]
            == 200
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to serve.")
    parser.add_argument("--file", type=Path, default=default_file())
    arguments, flags = parser.parse_known_args()
    events, empty_port = json_events(arguments.file), free_port()
    empty = subprocess.Popen(
        [sys.executable, "-m", "benchmarks.peers.empty_handler", str(empty_port)]
    )
    with tempfile.TemporaryDirectory() as name, Servers(Path(name)) as servers:
        bodies, flat_out, paced = (Path(name, each) for each in ("bodies", "all.lua", "paced.lua"))
        bodies.write_text("\n".join(questions(events)))
        flat_out.write_text(SCRIPT % bodies)
        paced.write_text(SCRIPT % bodies + PACED)
        cost_of("replay", arguments.file, "--state", Path(name, "state"), *flags)
        port = servers.start(*flags).port
        try:
            eventually(lambda: request(empty_port, "/readyz")[0])
            wrk(port, flat_out, 1)
            rates = [(wrk(port, flat_out, 2)[0], wrk(empty_port, flat_out, 2)[0]) for _ in range(5)]
        finally:
            empty.terminate()
        ours, theirs = map(median, zip(*rates, strict=True))
        print(f"Flat out: {ours:,.0f} a second, {ours / theirs:.2f} x an empty {theirs:,.0f}")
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
