"""The catalogue and the write token over HTTP, for `serve` and for workers alike."""

import json
import os
import time

import pytest

from tests.core.test_catalogue_stored import ANTACID, REST, write
from tests.support.cluster import Cluster
from tests.support.commands import eventually, read_records
from tests.support.events import add, close, event
from tests.support.forked import fork
from tests.support.server import Client, Servers, serve_in_process

TOKENS = {f"NEXTEVENT_{scope.upper()}_TOKEN": scope for scope in ("admin", "read", "write")}
GUARD = "--sensitive", "category:pharmacy"


@pytest.fixture(scope="module", params=["serve", "worker"])
def running(request, tmp_path_factory):
    """The server's process, and the catalogue file that it follows."""
    folder = tmp_path_factory.mktemp("catalogue")
    file = folder / "items.csv"
    flags = "--catalogue", write(file, ANTACID + REST), *GUARD, "--audit-file", folder / "audit"
    environment = os.environ | TOKENS
    if request.param == "serve":
        with Servers(folder, launch=fork) as servers:
            yield servers.start(*flags, environment=environment), file
        return
    with Cluster(request.getfixturevalue("broker"), folder, 2, launch=fork) as cluster:
        worker = cluster.start("a", *flags, environment=environment)
        eventually(worker.is_ready)
        yield worker, file


def baskets(admin, subject):
    status, answer = admin.call("GET", f"/v1/subjects/{subject}")
    return [basket["items"] for basket in answer["baskets"]] if status == 200 else None


def test_a_listing_is_read_changed_by_the_latest_word_and_deleted(running):
    server, file = running
    admin = Client(server.port, "admin")
    admin.post(close(subject="shopper", items=["antacid", "milk", "tea", "bag"]))

    def offered():
        return set(admin.items(subject="shopper"))

    eventually(lambda: offered() == {"milk", "tea", "bag"})
    # The file is changed first, so the update's price is the later word.
    write(file, ANTACID + "milk,Milk,dairy,1,yes,\ntea,Green tea,drinks,4,yes,\n")
    changes = [{"item": "tea", "price": 5}, {"item": "tea", "store": "north", "available": True}]
    assert admin.ok("POST", "/v1/catalogue", changes) == {"updated": 2}
    tea = {"item": "tea", "name": "Green tea", "category": "drinks", "available": True}
    assert admin.ok("GET", "/v1/catalogue/tea") == tea | {"price": 5}
    assert admin.ok("GET", "/v1/catalogue/tea?store=north") == changes[1]

    assert admin.call("DELETE", "/v1/catalogue/tea?stor=north")[0] == 400
    assert Client(server.port, "read").call("DELETE", "/v1/catalogue/tea")[0] == 403
    assert admin.ok("DELETE", "/v1/catalogue/tea") == {"deleted": 2}
    assert admin.ok("DELETE", "/v1/catalogue/antacid") == {"deleted": 1}
    assert [admin.call("GET", f"/v1/catalogue/{item}")[0] for item in ("tea", "bag")] == [404, 404]

    # Neither a new price in its row nor a misspelt field brings the tea back.
    write(file, ANTACID + "milk,Milk,dairy,1,no,\ntea,Green tea,drinks,6,yes,\n")
    changes = [{"item": "tea", "availble": False}, {"item": "antacid", "price": 1, "colour": 1}]
    receipt = admin.ok("POST", "/v1/catalogue", changes)
    assert receipt == {"updated": 1, "ignored": ["availble", "colour"]}
    assert offered() == {"bag"}
    assert admin.items(subject="shopper", categories=["pharmacy"]) == ["antacid"]


def test_refused_posts_are_counted_with_their_cause(running):
    server, _ = running
    admin = Client(server.port, "admin")

    def counted():
        lines = admin.ok("GET", "/metrics").splitlines()
        samples = [each.split('"') for each in lines if each.startswith("nextevent_refused_posts")]
        return {cause: float(rest.split()[-1]) for _, cause, rest in samples}

    before = counted()
    erasure = event("subject-erased", "kept")
    for token, status in ((None, 401), ("stale", 401), ("read", 403), ("write", 403)):
        assert Client(server.port, token).call("POST", "/v1/events", erasure)[0] == status
    causes = "no-token", "wrong-token", "wrong-scope", "forbidden-event"
    assert {cause: counted()[cause] - before[cause] for cause in causes} == dict.fromkeys(causes, 1)
    eventually(
        lambda: set(causes) <= admin.ok("GET", "/dashboard/overview")["refused_posts"].keys()
    )


def test_a_forbidden_event_is_rejected_and_the_others_are_taken(running):
    server, file = running
    admin = Client(server.port, "admin")
    merge = event("subjects-merged", "kept", into="other")
    first, last = (close(item, "kept", items=[item]) for item in "ab")
    receipt = Client(server.port, "write").post(
        [first, event("subject-erased", "kept"), merge, last]
    )
    assert receipt["accepted"] == 2
    assert [(r["index"], r["reason"]) for r in receipt["rejected"]] == [
        (1, "forbidden"),
        (2, "forbidden"),
    ]
    eventually(lambda: baskets(admin, "kept") == [["a"], ["b"]])
    lines = read_records(file.with_name("audit"))
    removals = {(e["action"], e["outcome"]) for e in lines if e["action"] in ("erase", "merge")}
    assert removals == {("erase", "forbidden"), ("merge", "forbidden")}


def test_segments_traffic_is_taken_and_merges_guests_but_no_customer(running):
    server, _ = running
    admin, writer = Client(server.port, "admin"), Client(server.port, "write")

    def order(item, **who):
        products = {"products": [{"product_id": item}]}
        return {"type": "track", "event": "Order Completed", "properties": products, **who}

    messages = [
        {"type": "page", "anonymousId": "phone"},
        order("a", anonymousId="phone"),
        {"type": "identify", "anonymousId": "phone", "userId": "cy"},
        {"type": "identify", "userId": "cy", "traits": {"plan": "gold"}},
        order("b", anonymousId="laptop"),
        {"type": "alias", "previousId": "laptop", "userId": "cy"},
        order("c", anonymousId="tablet", userId="di"),
    ]
    receipt = writer.post({"batch": messages})
    assert (receipt["accepted"], receipt["rejected"]) == (len(messages), [])
    eventually(lambda: sorted(baskets(admin, "cy") or ()) == [["a"], ["b"]])

    # An order under a customer's id as the anonymous one does not make the customer a guest.
    mixed_up = [order("d", anonymousId="di")]
    mixed_up += [{"type": "identify", "anonymousId": who, "userId": "ed"} for who in ("cy", "di")]
    writer.post({"batch": mixed_up})
    eventually(
        lambda: admin.ok("GET", "/v1/accuracy")["rejected_by_reason"].get("forbidden", 0) > 1
    )
    assert [len(baskets(admin, who) or ()) for who in ("cy", "di", "ed")] == [2, 2, 0]
    admin.post({"type": "alias", "previousId": "di", "userId": "ed"})
    eventually(lambda: baskets(admin, "ed") == [["c"], ["d"]])


def test_a_receipt_counts_what_was_ignored():
    def calls(client):
        assert "ignored" not in client.post(add("a", id="1"))
        events = [*[add("a", id="1")] * 1500, {"type": "page", "userId": "ann"}, add("b")]
        assert client.post(events)["ignored"] == {"repeated-id": 1500, "other-event": 1}

    serve_in_process(calls)


def test_a_pipeline_keeps_its_catalogue_without_the_file(broker, nextevent, tmp_path):
    file = tmp_path / "items.csv"
    flags = "--catalogue", write(file, ANTACID + REST + "gin,Gin,drinks,9,no,\n")
    items = ["antacid", "milk", "tea", "gin", "bag"]

    def listed(*place):
        out = tmp_path / f"{time.monotonic_ns()}.jsonl"
        assert nextevent("lists", "--placement", "next", "--out", out, *GUARD, *place).status == 0
        return {each["item"] for each in read_records(out)[0]["items"]}

    with Cluster(broker, tmp_path, 2, launch=fork) as cluster:
        (first,) = cluster.start_ready("a", *flags, *GUARD)
        cluster.send([close(items=items)])
        cluster.send([json.dumps({"item": "milk", "available": False})], "catalogue", key="milk")
        cluster.send([None], "catalogue", key="antacid")
        cluster.send([json.dumps({"item": "antacid", "price": 1})], "catalogue", key="antacid")
        cluster.await_handled(1)
        first.stop()

        slip = cluster.start("b", *flags, "--sensitive", "category:farmacy")
        assert slip.process.wait(60) != 0
        assert "Did you mean category:Pharmacy?" in slip.log.read_text()

        # The tea's row goes, and the gin's stock is blanked. The milk's row is no new word.
        write(file, ANTACID + "milk,Milk,dairy,1,yes,\ngin,Gin,drinks,9,,\n")
        (second,) = cluster.start_ready("c", *flags, *GUARD)
        assert set(Client(second.port).items(subject="ann")) == {"gin", "bag"}
        file.unlink()
        assert listed(*cluster.flags) == {"gin", "bag"}
        assert nextevent("backup", tmp_path / "backup", *cluster.flags).status == 0
    restored = Cluster(broker, tmp_path, 1)
    assert nextevent("restore", tmp_path / "backup", *restored.flags).status == 0
    assert listed(*restored.flags) == {"gin", "bag"}
