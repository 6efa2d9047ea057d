"""One shop goes through every procedure of docs/operations.md, and never loses its history."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from nextevent import Predictor
from nextevent.baskets.statistics import NEAR, NEXT, TOGETHER
from tests.chaos.feed import ITEMS, Feed
from tests.chaos.verdict import stored_subjects
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import add, close, event, random_events
from tests.support.forked import fork
from tests.support.manual import Manual
from tests.support.server import Client
from tests.support.stored import counted_baskets, miscounted, shards_of_changelog, shards_of_folder

BLEND = TOGETHER, NEAR, NEXT
GONE = [
    add(ITEMS[0], "1", "gone", id="g1"),
    close("1", "gone", id="g2"),
    close("2", "gone", items=ITEMS[:3], time=5),
]


class Shop:
    """The traffic, and one clean replay of it."""

    def __init__(self, cluster, clean):
        self.cluster = cluster
        self.clean = clean
        self.feed = Feed(cluster, seed=1)
        self.others_sent = 0
        self._replayed = 0

    def expected(self):
        self.clean.process(self.feed.first_deliveries[self._replayed :])
        self._replayed = len(self.feed.first_deliveries)
        with shards_of_folder(self.cluster.folder / "clean") as shards:
            return stored_subjects(shards)

    def check(self, shards, statistics):
        expected = self.expected()
        assert stored_subjects(shards) == expected
        assert "gone" not in expected
        assert miscounted(shards, counted_baskets(shards), statistics) == []

    def check_pipeline(self, cluster, statistics):
        """After the erased subject's events have all been delivered again."""
        eventually(lambda: len(self.feed.first_deliveries) > self._replayed + 300)
        self.cluster.send(GONE)
        self.others_sent += len(GONE)
        with self.feed.paused():
            cluster.await_idle(self.feed.count + self.others_sent)
            assert cluster.handled() == self.feed.count + self.others_sent
            with shards_of_changelog(cluster.latest("changelog"), cluster.partitions) as shards:
                self.check(shards, statistics)

    def delete_what_was_read(self):
        with self.feed.paused():
            eventually(
                lambda: self.cluster.handled() == self.feed.count + self.others_sent, every=0.25
            )
            admin = AdminClient({"bootstrap.servers": self.cluster.broker.address})
            ends = [TopicPartition(f"{self.cluster.prefix}.events", n, -1) for n in range(2)]
            for done in admin.delete_records(ends).values():
                done.result()
            assert self.cluster.read("events") == []


@pytest.mark.thorough
def test_from_serve_to_kafka_to_the_blend_to_five_partitions_and_back(broker, servers, tmp_path):
    with (
        Cluster(broker, tmp_path, 2, launch=fork) as cluster,
        Predictor(state=tmp_path / "clean") as clean,
    ):
        manual = Manual(cluster)
        shop = Shop(cluster, clean)
        server = servers.start()
        first = random_events(1, 1500, [f"regular {n}" for n in range(30)], ITEMS)
        first += [*GONE, event("subject-erased", "gone")]
        clean.process(first)
        Client(server.port).post(first)
        shop.others_sent += len(first)
        manual.step("Back up")
        manual.step("Restore")
        with shards_of_folder(tmp_path / "restored") as shards:
            assert stored_subjects(shards) == shop.expected()

        worker = manual.follow("Move from serve to Kafka")
        assert server.stop() == 0
        shop.feed.start()
        try:
            shop.check_pipeline(cluster, [NEAR, NEXT])
            shop.delete_what_was_read()

            assert worker.stop() == 0
            worker = manual.follow("Change the model")
            eventually(
                lambda: {each["model"] for each in cluster.totals()} == {"blend"}, every=0.25
            )
            shop.check_pipeline(cluster, BLEND)
            for totals in cluster.totals():
                assert totals["earlier_periods"][-1]["model"] == "sequential"
            shop.delete_what_was_read()

            assert worker.stop() == 0
            manual.follow("Reshard")
            cluster.partitions = 5
            shop.check_pipeline(cluster, BLEND)
            shop.delete_what_was_read()

            manual.follow("Back up")
            copy_worker = manual.follow("Restore")
            copy = Cluster(broker, tmp_path, 2, prefix=f"{cluster.prefix}-copy")
            shop.check_pipeline(copy, [TOGETHER])
            assert copy_worker.stop() == 0
        finally:
            shop.feed.finish()

        cluster.await_idle(shop.feed.count + shop.others_sent)
        assert not any(totals.get("expired") for totals in cluster.totals())
        manual.follow("Export")
        with shards_of_folder(tmp_path / "from-export") as shards:
            assert baskets_by_subject(stored_subjects(shards)) == baskets_by_subject(
                shop.expected()
            )

        server = manual.follow("Move from Kafka to serve")
        Client(server.port).post(GONE)
        with shards_of_folder(tmp_path / "back") as shards:
            shop.check(shards, BLEND)
        assert manual.unrun == {}


def baskets_by_subject(subjects):
    """What an export keeps. A subject with no basket, or a cart with no item, leaves no event."""
    held = {
        name: (
            [(basket["basket"], basket["items"]) for basket in subject["baskets"]],
            [(basket, items) for basket, items, _ in subject["open_baskets"] if items],
        )
        for name, subject in subjects.items()
    }
    return {name: baskets for name, baskets in held.items() if any(baskets)}
