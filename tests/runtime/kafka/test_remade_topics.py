"""An events topic that is deleted and made again under its name is read from its start."""

import signal

import msgspec
import pytest
from aiokafka.protocol.admin import DescribeGroupsResponse_v0
from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient, NewTopic

from nextevent.runtime.kafka.client.admin import Admin
from nextevent.runtime.kafka.tools import reset
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import add
from tests.support.forked import fork

FLAGS = "--prior", "none"


@pytest.fixture
def cluster(broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=1, launch=fork) as made:
        made.admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        made.sent = []
        yield made


def send(cluster, count):
    """Without ids, so that one that is read twice counts twice."""
    subjects = [f"s{len(cluster.sent) + number}" for number in range(count)]
    cluster.sent += subjects
    cluster.send([{"type": "item-added", "subject": each, "item": "tea"} for each in subjects])


def remake(cluster):
    topic = f"{cluster.prefix}.events"
    cluster.admin.delete_topics([topic])[topic].result()
    cluster.admin.create_topics([NewTopic(topic, 1)])[topic].exception()
    eventually(lambda: cluster.admin.list_topics(timeout=60).topics.get(topic))


def assert_each_was_read_once(cluster):
    cluster.await_handled(len(cluster.sent), 30)
    listed = [each["subject"] for each in cluster.records("recommendations")]
    assert sorted(listed) == sorted(cluster.sent)


def test_a_new_topic_that_has_reached_the_old_position_is_read_whole(cluster, nextevent, tmp_path):
    (worker,) = cluster.start_ready("a", *FLAGS)
    send(cluster, 10)
    assert_each_was_read_once(cluster)

    # Under a running worker, and ending just where the old one did.
    worker.process.send_signal(signal.SIGSTOP)
    remake(cluster)
    send(cluster, 10)
    worker.process.send_signal(signal.SIGCONT)
    assert_each_was_read_once(cluster)

    # While none runs, and longer.
    assert worker.stop() == 0
    remake(cluster)
    send(cluster, 15)
    (worker,) = cluster.start_ready("a", *FLAGS)
    assert_each_was_read_once(cluster)
    assert worker.logged("an input has been made anew")

    # Between a backup and its restore, by way of an embedded state.
    assert worker.stop() == 0
    first, second, state = (tmp_path / name for name in ("first", "second", "state"))
    assert nextevent("reset", "--yes", "--backup", first, *cluster.flags).status == 0
    assert nextevent("restore", first, "--state", state).status == 0
    assert nextevent("backup", second, "--state", state).status == 0
    remake(cluster)
    send(cluster, 20)
    assert nextevent("restore", second, *cluster.flags).status == 0
    cluster.start_ready("b", *FLAGS)
    cluster.await_handled(55, 30)
    assert len(cluster.records("recommendations")) == 20


def test_a_checkpoint_without_ids_goes_on_where_it_was_and_takes_them(cluster):
    (worker,) = cluster.start_ready("a", *FLAGS)
    send(cluster, 5)
    assert_each_was_read_once(cluster)
    assert worker.stop() == 0

    def checkpoint():
        """Its fields, which follow a byte for the format."""
        return msgspec.msgpack.decode(cluster.latest("changelog")[0, b"p"][1:])

    cluster.send([b"\2" + msgspec.msgpack.encode(checkpoint()[:4])], "changelog", b"p")
    send(cluster, 5)
    cluster.start_ready("b", *FLAGS)
    assert_each_was_read_once(cluster)

    topic = f"{cluster.prefix}.events"
    theirs = cluster.admin.describe_topics(TopicCollection([topic]))[topic].result().topic_id
    halves = theirs.get_most_significant_bits(), theirs.get_least_significant_bits()
    assert checkpoint()[4][topic] == b"".join(n.to_bytes(8, signed=True) for n in halves).hex()


@pytest.mark.parametrize(
    ("code", "name"), [(14, "LoadInProgress"), (16, "NotCoordinator"), (30, "Authorization")]
)
def test_reset_deletes_nothing_unless_it_can_see_the_group(
    cluster, nextevent, monkeypatch, tmp_path, code, name
):
    async def describe(_, groups):
        return [DescribeGroupsResponse_v0([(code, groups[0], "", "", "", [])])]

    (events := tmp_path / "events.jsonl").write_bytes(msgspec.json.encode(add("tea")))
    assert nextevent("publish", events, *cluster.flags).status == 0
    monkeypatch.setattr(Admin, "describe_consumer_groups", describe)
    monkeypatch.setattr(reset, "_TRIES_FOR_THE_GROUP", 2, raising=False)
    line = nextevent.refusal("reset", "--yes", "--no-backup", "--events", *cluster.flags)
    assert name in line
    assert len(cluster.read("events")) == 1
