import base64
import json
import shutil

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from deploy.kafka.broker import free_port
from nextevent import Predictor, samples
from tests.support.cluster import by_subject
from tests.support.commands import eventually, read_records, write_events
from tests.support.compare import plain
from tests.support.events import add, close, event, random_events, shop_for
from tests.support.groceries import some_groceries

OWN_RULES = "--prior", "none", "--k", 1


def test_two_workers_give_what_replay_gives_on_real_baskets(cluster, nextevent, tmp_path):
    file = some_groceries(tmp_path, 10_000)
    expected = nextevent.json("replay", file, *OWN_RULES, "--out", tmp_path / "out")
    workers = cluster.start_ready("ab", *OWN_RULES)
    sent = nextevent.json("publish", file, *cluster.flags)
    cluster.await_handled(sent["events"])

    for topic in ("recommendations", "accuracy"):
        replayed = read_records(tmp_path / f"out/{topic}.jsonl")
        assert by_subject(cluster.records(topic)) == by_subject(replayed)
    totals = cluster.totals()
    for name in ("events", "baskets", "subjects"):
        assert sum(each[name] for each in totals) == expected[name]
    scores, overall = [each["accuracy"]["main"] for each in totals], expected["accuracy"]["main"]
    correct = sum(each["avg_correct"] * each["baskets"] for each in scores) / overall["baskets"]
    assert correct == pytest.approx(overall["avg_correct"])
    for worker in workers:
        assert sum(worker.metric("nextevent_latency_seconds_count").values()) > 1000
        assert worker.stop() == 0


def test_a_rebalance_keeps_the_partitions_that_do_not_move(cluster):
    (first,) = cluster.start_ready("a")
    second = cluster.start("b")
    eventually(lambda: second.is_ready() and len(second.partitions()) == 2)
    cluster.send(add("x", subject=str(number)) for number in range(40))
    cluster.await_handled(40)
    assert first.partitions() == {0, 1, 2, 3} - second.partitions()
    assert len(first.logged("restored")) == 4


def test_a_worker_restores_from_its_changelog(cluster):
    events = random_events(4, 3000, subjects=[f"s{n}" for n in range(40)])
    for start in (0, 1000, 2000):
        (worker,) = cluster.start_ready("a", *OWN_RULES)
        cluster.send(events[start : start + 1000])
        cluster.await_handled(start + 1000)
        assert worker.stop() == 0
        if start == 1000:
            shutil.rmtree(worker.state)
    expected = Predictor(prior="none", k=1).process(events).recommendations
    assert by_subject(plain(cluster.records("recommendations"))) == by_subject(plain(expected))
    # The second start went on from its disk, and the third had to rebuild.
    rebuilt = ["rebuilt_because" in line for line in worker.logged("restored")]
    assert rebuilt == [True] * 4 + [False] * 4 + [True] * 4


def test_bad_records_are_rejected_and_counted_and_the_stream_goes_on(cluster):
    (worker,) = cluster.start_ready("a")
    bad = {
        "invalid-json": b"{broken",
        "invalid-utf8": b'{"a":"\xff"}',
        "null-record": None,
        "missing-field": b'{"type":"item-added","subject":"secret-subject"}',
        "invalid-field": json.dumps(close(items="milk")).encode(),
        "too-large": b"." * 2_000_000,
    }
    cluster.send([*bad.values(), *shop_for("xy")])
    cluster.await_handled(9)

    rejected = {record["reason"]: record for record in cluster.records("rejected")}
    for reason, data in bad.items():
        assert base64.b64decode(rejected[reason]["original"]) == (data or b"")[:65_536]
        assert rejected[reason]["length"] == len(data or b"")
        assert rejected[reason]["origin"].startswith(f"{cluster.prefix}.events:")
    assert len(cluster.records("recommendations")) == 2
    eventually(lambda: sum(worker.metric("nextevent_rejected_total").values()) == 6)
    eventually(lambda: set(worker.metric("nextevent_lag_records").values()) == {0})
    assert worker.get("/healthz")[0] == 200
    assert "secret-subject" not in worker.log.read_text() + worker.get("/metrics")[1]


def test_group_offsets_are_committed_for_lag_tools(cluster):
    cluster.start_ready("a")
    cluster.send(add("x", subject=str(number)) for number in range(40))
    consumer = Consumer({"bootstrap.servers": cluster.broker.address, "group.id": cluster.prefix})
    partitions = [TopicPartition(f"{cluster.prefix}.events", number) for number in range(4)]
    eventually(lambda: sum(each.offset for each in consumer.committed(partitions, 30)) == 40)
    consumer.close()


def test_several_input_topics_feed_one_state(cluster):
    topics = (
        "--events-topic",
        f"{cluster.prefix}.adds",
        "--events-topic",
        f"{cluster.prefix}.closes",
    )
    cluster.start_ready("a", *topics)
    cluster.send([close("past", items=["x", "y"])], "closes")
    cluster.await_handled(1)
    cluster.send([add("x")], "adds")
    cluster.await_handled(2)
    assert cluster.records("recommendations")[0]["items"][0]["item"] == "y"


def test_publishing_before_any_worker_keeps_every_profiles_fields(cluster, nextevent, tmp_path):
    described = event("subject-described", sex="male")
    sent = [add("flu", name="Flu", record="Condition/1", store="north"), described]
    nextevent.json("publish", write_events(tmp_path / "e.jsonl", sent), *cluster.flags)
    assert cluster.records("events") == sent


def test_publish_tail_and_reset(cluster, nextevent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "events.jsonl"
    events = shop_for(["salsa", "\x1b[2Jchips"], "1") + shop_for(["salsa"], "2")
    file.write_text("\n".join([*map(json.dumps, events), "{broken"]))
    sent = nextevent.json("publish", file, *cluster.flags, "--rate", 500)
    assert sent == {"events": 5, "rejected": 1}
    (worker,) = cluster.start_ready("a", *OWN_RULES)
    cluster.await_handled(5)

    def tail(*arguments):
        return nextevent("tail", *arguments, *cluster.flags, "--no-follow").out

    assert "0.50  \\x1b[2Jchips: in 1 of your 1 order" in tail()
    assert "basket 2: 1 step," in tail("accuracy")
    assert "5 events" in tail("totals")
    assert "events.jsonl:6: invalid-json" in tail("rejected")
    assert [json.loads(line)["step"] for line in tail("--json", "--limit", 2).splitlines()] == [
        1,
        2,
    ]
    assert tail("--subject", "bob") == ""

    assert "Pass --yes" in nextevent.refusal("reset", *cluster.flags)
    assert "Stop them first" in nextevent.refusal("reset", *cluster.flags, "--yes")
    assert worker.stop() == 0
    assert nextevent("reset", *cluster.flags, "--yes").status == 0
    assert len(list(tmp_path.glob(f"{cluster.prefix}-*.backup"))) == 1
    assert "no topic" in nextevent.refusal("tail", *cluster.flags)
    # The disk is from before the reset, so the worker must start over from the events.
    cluster.start_ready("a", *OWN_RULES)
    cluster.await_handled(5)
    assert len(cluster.records("recommendations")) == 3


def test_another_partition_count_is_refused(cluster, nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", shop_for("xy"))
    nextevent.json("publish", file, *cluster.flags)
    where = "publish", file, *cluster.flags[:4]
    assert "scatter subjects" in nextevent.refusal(*where, "--partitions", 8)
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    names = [name for name in admin.list_topics(timeout=30).topics if cluster.prefix in name]
    names = [name for name in names if not name.endswith((".manifest", ".catalogue"))]
    for done in admin.create_partitions([NewPartitions(name, 8) for name in names]).values():
        done.result()
    eventually(lambda: "8 partitions where 4" in nextevent(*where).err)


@pytest.mark.parametrize("command", ["worker", "publish", "tail", "reset"])
def test_an_unreachable_broker_gets_one_line(nextevent, tmp_path, command):
    own = {"worker": ["--state", tmp_path], "publish": [samples.GROCERIES], "reset": ["--yes"]}
    address = f"127.0.0.1:{free_port()}"
    result = nextevent(command, *own.get(command, []), "--broker", address)
    assert result.status == 2
    assert result.err.count("\n") == 1
    assert f"No Kafka broker answers at {address}" in result.err


def test_an_open_address_must_be_asked_for(nextevent, tmp_path):
    assert "--no-auth" in nextevent.refusal("worker", "--state", tmp_path, "--host", "0.0.0.0")
