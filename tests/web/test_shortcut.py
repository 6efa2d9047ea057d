"""The shortcut for `/v1/recommend` is taken, and nobody can tell it from the route."""

import json
import os
import re
import socket
from contextlib import contextmanager

import pytest

from nextevent.runtime.shard import Shard
from nextevent.web.api import Api
from tests.support.events import close
from tests.support.server import Client
from tests.web.test_hostile import in_process

QUESTION = json.dumps({"subject": "ann", "items": ["salsa"]}).encode()


def asking(body=QUESTION, start="POST /v1/recommend HTTP/1.1", **changes):
    headers = {"Host": "localhost", "Content-Length": len(body)} | changes
    lines = [start, *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


@contextmanager
def conversation(port):
    """Gives a function that sends bytes, and returns so many whole answers without their dates."""
    with socket.create_connection(("127.0.0.1", port), 20) as client, client.makefile("rb") as file:

        def answer():
            head = b"".join(iter(lambda: file.readline() or b"\r\n", b"\r\n"))
            length = re.search(rb"Content-Length: (\d+)", head)
            body = file.read(int(length[1])) if length else b""
            return re.sub(rb"(?<=Date: ).* GMT", b"", head) + b"\r\n" + body

        def exchange(sent, count=1):
            client.sendall(sent)
            return [answer() for _ in range(count)]

        # A first request can arrive before aiohttp waits for one, and then goes by the route.
        exchange(asking(b"", "GET /healthz HTTP/1.1"))
        yield exchange


@pytest.fixture
def routed(monkeypatch):
    """The questions that have come by the route."""
    requests = []
    recommend = Api.recommend

    async def noting(self, request):
        requests.append(request)
        return await recommend(self, request)

    monkeypatch.setattr(Api, "recommend", noting)
    return requests


@pytest.mark.parametrize(
    "question",
    [
        {},
        {"subject": " ann", "items": ["salsa\xa0", 7, "unknown"], "top": 2},
        {"subject": "ann", "exclude": ["cafe\u0301"], "contributions": True},
    ],
)
def test_it_gives_the_bytes_that_the_route_gives(routed, question):
    def calls(client):
        client.post(close(subject="ann", items=["salsa", "chips", "caf\xe9", "7"]))
        body = json.dumps(question).encode()
        with conversation(client.port) as exchange:
            quick = exchange(asking(body))
            assert not routed
            assert quick == exchange(asking(body, Content_Encoding="identity"))
            assert len(routed) == 1
            assert b'"chips"' in quick[0]

    in_process(calls)


def test_questions_keep_their_place_among_other_requests():
    def calls(client):
        with conversation(client.port) as exchange:
            write = asking(
                json.dumps(close(subject="ann", items=["salsa", "chips"])).encode(),
                "POST /v1/events HTTP/1.1",
            )
            # More than aiohttp lets wait on one connection, had it not been told of the answers.
            (empty,) = {exchange(asking())[0] for _ in range(100)}
            assert exchange(asking() + write[:30]) == [empty]
            receipt, learned = exchange(write[30:] + asking(), count=2)
            assert b'"accepted":1' in receipt
            assert b'"chips"' in learned
            assert exchange(asking() + asking()[:-5]) == [learned]
            assert exchange(asking()[-5:]) == [learned]
            assert exchange(asking() * 3, count=3) == [learned] * 3

    in_process(calls)


def test_it_lets_through_nothing_that_the_route_refuses(servers):
    flags = "--max-body-bytes", 2_000, "--cors-origin", "http://shop.example"
    server = servers.start(*flags, environment=os.environ | {"NEXTEVENT_READ_TOKEN": "secret"})
    assert Client(server.port, "secret").items() == []
    token = {"Authorization": "Bearer secret"}
    for sent, expected in [
        (asking(**token), b" 200 "),
        (asking(), b" 401 "),
        (asking(Authorization="Bearer secre"), b" 401 "),
        (asking(b'{"top": 0}', **token), b" 400 "),
        (asking(QUESTION.ljust(2_001), **token), b" 413 "),
        (asking(Content_Encoding="br", **token), b" 400 "),
        (asking(Nextevent_Relayed="another", **token), b" 421 "),
        (asking(start="PUT /v1/recommend HTTP/1.1", **token), b" 405 "),
        (asking(start="POST /v1/events HTTP/1.1", **token), b" 403 "),
        (asking(start="POST /v1/recommend HTTP/1.0", **token), b"HTTP/1.0 200 "),
        (asking(Connection="close", **token), b"Connection: close"),
        (asking(Expect="100-continue", **token), b" 100 "),
        (asking(Origin="http://shop.example", **token), b"Allow-Origin: http://shop.example"),
    ]:
        with conversation(server.port) as exchange:
            assert expected in exchange(sent)[0], sent[:200]


def test_without_a_token_it_checks_the_host_and_a_bug_is_a_500(monkeypatch):
    def calls(client):
        with conversation(client.port) as exchange:
            assert b" 403 " in exchange(asking(Host="shop.example"))[0]
            assert b" 403 " in exchange(asking(Origin="http://shop.example"))[0]
            monkeypatch.setattr(Shard, "answer", lambda *_: 1 / 0)
            assert b'"code":"internal"' in exchange(asking())[0]

    in_process(calls)
