import http.client
import signal
import threading

import pytest

from tests.support.commands import eventually
from tests.support.events import close, shop_for
from tests.support.server import Client


def test_what_was_acknowledged_survives_kill_9(servers):
    server, acknowledged = servers.start(), []

    def keep_posting(subject):
        for number in range(10**6):
            if (
                Client(server.port).call(
                    "POST", "/v1/events", shop_for("xy", str(number), subject)
                )[0]
                != 200
            ):
                return
            acknowledged.append((subject, str(number)))

    threads = [threading.Thread(target=keep_posting, args=[subject]) for subject in "abc"]
    for thread in threads:
        thread.start()
    eventually(lambda: len(acknowledged) > 200)
    server.stop(signal.SIGKILL)
    for thread in threads:
        thread.join()
    client = Client(servers.start().port)
    stored = {
        (s, b["basket"]) for s in "abc" for b in client.ok("GET", f"/v1/subjects/{s}")["baskets"]
    }
    assert stored >= set(acknowledged)


def test_the_dashboards_history_survives_a_restart(servers):
    def series(server):
        return Client(server.port).ok("GET", "/dashboard/overview")["series"]

    server = servers.start()
    Client(server.port).post(shop_for("x", "1") + shop_for("x", "2"))
    assert server.stop() == 0
    server = servers.start()
    eventually(lambda: sum(filter(None, series(server)["events"])) == 4 / 2)
    assert (
        series(server)["avg_correct"]["main"][-1]
        == series(server)["avg_correct"]["baseline"][-1]
        == 0.5
    )


def test_pages_of_other_origins_cannot_write_and_read_only_if_listed(servers):
    server = servers.start("--cors-origin", "https://shop.example")
    client, own = Client(server.port), f"http://127.0.0.1:{server.port}"

    def statuses(**headers):
        return [
            client.call("POST", f"/v1/{path}", close(), **headers)[0]
            for path in ("recommend", "events")
        ]

    assert (
        statuses(Origin=own) == statuses(Host="localhost") == statuses(Host="[::1]:1") == [200, 200]
    )
    assert statuses(Origin="https://shop.example") == [200, 403]
    assert statuses(Origin="https://other.example") == statuses(Origin="null") == [403, 403]
    assert statuses(Origin="http://rebound.example", Host="rebound.example") == [403, 403]
    for origin, allowed in (
        ("https://shop.example", "https://shop.example"),
        ("https://other.example", None),
    ):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("OPTIONS", "/v1/recommend", headers={"Origin": origin})
        assert connection.getresponse().headers["Access-Control-Allow-Origin"] == allowed


def test_a_holdout_is_stable_scored_and_shown_nothing(servers):
    client, subjects = Client(servers.start("--holdout", 0.25).port), list(map(str, range(400)))
    client.post([close("past", subject, items=["x", "y"]) for subject in subjects])
    lists = client.post([e for subject in subjects for e in shop_for("x", "b", subject)])[
        "recommendations"
    ]
    held = {record["subject"] for record in lists if record.get("holdout")}
    assert len(held) == pytest.approx(100, abs=30)
    assert all(bool(record["items"]) == (record["subject"] not in held) for record in lists)
    answers = {subject: client.recommend(subject=subject) for subject in subjects}
    assert {subject for subject, answer in answers.items() if answer.get("holdout")} == held
    assert not any(answers[subject]["items"] for subject in held)
    slices = client.ok("GET", "/v1/accuracy")["slices"]
    assert (slices["holdout"]["baskets"], slices["holdout"]["avg_correct"]) == (len(held), 1)
    assert slices["shown"]["baskets"] == 400 - len(held)


def test_accuracy_is_sliced_by_history_and_by_repeats(servers):
    client = Client(servers.start("--prior", "none").port)
    client.post(shop_for("xy", "1") + shop_for("xzy", "2"))
    slices = client.ok("GET", "/v1/accuracy")["slices"]
    assert {name: (each["steps"], each["hit_rate"]) for name, each in slices.items()} == {
        "baseline": (5, 2 / 5),
        "baseline new": (3, 0),
        "baseline repeat": (2, 1),
        "new": (3, 0),
        "repeat": (2, 1),
        "history 0": (2, 0),
        "history 1-2": (3, 2 / 3),
    }


def test_an_open_address_needs_a_token(nextevent):
    assert "NEXTEVENT_ADMIN_TOKEN" in nextevent.refusal("serve", "--host", "0.0.0.0")
