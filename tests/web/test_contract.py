"""One contract, for `serve` and for a cluster. In the cluster, each call goes to both workers."""

import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest

from nextevent.web.handlers import ROUTES
from nextevent.web.tokens import Scope
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import add, close, event, shop_for
from tests.support.forked import fork
from tests.support.server import Client, Servers

FLAGS = "--k", 1, "--max-body-bytes", 300_000
TOKENS = {"NEXTEVENT_ADMIN_TOKEN": "admin-secret", "NEXTEVENT_READ_TOKEN": "read-secret"}


@pytest.fixture(scope="module", params=["serve", "cluster"])
def clients(request, tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp("api"), os.environ | TOKENS
    if request.param == "serve":
        with Servers(folder, launch=fork) as servers:
            yield [Client(servers.start(*FLAGS, environment=environment).port, "admin-secret")]
        return
    with Cluster(request.getfixturevalue("broker"), folder, launch=fork) as cluster:
        workers = [cluster.start(name, *FLAGS, environment=environment) for name in "ab"]
        made = [Client(worker.port, "admin-secret") for worker in workers]
        eventually(lambda: all(worker.is_ready() for worker in workers))
        eventually(lambda: all(c.ok("GET", "/dashboard/overview")["workers"] == 2 for c in made))
        yield made


@pytest.fixture
def name():
    return lambda: uuid.uuid4().hex


def exported(client, subject):
    status, answer = client.call("GET", f"/v1/subjects/{quote(subject, safe='')}")
    return answer if status == 200 else status


def history(client, subject):
    found = exported(client, subject)
    return [basket["items"] for basket in found["baskets"]] if isinstance(found, dict) else found


def test_any_worker_recommends_from_the_subjects_own_history(clients, name):
    for subject, salsa, chips in [(name(), name(), name()) for _ in range(6)]:
        receipt = clients[0].post(shop_for([salsa, chips], subject=subject))
        assert (receipt["accepted"], receipt["rejected"]) == (3, [])
        for client in clients:
            eventually(lambda: history(client, subject) == [[salsa, chips]])
            eventually(lambda: "degraded" not in client.recommend(subject=subject))
            best = client.recommend(subject=subject, items=[salsa], top=1)["items"][0]
            assert (best["item"], best["because"]["source"]) == (chips, "personal")
            assert chips not in client.items(subject=subject, items=[salsa], exclude=[chips])


def test_a_question_needs_nothing_and_changes_nothing(clients, name):
    clients[0].post(close(subject=name(), items=[name() for _ in range(11)]))
    stranger = name()
    # A question about a subject goes to the worker that owns it, so each must have the counts.
    eventually(lambda: all(len(client.items(top=10)) == 10 for client in clients))
    for client in clients:
        top = client.items(top=10)
        assert len(client.ok("POST", "/v1/recommend")["items"]) == 5
        assert len(set(client.items(exclude=top[:5])) - set(top[:5])) == 5
        assert len(client.items(subject=stranger, items=[name(), 7])) == 5
        assert eventually(lambda: exported(client, stranger) == 404)


def test_bad_events_are_named_and_counted_and_the_rest_go_on(clients, name):
    before = clients[0].ok("GET", "/v1/accuracy")
    subject = name()
    receipt = clients[-1].post(
        [add("x", subject=subject), close(items="milk"), None, close(subject=subject)]
    )
    assert receipt["accepted"] == 2
    assert [(r["index"], r["reason"]) for r in receipt["rejected"]] == [
        (1, "invalid-field"),
        (2, "null-record"),
    ]
    if len(clients) == 1:
        assert [(r["subject"], r["step"]) for r in receipt["recommendations"]] == [(subject, 1)]
    for client in clients:
        eventually(lambda: client.ok("GET", "/v1/accuracy")["rejected"] == before["rejected"] + 2)


def test_a_subject_is_exported_and_erased(clients, name):
    subject = f"a/b {{é}}?%\n{name()}"
    clients[0].post(
        [*shop_for("xy", "1", subject, time=0), add("z", "2", subject, id="e", quantity=2)]
    )
    for client in clients:
        eventually(lambda: history(client, subject) == [["x", "y"]])
        found = eventually(lambda: (now := exported(client, subject))["open_baskets"] and now)
        assert found["baskets"][0]["closed"] == "1970-01-01T00:00:00Z"
        assert (found["open_baskets"][0]["quantities"], found["event_ids"]) == ({"z": 2}, ["e"])
    clients[-1].ok("DELETE", f"/v1/subjects/{quote(subject, safe='')}")
    eventually(lambda: all(exported(client, subject) == 404 for client in clients))


def test_a_guest_who_logs_in_brings_history_and_cart(clients, name):
    for guest, member in [(name(), name()) for _ in range(4)]:
        merge = event("subjects-merged", guest, into=member)
        clients[0].post([*shop_for("ab", "1", guest), add("c", "cart", guest), merge, merge])
        eventually(lambda: history(clients[-1], member) == [["a", "b"]])
        clients[-1].post(shop_for("d", "cart", member))
        eventually(lambda: history(clients[0], member) == [["a", "b"], ["c", "d"]])
        assert exported(clients[0], guest) == 404


def test_the_catalogue_reaches_every_worker(clients, name):
    subject, item = name(), name()
    clients[0].post(close(subject=subject, items=[item]))
    assert clients[0].ok("POST", "/v1/catalogue", {"item": item, "name": "Milk"}) == {"updated": 1}

    def names():
        return [[e.get("name") for e in c.recommend(subject=subject)["items"]] for c in clients]

    eventually(lambda: all("Milk" in each for each in names()))
    clients[0].ok("POST", "/v1/catalogue", [{"item": item, "available": False}])
    eventually(lambda: not any("Milk" in each for each in names()))
    clients[0].ok("POST", "/v1/catalogue", [{"item": item, "available": True}])
    eventually(lambda: all("Milk" in each for each in names()))


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/v1/recommend", {"items": "milk"}, 400),
        ("POST", "/v1/recommend", {"top": 0}, 400),
        ("POST", "/v1/events", b"{broken", 400),
        ("POST", "/v1/events", b"[" * 200_000, 400),
        ("POST", "/v1/events", b" " * 300_002, 413),
        ("POST", "/v1/catalogue", {"item": "x", "price": -1}, 400),
        ("GET", "/v1/events", None, 405),
        ("GET", "/table", None, 404),
    ],
    ids=range(8),
)
def test_errors_have_one_shape(clients, method, path, body, status):
    found, answer = clients[0].call(method, path, body)
    assert (found, list(answer), sorted(answer["error"])) == (
        status,
        ["error"],
        ["code", "message"],
    )


def test_every_route_but_health_and_static_files_wants_a_token(clients):
    port = clients[0].port
    clients[0].ok("POST", "/v1/catalogue", {"item": "x"})
    routes = [(route.method, route.path.replace("{id}", "x"), route.scope) for route in ROUTES]
    routes += [("GET", path, Scope.READ) for path in ("/metrics", "/openapi.json")]
    routes += [("GET", f"/dashboard/{path}", Scope.READ) for path in ("overview", "items")]
    routes += [("GET", f"/dashboard/{path}", Scope.ADMIN) for path in ("subjects", "subject")]
    for method, path, scope in routes:
        found = [Client(port, t).call(method, path)[0] for t in (None, "wrong", "read-secret")]
        refused = [401, 401, 200 if scope is Scope.READ else 403]
        assert found == ([200] * 3 if path in ("/healthz", "/readyz") else refused), path
    assert [Client(port).call("GET", path)[0] for path in ("/", "/static/app.js")] == [200, 200]


@pytest.mark.parametrize("depth", ["usual", pytest.param("full", marks=pytest.mark.thorough)])
def test_schemathesis_finds_no_server_error(clients, tmp_path, depth):
    phases = "coverage,fuzzing" if depth == "full" else "fuzzing"
    examples = "25" if depth == "full" else "10"
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", "--seed", "1", "-n", examples),
        *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
        *("--phases", phases, "--suppress-health-check", "all"),
        *("--header", "Authorization: Bearer admin-secret"),
        f"http://127.0.0.1:{clients[0].port}/openapi.json",
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:]


def test_while_an_owner_is_away_the_population_answers_and_says_so(cluster):
    stays, leaves = cluster.start_ready("ab", "--session-timeout", "4s")
    client, subjects = Client(stays.port), [f"s{number}" for number in range(12)]
    client.post([close(subject=subject, items=["milk", subject]) for subject in subjects])
    cluster.await_idle(12)

    def answers():
        return [client.recommend(subject=subject, items=["milk"]) for subject in subjects]

    def are_all_personal():
        return [(a.get("degraded"), a["items"][0]["item"]) for a in answers()] == [
            (None, s) for s in subjects
        ]

    eventually(are_all_personal)
    leaves.stop(signal.SIGKILL)
    degraded = [answer for answer in answers() if answer.get("degraded")]
    assert {entry["because"]["source"] for a in degraded for entry in a["items"]} == {"population"}
    assert client.post(add("x", subject="s0"))["accepted"] == 1
    eventually(are_all_personal)  # Every question on the way, through the rebalance, is answered.
