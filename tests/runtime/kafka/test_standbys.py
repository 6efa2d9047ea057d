"""Standbys on real workers: what they hold, and what a move costs those who ask."""

import json
import signal
import threading
from functools import partial

from nextevent import Predictor
from tests.support.cluster import by_subject
from tests.support.commands import eventually
from tests.support.compare import plain
from tests.support.events import event, random_events, shop_for
from tests.support.forked import fork
from tests.support.http import request

FLAGS = "--prior", "none", "--k", 1, "--session-timeout", "2s"


def warm_standbys(worker):
    gauge = worker.metric("nextevent_standby_warm")
    return {int(labels.split('"')[1]) for labels, is_warm in gauge.items() if is_warm}


def stand_by_for_each_other(one, other):
    return warm_standbys(one) == other.partitions() and warm_standbys(other) == one.partitions()


def test_a_standby_takes_over_from_a_killed_worker_without_rebuilding(cluster):
    cluster.launch = fork
    events = random_events(7, 3000, subjects=[f"s{n}" for n in range(300)])
    first, second = cluster.start_ready("ab", *FLAGS)
    eventually(partial(stand_by_for_each_other, first, second))
    cluster.send(events[:2000])
    cluster.await_handled(2000)
    # This goes into each partition after all the rest, and a standby that has it has the rest.
    markers = [e for n in range(20) for e in shop_for([f"marker-{n}-end"], "b", f"last-{n}")]
    cluster.send(markers)
    eventually(lambda: all(holds(second, f"marker-{n}-end") for n in range(20)))
    lost, earlier = first.partitions(), len(second.logged("restored"))

    first.stop(signal.SIGKILL)
    cluster.send(events[2000:])
    cluster.await_handled(3000 + len(markers))
    takeovers = second.logged("restored")[earlier:]
    assert {line["partition"] for line in takeovers} == lost
    # It reads the last few commits. A partition has some 75 subjects.
    assert all("rebuilt_because" not in line and line["records"] < 50 for line in takeovers)
    expected = Predictor(prior="none", k=1).process([*events[:2000], *markers, *events[2000:]])
    served = cluster.records("recommendations")
    assert by_subject(plain(served)) == by_subject(plain(expected.recommendations))


def holds(worker, text):
    def read(file):
        try:
            return file.read_bytes()
        except OSError:  # A folder, or a file that RocksDB has just replaced.
            return b""

    return any(text.encode() in read(file) for file in worker.state.rglob("*"))


def test_an_erased_subject_leaves_the_standbys_disk_too(cluster):
    cluster.launch = fork
    workers = cluster.start_ready("ab")
    eventually(partial(stand_by_for_each_other, *workers))
    # No run of these repeats, so compression leaves them to be found.
    subject, item = "qZx7Kp2VwN", "jR4mTy8BdH"
    cluster.send([*shop_for("xy"), *shop_for(["x", item], "b", subject)])
    cluster.await_idle(6)
    eventually(lambda: all(holds(each, subject) and holds(each, item) for each in workers))

    cluster.send([event("subject-erased", subject=subject)])
    eventually(lambda: not any(holds(each, text) for each in workers for text in (subject, item)))


def test_a_rolling_restart_under_load_loses_no_event_and_fails_no_request(cluster):
    cluster.launch = fork
    workers = dict(zip("ab", cluster.start_ready("ab", *FLAGS), strict=True))
    subjects = [f"s{n}" for n in range(12)]
    cluster.send(e for subject in subjects for e in shop_for("xy", "first", subject))
    cluster.await_handled(36)
    in_service, turn, done = dict(workers), threading.Lock(), threading.Event()
    statuses, posted = [], []

    def post(port, path, body):
        return request(port, path, "POST", json.dumps(body), {"Content-Type": "application/json"})[
            0
        ]

    def ask():
        while not done.wait(0.02):
            subject = subjects[len(posted) % len(subjects)]
            events = shop_for("xy", f"b{len(posted)}", subject)
            posted.append(events)
            with turn:
                port = list(in_service.values())[len(posted) % len(in_service)].port
                statuses.append(post(port, "/v1/events", events))
                statuses.append(post(port, "/v1/recommend", {"subject": subject}))
                statuses.append(request(port, f"/v1/subjects/{subject}")[0])

    (asker := threading.Thread(target=ask)).start()
    try:
        for name in "ab":
            with turn:
                del in_service[name]
            assert workers[name].stop() == 0
            worker = workers[name] = cluster.start(name, *FLAGS)
            eventually(worker.is_ready)
            assert len(worker.partitions()) == len(warm_standbys(worker)) == 2
            with turn:
                in_service[name] = worker
    finally:
        done.set()
        asker.join()
    assert set(statuses) == {200}
    assert len(statuses) == 3 * len(posted)
    cluster.await_handled(36 + 3 * len(posted))


def test_with_no_standbys_a_partition_still_moves_only_to_a_warm_copy(cluster):
    cluster.launch = fork
    (first,) = cluster.start_ready("a", "--standbys", 0)
    cluster.send(e for n in range(40) for e in shop_for("xy", "b", f"s{n}"))
    cluster.await_handled(120)
    second = cluster.start("b", "--standbys", 0)
    eventually(second.is_ready)
    assert {line["partition"] for line in second.logged("standing by")} == second.partitions()
    assert ["rebuilt_because" in line for line in second.logged("restored")] == [False, False]
    eventually(lambda: not warm_standbys(first) and not warm_standbys(second))
