"""Named tokens, and the audit record of one server. test_clinical.py has that of a cluster."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings
from nextevent.web.guard import Guard
from nextevent.web.tokens import Scope
from tests.support.events import add, close, event
from tests.support.server import Client, serve_in_process

TOKENS = """
# Who may call.
ward-7 read r1
ward-7 read r2
portal read r3
feed write w1
privacy.office admin a1
"""


@pytest.fixture
def audited(tmp_path):
    """Runs `calls(client_with)`, and returns the record's lines."""

    def run(calls):
        (tmp_path / "tokens").write_text(TOKENS)
        serve_in_process(
            lambda client: calls(lambda token: Client(client.port, token)),
            tokens_file=str(tmp_path / "tokens"),
            audit_file=str(tmp_path / "audit"),
        )
        return [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]

    return run


def told(lines):
    return [(e["caller"], e["action"], e.get("subject"), e["outcome"]) for e in lines]


def test_every_read_and_erasure_is_recorded_under_its_callers_name(audited, tmp_path):
    def calls(client):
        client("w1").post([close(items=["x"]), add("x", "b", "bob")])
        for token in ("r1", "r2", "r3"):
            client(token).recommend(subject="ann")
        client("r1").recommend(items=["x"])
        client("r1").ok("GET", "/v1/accuracy")
        admin = client("a1")
        admin.ok("GET", "/v1/subjects/ann")
        admin.call("GET", "/v1/subjects/nobody")
        admin.post([add("y", "b", "bob"), add("z", "b", "bob")])
        admin.ok("DELETE", "/v1/subjects/ann")
        assert admin.ok("GET", "/dashboard/subjects") == ["bob"]
        admin.post([event("subjects-merged", "bob", into="cy"), event("subject-erased", "cy")])

    lines = audited(calls)
    assert told(lines) == [
        ("ward-7", "read", "ann", "allowed"),
        ("ward-7", "read", "ann", "allowed"),
        ("portal", "read", "ann", "allowed"),
        ("privacy.office", "read", "ann", "allowed"),
        ("privacy.office", "read", "nobody", "not-found"),
        ("privacy.office", "read", "bob", "allowed"),
        ("privacy.office", "erase", "ann", "allowed"),
        ("privacy.office", "read", "bob", "allowed"),
        ("privacy.office", "merge", "bob", "allowed"),
        ("privacy.office", "erase", "cy", "allowed"),
    ]
    assert (lines[6]["route"], lines[6]["address"]) == ("DELETE /v1/subjects/{id}", "127.0.0.1")
    assert lines[8]["into"] == "cy"
    assert abs(datetime.now(UTC) - datetime.fromisoformat(lines[0]["time"])) < timedelta(hours=1)
    assert (tmp_path / "audit").stat().st_mode & 0o777 == 0o600


def test_refused_attempts_are_recorded_without_their_tokens(audited):
    def calls(client):
        statuses = [
            client("a-guess").call("GET", "/v1/subjects/ann")[0],
            client(None).call("POST", "/v1/recommend", {"subject": "ann"})[0],
            client("r1").call("DELETE", "/v1/subjects/ann")[0],
            client("w1").call("POST", "/v1/events", event("subject-erased"))[0],
        ]
        assert statuses == [401, 401, 403, 403]

    lines = audited(calls)
    assert told(lines) == [
        (None, "read", "ann", "unauthorized"),
        (None, "read", None, "unauthorized"),
        ("ward-7", "erase", "ann", "forbidden"),
        ("feed", "erase", "ann", "forbidden"),
    ]
    assert "a-guess" not in json.dumps(lines)


def test_no_id_makes_a_line_and_no_header_hides_one(audited, tmp_path):
    odd = 'x"}\n{"caller": "portal"}\r\u2028\x85\x1b[2J'

    def calls(client):
        client("a1").call("GET", f"/v1/subjects/{quote(odd, safe='')}")
        headers = {"Nextevent-Relayed": "nextevent", "Nextevent-Audited": "true"}
        assert client("r1").call("POST", "/v1/recommend", {"subject": "ann"}, **headers)[0] == 200

    assert [line["subject"] for line in audited(calls)] == [odd, "ann"]
    assert (tmp_path / "audit").read_text().replace("\n", "").isprintable()


def test_requests_at_once_each_get_their_line_before_their_answer(audited, tmp_path):
    def calls(client):
        def ask(subject):
            client("r1").recommend(subject=subject)
            assert f'"{subject}"' in (tmp_path / "audit").read_text()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(ask, (f"s{number:02}" for number in range(40))))

    assert sorted(line["subject"] for line in audited(calls)) == [f"s{n:02}" for n in range(40)]


def test_what_cannot_be_recorded_is_neither_shown_nor_erased(audited, tmp_path):
    path = tmp_path / "audit"

    def calls(client):
        admin = client("a1")
        admin.post(close(items=["x"]))
        path.unlink()
        path.mkdir()
        for request in [
            ("POST", "/v1/recommend", {"subject": "ann"}),
            ("GET", "/v1/subjects/ann"),
            ("GET", "/dashboard/subjects"),
            ("DELETE", "/v1/subjects/ann"),
            ("POST", "/v1/events", event("subject-erased")),
        ]:
            status, answer = admin.call(*request)
            assert (status, "audit record" in answer["error"]["message"]) == (503, True)
        path.rmdir()
        assert admin.ok("GET", "/v1/subjects/ann")["baskets"][0]["items"] == ["x"]

    assert told(audited(calls)) == [("privacy.office", "read", "ann", "allowed")]


def test_an_earlier_record_stays_and_its_torn_line_spoils_no_other(tmp_path):
    path = tmp_path / "audit"
    path.write_text('{"whole": 1}\n{"tor')
    serve_in_process(lambda client: client.recommend(subject="ann"), audit_file=str(path))
    whole, torn, new = path.read_text().splitlines()
    assert (whole, torn) == ('{"whole": 1}', '{"tor')
    assert told([json.loads(new)]) == [(None, "read", "ann", "allowed")]


def test_a_file_that_cannot_be_written_stops_the_start(nextevent, tmp_path):
    assert "--audit-file" in nextevent.refusal("serve", "--audit-file", tmp_path / "no" / "audit")


def test_unnamed_tokens_work_beside_named_ones(tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text("\ufeffehr read e1\r\nehr write e1\r\n")
    (tmp_path / "admin").write_text("old admin secret\n")
    monkeypatch.setenv("NEXTEVENT_READ_TOKEN", "r")
    files = {"tokens_file": str(tmp_path / "tokens"), "admin_token_file": str(tmp_path / "admin")}
    guard = Guard(ServerSettings(**files))
    held = [{"Authorization": f"Bearer {token}"} for token in ("e1", "old admin secret", "r", "")]
    assert [guard.name_of(each) for each in held] == ["ehr", "admin", "read", None]
    assert [guard.is_admin(each) for each in held] == [False, True, False, False]
    for scope in (Scope.READ, Scope.WRITE):
        guard.admit(held[0], scope)  # Raises unless the one token has both.


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s3cret", "line 1: It is not NAME SCOPE TOKEN"),
        ("\nehr root s3cret", "line 2: It is not NAME SCOPE TOKEN"),
        ("a read s3cret\nb admin s3cret", "line 2: Another name has this token"),
        ("# ehr read s3cret", "holds no token"),
    ],
)
def test_a_bad_tokens_file_is_refused_unquoted(tmp_path, text, cause):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(SettingsError, match=cause) as refusal:
        Guard(ServerSettings(tokens_file=str(tmp_path / "tokens")))
    assert "s3cret" not in str(refusal.value).replace(str(tmp_path), "")
