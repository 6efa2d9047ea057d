"""A shop's own Avro, Protobuf and JSON Schema topics, on a real broker."""

import json
import os
import time

import msgspec
from confluent_kafka.admin import AdminClient

from nextevent import Predictor
from tests.support.cluster import by_subject
from tests.support.commands import eventually
from tests.support.events import add
from tests.support.feeds import shop_activity
from tests.support.registry import MAPPING, WRITERS, StandInRegistry

OUTAGE_SECONDS = float(os.environ.get("OUTAGE_SECONDS", 3))


def activity_of(kind):
    """Each topic has subjects of its own, since order between topics is not kept."""
    return [each | {"subject": f"{kind}-{each['subject']}"} for each in shop_activity(orders=20)]


def comparable(lists):
    return by_subject(each | {"id": None} for each in lists)


def test_own_records_give_the_native_lists_through_an_outage(cluster, nextevent, tmp_path):
    topics = [f"{cluster.prefix}.{name}" for name in ("events", *WRITERS)]
    config = tmp_path / "shop.toml"
    config.write_text(f"events_topic = {json.dumps(topics)}{MAPPING}topics = {topics[1:]}")
    producer = cluster.producer(partitioner="consistent_random")

    def send(records):
        for kind, subject, value in records:
            producer.produce(f"{cluster.prefix}.{kind}", value, subject)
        assert producer.flush(60) == 0

    with StandInRegistry() as registry:
        early, late = [], []
        for kind, writer in WRITERS.items():
            old, new = writer(registry.url), writer(registry.url, is_evolved=True)
            for number, each in enumerate(activity_of(kind)):
                # While producers are being upgraded, both versions are written.
                write = new if number >= 60 and number % 3 else old
                (early if number < 60 else late).append((kind, each["subject"], write(each)))
        flags = "--config", config, "--schema-registry", registry.url
        (worker,) = cluster.start_ready("a", *flags, "--prior", "none", "--stall-timeout", "3s")
        send(early)
        cluster.await_handled(len(early))

        registry.is_away = True
        send([*late, ("avro", "nobody", b"\0\0\0\1\0unknown")])
        eventually(lambda: "schema registry" in worker.get("/healthz")[1])
        cluster.send([add("tea")])
        eventually(lambda: "ann" in by_subject(cluster.records("recommendations")))
        time.sleep(OUTAGE_SECONDS)
        eventually(lambda: (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 200))
        assert worker.metric("nextevent_waiting_for_registry") == {"": 1}
        assert worker.logged("waiting for the schema registry") and not cluster.read("rejected")
        assert cluster.handled() < len(early) + len(late)

        registry.is_away = False
        cluster.await_handled(len(early) + len(late) + 2)
        eventually(lambda: json.loads(worker.get("/healthz")[1]) == {"status": "ok"})
        assert len(worker.logged("assigned")) == 1
        assert [each["reason"] for each in cluster.records("rejected")] == ["unknown-schema"]
        native = [add("tea"), *(each for kind in WRITERS for each in activity_of(kind))]
        expected = Predictor(prior="none").process(native).recommendations
        assert any(each.items for each in expected)
        found = cluster.records("recommendations")
        assert comparable(found) == comparable(json.loads(msgspec.json.encode(expected)))

        sample = nextevent.json("inspect", *cluster.flags, *flags, "--limit", 500)
        assert sample["counts"] == {"events": len(native), "skipped": 0, "rejected": 1}
        assert any("trolley" in each["record"] for each in sample["records"])
        assert len(nextevent.json("inspect", *cluster.flags, *flags, "--limit", 2)["records"]) == 7


def test_a_registry_that_refuses_makes_the_worker_unhealthy_and_loses_nothing(cluster):
    with StandInRegistry() as registry:
        record = WRITERS["json"](registry.url)(activity_of("json")[0])
        registry.authorization = "Bearer other"
        flags = "--schema-registry", registry.url, "--prior", "none", "--stall-timeout", "2s"
        (worker,) = cluster.start_ready("a", *flags)
        cluster.send([record])

        def is_unhealthy_for_it():
            status, body = worker.get("/healthz")
            return status == 503 and "refused us (401)" in body

        eventually(is_unhealthy_for_it, 20)
        assert cluster.handled() == 0
        registry.authorization = None
        cluster.await_handled(1)
        eventually(lambda: worker.get("/healthz")[0] == 200)


def test_inspect_creates_nothing_and_a_mistyped_topic_is_refused(cluster, nextevent):
    assert "There is no topic" in nextevent.refusal("inspect", *cluster.flags)
    mapping = {"topics": f"{cluster.prefix}.event", "type": "subject-erased", "subject": "id"}
    refusal = nextevent.refusal("inspect", *cluster.flags, "--mapping", json.dumps(mapping))
    assert f"Did you mean {cluster.prefix}.events?" in refusal
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    groups = [each.group_id for each in admin.list_consumer_groups().result().valid]
    assert not [n for n in (*admin.list_topics().topics, *groups) if n.startswith(cluster.prefix)]
