"""Ways in which a pipeline could lose history, or get back what was erased."""

import json
import signal

import pytest
from aiokafka.partitioner import murmur2
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from hypothesis import given
from hypothesis import strategies as st

from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.exchange.rows import ROW
from tests.support.commands import eventually
from tests.support.disk import telltale
from tests.support.events import close, event, shop_for
from tests.support.stored import miscounted, shards_of_changelog, subjects_in


def admin_of(cluster):
    return AdminClient({"bootstrap.servers": cluster.broker.address})


def finish(futures):
    for future in futures.values():
        future.result()


def stored(cluster):
    with shards_of_changelog(cluster.latest("changelog"), cluster.partitions) as shards:
        return subjects_in(shards)


def one_basket_each(names):
    return [close("b", str(name), items=["x", "y"]) for name in names]


@given(st.text(max_size=30), st.integers(1, 64))
def test_a_subject_lives_where_javas_partitioner_puts_it(subject, partitions):
    assert (
        home_partition(subject, partitions) == (murmur2(subject.encode()) & 0x7FFFFFFF) % partitions
    )


def test_an_input_gains_partitions_under_a_live_worker(cluster):
    (worker,) = cluster.start_ready("a")
    cluster.send(one_basket_each(range(50)))
    cluster.await_handled(50)
    admin = admin_of(cluster)
    topic = f"{cluster.prefix}.events"
    finish(admin.create_partitions([NewPartitions(topic, 7)]))
    eventually(lambda: len(admin.list_topics(topic, 30).topics[topic].partitions) == 7)
    cluster.send(close("later", str(name), items=["z"]) for name in range(50))
    cluster.await_handled(100)
    assert {message.partition() for message in cluster.read("events")} == set(range(7))

    assert worker.stop() == 0
    cluster.start_ready("a")
    cluster.send(one_basket_each(range(50, 100)))
    cluster.await_handled(150)
    lengths = {name: len(subject["baskets"]) for name, subject in stored(cluster).items()}
    assert lengths == {str(name): 2 if name < 50 else 1 for name in range(100)}


def test_events_that_expire_unread_are_counted_and_logged(cluster):
    (worker,) = cluster.start_ready("a")
    cluster.send(one_basket_each(range(20)))
    cluster.await_handled(20)
    assert worker.stop() == 0
    cluster.send(one_basket_each(range(20, 57)))
    topic = f"{cluster.prefix}.events"
    admin = admin_of(cluster)
    finish(admin.delete_records([TopicPartition(topic, number, -1) for number in range(4)]))
    cluster.send(one_basket_each(range(57, 60)))

    (worker,) = cluster.start_ready("a")
    eventually(lambda: sum(worker.metric("nextevent_expired_records_total").values()) == 37)
    cluster.await_handled(23)
    assert sum(totals.get("expired", 0) for totals in cluster.totals()) == 37
    assert sum(line["records"] for line in worker.logged("records expired")) == 37


def test_erasing_a_user_just_after_a_merge_erases_the_guests_basket_too(cluster):
    cluster.start_ready("ab")
    events = one_basket_each(["stays"])
    for number in range(60):
        guest, user = f"guest {number}", f"user {number}"
        events += [
            close("b", guest, items=["secret", "x"]),
            event("subjects-merged", guest, into=user),
            event("subject-erased", user),
        ]
    cluster.send(events)
    cluster.await_idle(len(events))
    with shards_of_changelog(cluster.latest("changelog"), cluster.partitions) as shards:
        assert list(subjects_in(shards)) == ["stays"]
        assert miscounted(shards, [["x", "y"]]) == []


def test_reset_backs_up_keeps_others_topics_and_revives_nobody(cluster, nextevent, tmp_path):
    admin = admin_of(cluster)
    theirs = f"{cluster.prefix}-theirs"
    erasures = f"{cluster.prefix}.erasures"
    finish(admin.create_topics([NewTopic(theirs, 1), NewTopic(f"{cluster.prefix}.events", 4)]))
    topics = ["--recommendations-topic", theirs]
    topics += ["--events-topic", f"{cluster.prefix}.events", "--events-topic", erasures]
    (worker,) = cluster.start_ready("a", *topics)
    cluster.send([*shop_for("xy", subject="ann"), *shop_for("xz", subject="bob")])
    cluster.await_handled(6)
    cluster.send([event("subject-erased", "bob")], "erasures")
    cluster.await_handled(7)
    assert worker.stop() == 0

    # With `--events` the erasure's topic goes, and bob's baskets stay in the one that is not ours.
    backup = tmp_path / "before.backup"
    result = nextevent("reset", *cluster.flags, *topics, "--events", "--yes", "--backup", backup)
    assert result.status == 0, result.err
    left = {name for name in admin.list_topics(timeout=30).topics if cluster.prefix in name}
    assert left == {theirs, f"{cluster.prefix}.events", f"{cluster.prefix}.carried"}
    assert nextevent("restore", backup, "--state", tmp_path / "restored").status == 0
    assert (
        nextevent("export", "--out", tmp_path / "out", "--state", tmp_path / "restored").status == 0
    )
    exported = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert {each["subject"] for each in exported} == {"ann"}

    cluster.start_ready("a", *topics)
    cluster.await_handled(6)
    assert list(stored(cluster)) == ["ann"]
    cluster.send(shop_for("y", "new", "bob"))
    cluster.await_handled(8)
    assert [basket["basket"] for basket in stored(cluster)["bob"]["baskets"]] == ["new"]
    assert "already holds state" in nextevent.refusal("restore", backup, *cluster.flags, *topics)


@pytest.mark.thorough
def test_reset_empties_the_internal_topics_that_were_made_by_hand(cluster, nextevent):
    # Kafka can cut the second, and the first needs tombstones.
    changelog = NewTopic(f"{cluster.prefix}.changelog", 4, config={"cleanup.policy": "compact"})
    manifest = NewTopic(f"{cluster.prefix}.manifest", 1, config={"retention.ms": "-1"})
    admin = admin_of(cluster)
    finish(admin.create_topics([changelog, manifest]))
    (worker,) = cluster.start_ready("a")
    cluster.send(one_basket_each(range(8)))
    cluster.await_handled(8)
    assert worker.stop() == 0

    result = nextevent("reset", *cluster.flags, "--yes", "--no-backup")
    assert f"Emptied {changelog.topic}, {manifest.topic}," in result.out
    assert (cluster.latest("changelog"), cluster.read("manifest")) == ({}, [])
    cluster.start_ready("a")
    cluster.await_handled(8)
    assert [len(subject["baskets"]) for subject in stored(cluster).values()] == [1] * 8


@pytest.mark.thorough
def test_a_long_history_is_subtracted_in_rations_and_exactly_once_across_a_kill(cluster):
    names = [telltale(number) * 5 for number in range(150)]
    (worker,) = cluster.start_ready("a")
    long = [close(f"b{n}", "ann", items=names[n : n + 100]) for n in range(20)]
    cluster.send([*long, close("1", "bob", items=names[:2])])
    cluster.await_handled(21)

    def supports():
        rows = cluster.latest("rows").items()
        found = (ROW.decode(value) for (_, key), value in rows if key[:1] == b"r")
        return {row.item: row.support for row in found}

    eventually(lambda: supports().get(names[60]) == 20)
    # Its updates are 400 kB for each partition, which is several rounds.
    cluster.send([event("subject-erased", "ann")])
    eventually(lambda: supports().get(names[60], 0) < 20, every=0)
    worker.stop(signal.SIGKILL)
    cluster.start_ready("b")
    eventually(lambda: supports() == dict.fromkeys(names[:2], 1))
