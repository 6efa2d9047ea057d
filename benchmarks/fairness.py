"""How long one hostile request, within the limits, delays other subjects.

A probe keeps asking for a list, and posting one add, for ordinary subjects while each case is sent
in turn. On Kafka an add is timed until its list is committed. The probe has a process of its own,
so that preparing a case cannot delay it. The exit status is 1 if any delay is over half a second.
"""

import argparse
import gzip
import itertools
import json
import multiprocessing
import resource
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, TopicPartition

from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster
from tests.support.events import add, close, event
from tests.support.server import Servers

ALLOWED_SECONDS = 0.5
PATIENCE_SECONDS = 600
PROBE_PAUSE_SECONDS = 0.01
ORDINARY_SUBJECTS = 16
CATALOGUE_ITEMS = 5_000

Case = tuple[str, Callable[[], int | None]]


class Sizes(NamedTuple):
    body: int
    record: int
    baskets: int
    basket_items: int
    half_sent: int
    linger_seconds: float
    """How long stalled clients stay, and how long the probe goes on after a case."""


FULL = Sizes(2**22, 2**18, baskets=2_000, basket_items=200, half_sent=1_100, linger_seconds=3)
QUICK = Sizes(2**15, 2**12, baskets=20, basket_items=20, half_sent=50, linger_seconds=0.1)


class Target(NamedTuple):
    port: int
    broker: str | None = None
    lists_topic: str = ""
    partitions: int = 0


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def call(port: int, method: str, path: str, body: bytes | None = None, headers=None) -> int:
    """The status, or 0 if there was no answer."""
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.read()
        return response.status
    except (OSError, HTTPException):
        return 0
    finally:
        connection.close()


class Delays(NamedTuple):
    recommend: float
    add: float
    failures: int


class Probe:
    """Ordinary shoppers. Each call is on a new connection, so it must also get in."""

    def __init__(self, target: Target) -> None:
        self._port = target.port
        self._rounds = 0
        self._consumer = None
        if target.broker:
            options = {"bootstrap.servers": target.broker, "group.id": "none", "log_level": 0}
            self._consumer = Consumer(options | {"fetch.wait.max.ms": 5})
            partitions = range(target.partitions)
            self._consumer.assign([TopicPartition(target.lists_topic, n, 0) for n in partitions])

    def round(self) -> Delays:
        self._rounds += 1
        subject = f"probe-{self._rounds % ORDINARY_SUBJECTS}"
        basket = f"basket-{self._rounds}"
        started = time.monotonic()
        asked = call(self._port, "POST", "/v1/recommend", compact({"subject": subject}))
        answered = time.monotonic()
        posted = call(self._port, "POST", "/v1/events", compact(add("milk", basket, subject)))
        is_listed = posted == 200 and self._await_list(subject, basket)
        failures = [asked == 200, is_listed].count(False)
        return Delays(answered - started, time.monotonic() - answered, failures)

    def _await_list(self, subject: str, basket: str) -> bool:
        if self._consumer is None:  # `serve` answers with the list.
            return True
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for record in self._consumer.consume(1000, 0.002):
                if record.key() == subject.encode() and f'"{basket}"'.encode() in record.value():
                    return True
        return False


def keep_probing(target: Target, pipe) -> None:
    """Whenever asked, finish a round for every subject, and send the worst since last asked."""
    probe = Probe(target)
    while True:
        rounds = []
        while not pipe.poll(PROBE_PAUSE_SECONDS):
            rounds.append(probe.round())
        pipe.recv()
        # These queue behind whatever the case has left in any partition.
        rounds += [probe.round() for _ in range(ORDINARY_SUBJECTS)]
        recommends, adds, failures = zip(*rounds, strict=True)
        pipe.send(Delays(max(recommends), max(adds), sum(failures)))


def filled(size: int, elements, start: bytes = b"[", end: bytes = b"]") -> bytes:
    """As many of the elements as fit in `size` bytes."""
    taken = []
    room = size - len(start) - len(end)
    for element in elements:
        room -= len(element) + 1
        if room < 0:
            break
        taken.append(element)
    return start + b",".join(taken) + end


def items_of(basket: int, count: int) -> list[str]:
    return [f"i{(basket * 37 + place * 7) % CATALOGUE_ITEMS}" for place in range(count)]


class Cases:
    """Each case is yielded once it is prepared, as its name and a call that gives its status."""

    def __init__(self, port: int, sizes: Sizes) -> None:
        self._port = port
        self._sizes = sizes

    def for_shops(self) -> Iterator[Case]:
        yield "nothing", lambda: None
        yield from self._identifiers()
        yield from self._stalled_clients()
        yield from self._bodies()
        yield from self._long_histories()

    def for_clinics(self) -> Iterator[Case]:
        """A shop's server refuses a Bundle without reading its entries."""
        for shown, key, element in (
            ("{}", b"entry", b"{}"),
            ("[]", b"x", b"[]"),
            # The two above have too many containers to be parsed at all.
            ("bare entries", b"entry", b'{"fullUrl":"a"}'),
        ):
            start = b'{"resourceType":"Bundle","%b":[' % key
            bundle = filled(self._sizes.body, itertools.repeat(element), start, b"]}")
            yield f"FHIR Bundle of {shown}", self._post("events", bundle)

    def _post(self, path: str, body: bytes, headers=None) -> Callable[[], int]:
        return lambda: call(self._port, "POST", f"/v1/{path}", body, headers)

    def _identifiers(self):
        def accents(pairs: int) -> str:
            return "a" + "\u0301" * pairs + "\u0316" * pairs

        size = self._sizes.body
        longest = accents(size // 4 - 16)
        many = [accents(190)] * min(2_000, size // 1600)
        yield (
            "recommend: subject of accents",
            self._post("recommend", compact({"subject": longest})),
        )
        question = compact({"items": many, "exclude": many})
        yield "recommend: lists of accents", self._post("recommend", question)
        added = compact(add(accents(self._sizes.record // 4 - 32)))
        yield "event: item of accents", self._post("events", added)
        yield "catalogue: item of accents", self._post("catalogue", compact({"item": longest}))

    def _stalled_clients(self):
        size = self._sizes.body
        head = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % size
        yield "8 uploads that stall at once", lambda: self._hold(8, head + b"[")
        yield "8 uploads that stall at the end", lambda: self._hold(8, head + b" " * (size - 1))
        count = self._sizes.half_sent
        yield (
            f"{count:,} half-sent requests",
            lambda: self._hold(count, b"GET /healthz HTTP/1.1\r\n"),
        )
        asking = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000
        yield "1,000 answers never read", lambda: self._hold(1, asking)

    def _hold(self, count: int, sent: bytes) -> None:
        with ExitStack() as stack:
            for _ in range(count):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", self._port)))
                with suppress(ConnectionError):
                    client.sendall(sent)
            time.sleep(self._sizes.linger_seconds)

    def _bodies(self):
        size = self._sizes.body
        zeros = itertools.repeat(b"0")
        empties = itertools.repeat(b"{}")
        yield "[0,0,...]", self._post("events", filled(size, zeros))
        yield "[0,0,...], as many as allowed", self._post("events", filled(size // 16, zeros))
        ndjson = {"Content-Type": "application/x-ndjson"}
        yield "tiny lines", self._post("events", b"0\n" * (size // 2), ndjson)
        yield "deep JSON", self._post("events", b"[" * (size // 2) + b"]" * (size // 2))
        yield "wide JSON", self._post("events", filled(size, empties, b'{"x":[', b"]}"))
        batch = filled(self._sizes.record, empties, b'{"batch":[', b"]}")
        yield '{"batch":[{},...]}', self._post("events", batch)
        bomb = gzip.compress(b" " * 64 * size)
        yield "gzip of 64 times the limit", self._post("events", bomb, {"Content-Encoding": "gzip"})
        question = filled(size, itertools.repeat(b'"ab"'), b'{"items":[', b"]}")
        yield "recommend: a full body of items", self._post("recommend", question)
        adds = (compact(add(f"i{n % 20}", "b", f"s{n // 20}")) for n in itertools.count())
        yield "adds, and their receipt", self._post("events", filled(size, adds))
        closes = (compact(close("b", f"c{n}", items=items_of(n, 600))) for n in itertools.count())
        yield "600-item closes", self._post("events", filled(size, closes))
        listings = (compact({"item": n, "price": 1}) for n in itertools.count())
        yield "catalogue update", self._post("catalogue", filled(size, listings))

    def _long_histories(self):
        count = self._sizes.basket_items
        for subject in ("first", "second", "third"):
            for start in range(0, self._sizes.baskets, 100):
                numbers = range(start, min(start + 100, self._sizes.baskets))
                self._prepare(
                    [close(f"{subject}{n}", subject, items=items_of(n, count)) for n in numbers]
                )
        yield "long history: export", lambda: call(self._port, "GET", "/v1/subjects/first")
        question = compact({"subject": "first", "items": items_of(0, 10 * count), "top": 1000})
        yield "long history: recommend, longest list", self._post("recommend", question)
        self._prepare([add(item, "cart", "first") for item in items_of(0, count)])
        added = compact(add("one-more", "cart", "first"))
        yield "long history: add to a full cart", self._post("events", added)
        merge = compact(event("subjects-merged", "second", into="first"))
        yield "long history: merge two", self._post("events", merge)
        yield "long history: erase", lambda: call(self._port, "DELETE", "/v1/subjects/third")

    def _prepare(self, events: list[dict]) -> None:
        if (status := self._post("events", compact(events))()) != 200:
            raise SystemExit(f"Preparing a case got status {status}.")


def await_quiet(server: psutil.Process, seconds: float) -> None:
    """Until the server has little to do but answer the probe, or a long time has passed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.cpu_percent(seconds) > 75 and time.monotonic() < deadline:
        pass


def measure(target: Target, server: psutil.Process, cases, sizes: Sizes, only: str) -> bool:
    """Prints a line for each case, and returns whether all were fair."""
    context = multiprocessing.get_context("spawn")
    pipe, probes_end = context.Pipe()
    probe = context.Process(target=keep_probing, args=(target, probes_end), daemon=True)
    probe.start()
    probes_end.close()

    def worst_delays() -> Delays:
        await_quiet(server, sizes.linger_seconds)
        pipe.send(None)
        return pipe.recv()

    are_fair = True
    try:
        for name, send in cases(Cases(target.port, sizes)):
            if only not in name:
                continue
            worst_delays()  # Those of preparing the case do not count.
            status = send()
            worst = worst_delays()
            is_fair = max(worst.recommend, worst.add) <= ALLOWED_SECONDS and not worst.failures
            are_fair &= is_fair
            print(
                f"{name:40}{'-' if status is None else status:>7}{1000 * worst.recommend:14,.0f}"
                f"{1000 * worst.add:9,.0f}{worst.failures:8}{server.memory_info().rss / 1e6:10,.0f}"
                f"{'' if is_fair else '  unfair'}",
                flush=True,
            )
    finally:
        probe.terminate()
    return are_fair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the server.")
    parser.add_argument("--kafka", action="store_true", help="measure a worker, not serve")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    arguments, flags = parser.parse_known_args()
    # The half-sent requests need more files than a shell usually allows.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * FULL.half_sent), hard))
    print(f"{'case':40}{'status':>7}{'recommend ms':>14}{'add ms':>9}{'failed':>8}{'MB after':>10}")
    are_fair = run(Cases.for_shops, arguments, flags)
    # As visits, so that the probe's adds get lists as a shopper's do.
    are_fair &= run(Cases.for_clinics, arguments, [*flags, "--profile", "clinical", "--visits"])
    raise SystemExit(0 if are_fair else 1)


def run(cases, arguments: argparse.Namespace, flags: list[str]) -> bool:
    """Measure the cases on a server of their own."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if arguments.kafka:
            broker = stack.enter_context(Broker(folder / "broker"))
            cluster = stack.enter_context(Cluster(broker, folder))
            (server,) = cluster.start_ready(["worker"], *flags)
            topic = f"{cluster.prefix}.recommendations"
            target = Target(server.port, broker.address, topic, cluster.partitions)
        else:
            server = stack.enter_context(Servers(folder)).start(*flags)
            target = Target(server.port)
        sizes = QUICK if arguments.quick else FULL
        return measure(target, psutil.Process(server.process.pid), cases, sizes, arguments.only)


if __name__ == "__main__":
    main()
