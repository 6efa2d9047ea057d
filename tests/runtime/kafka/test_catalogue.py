"""A catalogue update sets only the fields that it gives, before compaction and after it."""

import json
import random
from types import SimpleNamespace

import msgspec
from confluent_kafka.admin import AdminClient, NewTopic

from nextevent.core.catalogue.ledger import is_listing_key, updates
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Listing
from nextevent.io.catalogue import read_catalogue
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.topics.catalogue import CatalogueTopic
from nextevent.settings import Settings
from tests.support.commands import eventually, read_records
from tests.support.events import close


def new_reader():
    return CatalogueTopic("catalogue", EventDecoder(Settings().records))


def read(records):
    reader = new_reader()
    reader.take(0, records)
    return {each.key: msgspec.to_builtins(each) for each in reader.listings()}


def compacted(records, before):
    """What the broker leaves when it has cleaned the first so many."""
    last = {record.key: record for record in records[:before]}
    return [record for record in records[:before] if last[record.key] is record] + records[before:]


def test_late_underlays_undo_nothing_and_compaction_loses_nothing():
    for seed in range(120):
        check_random_updates(random.Random(seed))


def check_random_updates(chance):
    log = []
    expected = {}
    delayed = []
    worker = new_reader()
    worker_position = 0

    def append(key, value, headers=()):
        log.append(SimpleNamespace(offset=len(log), key=key, value=value, headers=headers))

    def deliver(outbox):
        for messages in outbox.messages.values():
            for message in messages:
                append(*message)

    def catch_up():
        nonlocal worker_position
        worker.take(0, log[worker_position:])
        worker_position = len(log)
        lacking = worker.lacking_underlays(100)
        delayed.append(Outbox())
        worker.write_underlays(delayed[-1], lacking)
        worker.note_sent(lacking)

    for _ in range(30):
        item = chance.choice("ab")
        about = chance.choice([{"item": item}, {"item": item, "store": "north"}])
        key = "\0".join(about.values())
        fields = {"name": str(chance.random()), "price": chance.randrange(3), "available": False}
        change = about | dict(chance.sample(sorted(fields.items()), chance.randrange(3)))
        step = chance.choice(["direct", "by item", "api", "withdraw", "junk", "read", "deliver"])
        if step in ("direct", "by item", "api"):
            expected[key] = expected.get(key, {}) | change
        if step == "direct":
            append(key.encode(), json.dumps(change).encode())
        elif step == "by item":
            append(item.encode(), json.dumps(change).encode())
        elif step == "api":
            worker.write(outbox := Outbox(), updates([Listing(**change)]))
            deliver(outbox)
        elif step == "withdraw":
            expected.pop(key, None)
            append(key.encode(), None)
        elif step == "junk":
            append(key.encode(), b"{broken")
        elif step == "read":
            catch_up()
        elif delayed:
            deliver(delayed.pop(chance.randrange(len(delayed))))
        assert read(log) == expected

    for _ in range(2):
        while delayed:
            deliver(delayed.pop())
        catch_up()
    assert [outbox.messages for outbox in delayed] == [{}]
    for before in range(len(log) + 1):
        assert read(compacted(log, before)) == expected


def test_a_later_row_of_a_file_keeps_what_it_leaves_empty(tmp_path):
    (tmp_path / "items.csv").write_text("item,category,price\ngin,alcohol,20\ngin,,18\n")
    listings = read_catalogue(tmp_path / "items.csv", Settings().inputs)
    assert listings == {"gin": Listing("gin", category="alcohol", price=18)}


def test_partial_updates_survive_a_real_compaction(cluster, nextevent, tmp_path):
    config = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = NewTopic(f"{cluster.prefix}.catalogue", 1, config=config)
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    admin.create_topics([topic])[topic.topic].result()

    def publish(table):
        (tmp_path / "items.csv").write_text(table)
        nextevent.json("publish", "--catalogue", tmp_path / "items.csv", *cluster.flags)

    def last_records():
        latest = cluster.latest("catalogue").items()
        return {k: json.loads(value) for (_, k), value in latest if is_listing_key(k.decode())}

    # No worker runs yet, so `publish` alone must keep these whole.
    publish("item,name,category,price,store\ngin,Gin,alcohol,,\ntea,Tea,,,\ntea,,,3,north\n")
    publish("item,stock\ngin,5\n")
    gin = {"item": "gin", "name": "Gin", "category": "alcohol", "available": True}
    assert last_records()[b"gin"] == gin

    cluster.start_ready("a")
    cluster.send([close(items=["gin", "tea", "milk"])])
    north = {"item": "tea", "store": "north", "available": False}
    # The key of the second names no store, so compaction would also take tea's own listing.
    producer = cluster.producer()
    for change in ({"item": "gin", "price": 20}, north):
        producer.produce(topic.topic, json.dumps(change), key=change["item"])
    assert producer.flush(60) == 0
    whole = {
        b"gin": gin | {"price": 20},
        b"tea": {"item": "tea", "name": "Tea"},
        b"tea\0north": north | {"price": 3},
    }
    eventually(lambda: last_records() == whole, 30)

    def is_compacted():
        # Only a write makes the broker close a segment.
        cluster.send([None], "catalogue", key="filler")
        return sum(record.key() in whole for record in cluster.read("catalogue")) == len(whole)

    eventually(is_compacted, 60, every=0.2)
    assert last_records() == whole
    cluster.await_handled(1)
    out = tmp_path / "lists.jsonl"
    flags = "--placement", "next", "--block", "category:alcohol", "--store", "north"
    assert nextevent("lists", *flags, "--out", out, *cluster.flags).status == 0
    (answer,) = read_records(out)
    assert [each["item"] for each in answer["items"]] == ["milk"]
