"""Live events have a time, numbers are read as meant, and one stray date moves no clock."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from nextevent import Predictor
from tests.support.commands import eventually, write_events
from tests.support.events import DAY, START, add, batch, close
from tests.support.server import Client, serve_in_process

MARCH = datetime(2026, 3, 1, 10, tzinfo=UTC)


def held(predictor, subject="ann"):
    return predictor._runtime.shard.cache.for_reading(subject).export()


def check_live_times(client):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    ahead = time.time() * 1000 + 400 * DAY
    receipt = client.post([add("x"), add("odd", time=ahead), add("y"), close()])
    assert [(each["index"], each["reason"]) for each in receipt["rejected"]] == [
        (1, "invalid-field")
    ]
    client.post([close("seconds", items=["z"]) | {"time": int(MARCH.timestamp())}])

    def both():
        baskets = client.call("GET", "/v1/subjects/ann")[1].get("baskets", ())
        return len(baskets) == 2 and baskets

    live, dated = eventually(both)
    assert live["items"] == ["x", "y"]
    assert before <= datetime.fromisoformat(live["opened"]) <= datetime.now(UTC)
    assert datetime.fromisoformat(dated["closed"]) == MARCH


def test_a_server_dates_what_is_posted_and_rejects_the_future():
    serve_in_process(check_live_times)


def test_a_worker_does_too_but_takes_a_file_as_it_is(cluster, nextevent, tmp_path):
    (worker,) = cluster.start_ready("a")
    check_live_times(client := Client(worker.port))
    shifted = [close("1", "bob", items=["x"], time="2150-01-01T00:00:00Z")]
    shifted += [close("2", "bob", items=["x"]), close("3", "bob", items=["x"], time=20 * DAY)]
    cluster.send([shifted[0] | {"basket": "live"}])
    assert (
        nextevent("publish", write_events(tmp_path / "f.jsonl", shifted), *cluster.flags).status
        == 0
    )
    eventually(lambda: len(client.call("GET", "/v1/subjects/bob")[1].get("baskets", ())) == 3)
    dates = [each["closed"] for each in client.ok("GET", "/v1/subjects/bob")["baskets"]]
    assert dates == ["2150-01-01T00:00:00Z", None, "1970-01-21T00:00:00Z"]
    assert len(cluster.records("rejected")) == 2


@pytest.mark.parametrize("scale", [1, 1.0, 1000])
def test_the_library_reads_epoch_seconds_and_milliseconds(scale):
    predictor = Predictor()
    predictor.learn("ann", ["x"], time=int(MARCH.timestamp()) * scale)
    predictor.process([json.dumps(close(items=["x"]) | {"time": int(MARCH.timestamp()) * scale})])
    assert [basket.closed for basket in held(predictor).baskets] == [MARCH, MARCH]


def test_an_undated_close_keeps_a_cart_whose_adds_are_dated_long_ago():
    predictor = Predictor()
    predictor.process([add("salsa", time=MARCH.isoformat()), close()])
    assert [(each.items, each.closed) for each in held(predictor).baskets] == [(("salsa",), MARCH)]


def test_undated_live_events_follow_each_other_on_a_timeline_from_their_arrival():
    predictor = Predictor(profile="clinical")
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    predictor.process([add("a", None, time=START), add("b", None), add("c", None)])
    _, second, third = (each.time for each in held(predictor).timeline)
    assert before <= second < third


@pytest.mark.parametrize("day", [START, time.time() * 1000], ids=["old", "recent"])
def test_in_a_file_an_add_dated_400_days_ahead_drops_no_cart(day):
    others = [close("1", f"c{number}", items=["x"], time=day) for number in range(9)]
    own = [add("x", time=day), add("y", time=day + 400 * DAY), add("z", time=day), close(time=day)]
    predictor = Predictor()
    predictor._runtime.process(batch([*others, *own], is_live=False))
    assert [basket.items for basket in held(predictor).baskets] == [("x", "y", "z")]


@pytest.mark.parametrize(("days", "learned"), [(13, ("x", "y")), (15, ("y",))])
def test_an_undated_cart_is_abandoned_by_the_times_of_arrival(monkeypatch, days, learned):
    predictor = Predictor()
    predictor.process([add("x", None)])
    later = time.time() + days * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    predictor.process([add("y", None), close(None)])
    assert [basket.items for basket in held(predictor).baskets] == [learned]
