import signal
import subprocess
import sys
from collections import Counter

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.kafka.broker import Broker, missing_tools
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, CHECKPOINT_KEY
from tests.chaos.faults import FAULTS, SMALL_DISK
from tests.chaos.harness import Run, survive
from tests.support.brokers import QUICK_CLEANER
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.disk import files_holding, telltale
from tests.support.events import add, close, event, shop_for
from tests.support.forked import fork
from tests.support.needs import need


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    """One that may be stopped."""
    need(not missing_tools(), missing_tools())
    need(sys.platform == "linux", "The faults need Linux.")
    broker = Broker(tmp_path_factory.mktemp("broker"), properties=QUICK_CLEANER)
    broker.start()
    yield broker
    broker.stop(signal.SIGKILL)


EVERY_FAULT = [name for name in FAULTS if name != "full disk"]
ONE_OF_EACH_KIND = [
    "kill -9 when partly-sent",
    "kill -9 when erasing",
    "freeze while taking over",
    "corrupt disk",
    "broker kill -9",
]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "faults",
    [ONE_OF_EACH_KIND, pytest.param(EVERY_FAULT, marks=pytest.mark.thorough)],
    ids=["some", "all"],
)
def test_each_kind_of_fault_leaves_every_count_exact(own_broker, tmp_path, faults):
    # Less traffic than `make chaos` sends: each event is processed four times, to compare.
    assert survive(own_broker, tmp_path, faults, {"model": "blend"}, pause=0.25) == []


@pytest.mark.thorough
def test_a_full_disk_and_other_faults_change_no_list(own_broker, tmp_path):
    can_mount = subprocess.run([*SMALL_DISK, f"mount -t tmpfs none {tmp_path}"]).returncode == 0
    need(can_mount, "Allow user namespaces, so that the test can mount a small disk.")
    faults = ["full disk", "kill -9 when sent", "freeze when computed", "wiped disk"]
    assert survive(own_broker, tmp_path, faults, {"prior": "none"}) == []


@pytest.mark.thorough
def test_the_harness_fails_when_fencing_is_off(own_broker, tmp_path):
    faults = ["freeze when computed"] * 2
    found = survive(own_broker, tmp_path, faults, {"prior": "none"}, fenced=False)
    assert any("doubled" in difference for difference in found), found


def test_a_worker_is_unhealthy_while_the_broker_is_away_and_then_resumes(own_broker, tmp_path):
    with Cluster(own_broker, tmp_path, launch=fork) as cluster:
        (worker,) = cluster.start_ready("a", "--stall-timeout", "3s")
        own_broker.stop(signal.SIGKILL)
        try:
            eventually(lambda: worker.get("/healthz")[0] == worker.get("/readyz")[0] == 503)
            assert worker.metric("nextevent_healthy") == {"": 0}
        finally:
            own_broker.start()
        cluster.send(shop_for("xy"))
        cluster.await_handled(3)
        eventually(lambda: worker.get("/healthz")[0] == 200)


def test_a_worker_that_freezes_just_after_a_takeover_wakes_to_write_nothing_stale(cluster):
    run = Run(cluster, seed=0, settings={}, fenced=True, pause=0.25)
    eventually(run.start().is_ready)
    run.feed.start()
    try:
        FAULTS["freeze just after taking over"](run)
    finally:
        run.feed.finish()
    reached = Counter()
    for record in cluster.read("changelog"):
        if record.key() == CHECKPOINT_KEY:
            now = Counter(CHECKPOINT.decode(record.value()).positions)
            assert all(position >= reached[source] for source, position in now.items())
            reached |= now
    assert reached.total()


def test_a_bug_stops_the_worker_before_it_commits_and_logs_no_subject(cluster):
    buggy = (
        "from nextevent.cli import main; from nextevent.baskets.handler import *\n"
        "BasketHandler._close = lambda self, subject, event: {'a': None}[subject.id]\nmain()"
    )
    worker = cluster.start("a", program=[sys.executable, "-c", buggy])
    eventually(worker.is_ready)
    cluster.send([close(subject="secret-subject", items=["x"])])
    assert worker.process.wait(60) == 1
    assert worker.logged("stopped by an unexpected error")[0]["error"] == "KeyError"
    assert "secret-subject" not in worker.log.read_text()
    assert cluster.handled() == 0
    cluster.start_ready("a")
    cluster.await_handled(1)


def test_erasure_leaves_nothing_in_rocksdb_or_the_compacted_changelog(cluster):
    config = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = NewTopic(f"{cluster.prefix}.changelog", cluster.partitions, config=config)
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    admin.create_topics([topic])[topic.topic].result()
    subject, item = telltale(1), telltale(2)

    def in_changelog():
        values = b"".join(message.value() or b"" for message in cluster.read("changelog"))
        return subject.encode() in values or item.encode() in values

    (worker,) = cluster.start_ready("a")
    cluster.send([*shop_for([item, "x"], "1", subject), add(item, "2", subject)])
    cluster.await_handled(4)
    assert worker.stop() == 0
    assert files_holding(subject, worker.state) and files_holding(item, worker.state)
    assert in_changelog()

    cluster.start_ready("a")
    cluster.send([event("subject-erased", subject)])
    eventually(lambda: not files_holding(subject, worker.state) + files_holding(item, worker.state))

    def is_compacted_away():
        # Only a write makes the broker close the segment that holds the tombstones.
        cluster.send(close(None, str(number), items=["x"]) for number in range(20))
        return not in_changelog()

    eventually(is_compacted_away)


@pytest.mark.thorough
def test_the_largest_subject_and_basket_fit_in_kafka(cluster):
    (worker,) = cluster.start_ready("a")
    names = [telltale(number) * 6 + f"{number:016}" for number in range(4000)]
    history = [close(f"b{n}", items=names[n : n + 10]) for n in range(2000)]
    removals = [event("item-removed", basket="big", item=name) for name in names[2000:]]
    big = [
        *(add(name, "big") for name in names[2000:]),
        *removals,
        *(add(n, "big") for n in names[:2000]),
    ]
    cluster.send(history + big)
    cluster.await_handled(8000)
    assert worker.stop() == 0

    cluster.start_ready("b")
    cluster.send([close("big"), add(names[500], "next")])
    cluster.await_handled(8002)
    assert cluster.records("accuracy")[0]["steps"] == 4000
    assert cluster.records("recommendations")[-1]["items"][0]["because"]["together"] == 10
    assert sum(totals["rejected"] for totals in cluster.totals()) == 0
