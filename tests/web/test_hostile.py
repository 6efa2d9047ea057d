"""Requests that are within the limits, or just past them, and must not harm anyone else."""

import asyncio
import gzip
import json
import random
import socket
import sys
import threading
import unicodedata
import zlib
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPResponse
from urllib.parse import quote

import pytest

from nextevent import Predictor
from nextevent.core.events import MOST_CHARACTERS_A_BYTE
from nextevent.errors import InputError
from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.embedded.standalone import Standalone
from nextevent.runtime.shard import Shard
from nextevent.settings.loading import load_settings
from nextevent.web.splitting import records_in
from nextevent.web.writing import PART_SIZE
from tests.support.cluster import WorkerProcess
from tests.support.commands import NEXTEVENT, eventually
from tests.support.events import add, close
from tests.support.server import Client, Servers, serve_in_process

ACCENTS = "a" + "\u0301" * 1_000 + "\u0316" * 1_000
HALF_A_REQUEST = b"GET /healthz HTTP/1.1\r\n"
PROBE = HALF_A_REQUEST + b"Host: localhost\r\n\r\n"


def upload_head(length):
    return b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def answer_on(client):
    response = HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read())


def rest_of(client):
    """All that arrives until the server closes. Raises TimeoutError if it never does."""
    received = bytearray()
    with suppress(ConnectionError):
        while block := client.recv(2**16):
            received += block
    return bytes(received)


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connected(port, sent):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port), 20))
            client.sendall(sent)
            return client

        yield connected


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("impatient")) as servers:
        yield Client(servers.start("--client-timeout", "1s", "--idle-timeout", "2s").port)


@pytest.fixture
def composed(monkeypatch):
    """The length of every text that is normalised."""
    lengths = []
    normalize = unicodedata.normalize

    def noting(form, text):
        lengths.append(len(text))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", noting)
    return lengths


class Noting(Standalone):
    """The real service, which notes how much it is given at once."""

    def __init__(self, runtime):
        super().__init__(runtime)
        self.sizes = []

    async def submit(self, batch, *rest):
        self.sizes.append(len(batch.events))
        return await super().submit(batch, *rest)

    async def update_catalogue(self, changes):
        self.sizes.append(len(changes))
        await super().update_catalogue(changes)


in_process = partial(serve_in_process, service_class=Noting)


def test_no_character_composes_from_more_than_the_bound_allows():
    characters = (chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    assert (
        max(len(unicodedata.normalize("NFD", each)) / len(each.encode()) for each in characters)
        == MOST_CHARACTERS_A_BYTE
    )


def test_an_id_that_fits_once_trimmed_and_composed_is_accepted():
    predictor = Predictor()
    predictor.learn("ann", ["milk", " " * 5_000 + "u\u0308\u0304" * 128 + "\xa0" * 5_000])
    assert [each.item for each in predictor.recommend("ann", ["milk"])] == ["\u01d6" * 128]


def test_the_library_refuses_a_long_id_without_composing_it(composed):
    predictor = Predictor()
    for call in (
        lambda: predictor.learn(ACCENTS, ["milk"]),
        lambda: predictor.recommend("ann", exclude=[ACCENTS]),
        lambda: predictor.update_catalogue([{"item": ACCENTS}]),
    ):
        with pytest.raises(InputError, match="--max-id-bytes"):
            call()
    assert max(composed) < len(ACCENTS)


def test_no_route_composes_a_long_id(composed):
    in_path = ACCENTS[:1_200]

    def calls(client):
        client.post(close(items=["milk"]))
        assert client.items(subject=ACCENTS, items=[ACCENTS], exclude=[ACCENTS]) == ["milk"]
        assert client.post(add(ACCENTS))["rejected"][0]["reason"] == "invalid-field"
        assert client.call("POST", "/v1/catalogue", [{"item": ACCENTS}])[0] == 400
        assert client.call("GET", f"/v1/subjects/{quote(in_path)}")[0] == 404
        assert client.call("DELETE", f"/v1/subjects/{quote(in_path)}")[0] == 400
        assert client.ok("GET", f"/dashboard/items?q={quote(in_path)}")["items"] == []

    service = in_process(calls)
    assert max(composed) < len(in_path)
    assert ACCENTS not in service.engine.vocabulary.names


def test_a_large_write_reaches_the_service_in_parts_and_gets_one_receipt():
    events = [add("x", subject=str(n)) if n % 3 else None for n in range(3_000)]
    listings = [{"item": n, "name": "Milk"} for n in range(3_000)]

    def calls(client):
        receipt = client.post(events)
        assert receipt["accepted"] == 2_000
        assert [each["index"] for each in receipt["rejected"]] == list(range(0, 3_000, 3))
        listed = [each["subject"] for each in receipt["recommendations"]]
        assert listed == [each["subject"] for each in events if each]
        assert client.post([]) == {"accepted": 0, "rejected": [], "recommendations": []}
        assert client.ok("POST", "/v1/catalogue", listings) == {"updated": 3_000}

    service = in_process(calls)
    assert max(service.sizes) == PART_SIZE
    assert len(service.engine.catalogue.listings) == 3_000


def test_a_large_write_that_is_refused_changes_nothing():
    def calls(client):
        cut_short = json.dumps([add("x")] * 3_000).encode()[:-1]
        assert client.call("POST", "/v1/events", cut_short)[0] == 400
        listings = [*({"item": n} for n in range(9_000)), {"item": "x", "price": -1}]
        status, answer = client.call("POST", "/v1/catalogue", listings)
        assert status == 400
        assert "`$[9000].price`" in answer["error"]["message"]

    assert in_process(calls).sizes == []


def test_splitting_agrees_with_the_standard_library():
    draw = random.Random(0)
    feeds = FeedDecoder(load_settings({}).inputs)

    def value(depth):
        text = "".join(draw.choices('\\"[]{},é\n', k=draw.randrange(6)))
        if not depth:
            return draw.choice([text, 0, None])
        return draw.choice([text, [value(depth - 1), value(0)], {text: value(depth - 1)}, []])

    for _ in range(30):
        values = [value(3) for _ in range(draw.randrange(8))]
        array = json.dumps(values, indent=draw.choice([None, 1]), ensure_ascii=False) + " \n"
        lines = draw.choice(["\n", "\r\n", "\r", "\n \n"]).join(map(json.dumps, values))
        for body, content_type in (array, "application/json"), (lines, "application/x-ndjson"):
            records = records_in(body.encode(), content_type, feeds, 0)
            assert list(map(json.loads, records)) == values


@pytest.mark.parametrize(
    ("start", "record", "end", "content_type"),
    [(b"[", b"0,", b"0]", "application/json"), (b"", b"0\n", b"", "application/x-ndjson")],
)
def test_too_many_records_are_refused(impatient, start, record, end, content_type):
    body = start + record * 2_000_000 + end
    status, answer = impatient.call("POST", "/v1/events", body, **{"Content-Type": content_type})
    assert status == 413
    assert "over 131072 records" in answer["error"]["message"]


def test_a_long_export_is_whole(impatient):
    baskets = [[f"{n}-{place}".ljust(200, "x") for place in range(10)] for n in range(100)]
    impatient.post([close(str(n), "long", items=items) for n, items in enumerate(baskets)])
    exported = impatient.ok("GET", "/v1/subjects/long")
    assert [basket["items"] for basket in exported["baskets"]] == baskets
    assert "timeline" not in exported


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-zlib.MAX_WBITS)),
    ],
)
def test_a_compressed_body_is_held_to_the_limit_once_inflated(impatient, encoding, compress):
    def status_of(body):
        return impatient.call("POST", "/v1/events", body, **{"Content-Encoding": encoding})[0]

    sound = json.dumps(close()).encode()
    assert status_of(compress(sound.ljust(2**22))) == 200
    assert status_of(compress(sound.ljust(2**22 + 1))) == 413
    assert status_of(compress(sound)[:-3]) == 400


def test_stalled_and_idle_clients_are_cut_off(impatient, connect):
    silent = connect(impatient.port, b"")
    half_sent = connect(impatient.port, HALF_A_REQUEST)
    idle = connect(impatient.port, PROBE)
    uploading = connect(impatient.port, upload_head(100) + b"[")
    status, answer = answer_on(uploading)
    assert (status, answer["error"]["code"]) == (408, "too-slow")
    assert rest_of(silent) == rest_of(half_sent) == rest_of(uploading) == b""
    assert rest_of(idle).startswith(b"HTTP/1.1 200")


def test_a_later_request_on_a_connection_has_the_same_deadline(servers, connect):
    server = servers.start("--client-timeout", "1s", "--idle-timeout", "1h")
    unused, half_sent = connect(server.port, PROBE), connect(server.port, PROBE)
    assert answer_on(unused)[0] == answer_on(half_sent)[0] == 200
    half_sent.sendall(HALF_A_REQUEST)
    assert rest_of(half_sent) == b""
    unused.sendall(PROBE)
    assert answer_on(unused)[0] == 200


def test_a_bug_is_a_500_that_does_not_quote_it(monkeypatch):
    def calls(client):
        monkeypatch.setattr(Shard, "answer", lambda *_: 1 / 0)
        status, answer = client.call("POST", "/v1/recommend")
        assert (status, answer["error"]["code"]) == (500, "internal")
        assert "zero" not in answer["error"]["message"]

    in_process(calls)


def test_a_client_that_never_reads_is_cut_off(impatient, connect):
    items = [str(n).ljust(250, "x") for n in range(1_000)]
    impatient.post([close(str(n), "unread", items=items) for n in range(8)])
    asking = b"GET /v1/subjects/unread HTTP/1.1\r\nHost: localhost\r\n\r\n"
    client = connect(impatient.port, asking * 20)

    def is_cut_off():
        try:
            client.send(b"\r\n")
        except ConnectionError:
            return True
        return False

    eventually(is_cut_off, 20)
    assert rest_of(client).count(b"HTTP/1.1 200") < 20


def test_stalled_uploads_do_not_keep_writes_out(servers, connect):
    server = servers.start("--max-queued-bytes", 50_000, "--client-timeout", "1h")
    client = Client(server.port)
    for _ in range(8):
        connect(server.port, upload_head(2**22) + b"[")

    def is_refused():
        status, _ = client.call("POST", "/v1/events", json.dumps(close()).ljust(20_000).encode())
        assert status in (200, 429)
        return status == 429

    assert not is_refused()

    # What has arrived does count, but only until its sender is seen to have stalled.
    nearly_whole = connect(server.port, upload_head(40_000) + b" " * 39_999)
    eventually(is_refused)
    assert client.items() == []
    assert client.post(close())["accepted"] == 1
    eventually(lambda: not is_refused())
    assert answer_on(nearly_whole)[0] == 408
    assert rest_of(nearly_whole) == b""
    assert "Traceback" not in server.log.read_text()


def test_half_sent_requests_past_the_file_limit_do_not_keep_probes_out(tmp_path, connect):
    command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *NEXTEVENT, "serve"]
    server = WorkerProcess([*command, "--client-timeout", "1h"], tmp_path / "state")
    try:
        eventually(server.is_ready)
        stalled = [connect(server.port, HALF_A_REQUEST) for _ in range(400)]
        assert server.get("/healthz")[0] == 200
        assert Client(server.port).post(close())["accepted"] == 1
        assert rest_of(stalled[0]) == b""
        stalled[-1].sendall(b"Host: localhost\r\n\r\n")
        assert answer_on(stalled[-1])[0] == 200
    finally:
        server.stop()
    assert "Too many open files" not in server.log.read_text()


def test_the_last_tenth_of_the_connections_is_kept_for_probes(monkeypatch, connect):
    waiting = []
    released = threading.Event()
    submit = Noting.submit

    async def held_up(self, batch):
        waiting.append(batch)
        while not released.is_set():
            await asyncio.sleep(0.01)
        return await submit(self, batch)

    monkeypatch.setattr(Noting, "submit", held_up)
    write = upload_head(2) + b"[]"
    question = write.replace(b"events", b"recommend").replace(b"[]", b"{}")

    def calls(client):
        try:
            asker = connect(client.port, question)
            assert answer_on(asker)[0] == 200
            writers = [connect(client.port, write) for _ in range(17)]
            eventually(lambda: len(waiting) == 17)
            asker.sendall(question)
            assert answer_on(asker)[0] == 200

            writers.append(connect(client.port, write))
            eventually(lambda: len(waiting) == 18)
            for sent in (question, write):
                asker.sendall(sent)
                status, answer = answer_on(asker)
                assert (status, answer["error"]["code"]) == (429, "busy")
            assert answer_on(connect(client.port, PROBE))[0] == 200
        finally:
            released.set()
        assert [answer_on(each)[0] for each in writers] == [200] * 18
        assert client.items() == []

    in_process(calls, max_connections=20)
