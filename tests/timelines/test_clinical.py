"""CDS Hooks, RiskAssessment and Subscription, on `serve` and on a cluster of two workers.

Of thirty patients, twenty have flu, and six of those go on to a cough. Four of the six have a rash
in between, which is one fewer than `--min-subjects`. All are seen again after three months.
"""

import http.client
import json
import signal
import socket
import uuid
from typing import NamedTuple

import pytest

from tests.support import ehr
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.server import Client, Servers
from tests.support.validators import valid_cards, valid_discovery, valid_fhir

SCT = "http://snomed.info/sct"
HOOK = "/cds-services/next-events"
FAILED = {"resourceType": "OperationOutcome"}
FHIR_JSON = {"Content-Type": "application/fhir+json"}
TOKENS = f"ehr read r\nfeed write w\noffice admin a\n{ehr.ISSUER} jwt keys.json {ehr.BASE_URL}\n"
PREFETCH_KEYS = """patient conditions procedures observations allergies immunizations adverseEvents
    medicationRequests medicationAdministrations medicationStatements""".split()  # noqa: SIM905


def condition(patient, code, date, **fields):
    return {
        "resourceType": "Condition",
        "id": f"{patient}-{code}",
        "subject": {"reference": f"Patient/{patient}"},
        "code": {"coding": [{"system": SCT, "code": code, "display": code.title()}]},
        "onsetDateTime": date,
        **fields,
    }


def bundle(*resources, kind="searchset", **fields):
    entries = [{"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": kind, "entry": entries, **fields}


def call_for(patient, /, **prefetch):
    context = {"userId": "Practitioner/9", "patientId": patient}
    call = {"hook": "patient-view", "hookInstance": str(uuid.uuid4()), "context": context}
    return call | ({"prefetch": dict.fromkeys(PREFETCH_KEYS) | prefetch} if prefetch else {})


class Site(NamedTuple):
    ports: list
    audit_files: list
    cluster: Cluster | None

    def clients(self, token="r"):
        return [Client(port, token) for port in self.ports]

    def cards(self, patient, **prefetch):
        """The same from every worker."""

        def agreed():
            """On Kafka, an earlier test's patient may reach the population between two calls."""
            got = [each.ok("POST", HOOK, call_for(patient, **prefetch)) for each in self.clients()]
            return got[0] == got[-1] and got

        answers = eventually(agreed)
        return valid_cards(answers[0])

    def offered(self, patient, **prefetch):
        return {card["summary"].partition(":")[0]: card for card in self.cards(patient, **prefetch)}

    def timeline(self, patient):
        _, found = self.clients("a")[0].call("GET", f"/v1/subjects/{patient}")
        return [each["item"].rpartition("|")[2] for each in found.get("timeline", ())]

    def audit(self):
        lines = [line for file in self.audit_files for line in file.read_text().splitlines()]
        return list(map(json.loads, lines))


def populate(site):
    resources = [condition(f"p{n}", "flu", "2024-01-01") for n in range(30)]
    resources += [condition(f"p{n}", "review", "2024-01-01", id=f"r{n}") for n in range(30, 100)]
    resources += [condition(f"p{n}", "cough", "2024-01-03") for n in range(10)]
    resources += [condition(f"p{n}", "rash", "2024-01-02") for n in range(4)]
    resources += [condition(f"p{n}", "review", "2024-04-01") for n in range(100)]
    site.clients("w")[0].ok("POST", "/fhir", bundle(*resources, kind="collection"))
    if site.cluster:
        site.cluster.await_idle(len(resources))
    return site


@pytest.fixture(scope="module", params=["serve", "cluster"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    (folder / "tokens").write_text(TOKENS)
    ehr.publish(folder / "keys.json")
    flags = "--profile", "clinical", "--horizon", "30d", "--tokens-file", folder / "tokens"
    flags += "--cors-origin", "https://ehr.example"
    files = [folder / "a.audit", folder / "b.audit"]
    if request.param == "serve":
        with Servers(folder) as servers:
            server = servers.start(*flags, "--audit-file", files[0])
            yield populate(Site([server.port], files[:1], None))
        return
    with Cluster(request.getfixturevalue("broker"), folder) as cluster:
        flags += "--risk-assessments", "--session-timeout", "60s"
        workers = [cluster.start(file.stem, *flags, "--audit-file", file) for file in files]
        made = Site([worker.port for worker in workers], files, cluster)
        eventually(lambda: all(worker.is_ready() for worker in workers))
        for client in made.clients():
            eventually(lambda: client.ok("GET", "/dashboard/overview")["workers"] == 2)
        yield populate(made)


@pytest.fixture
def patient():
    return uuid.uuid4().hex


def test_discovery_names_the_hook_and_its_prefetch(site):
    (service,) = valid_discovery(site.clients()[0].ok("GET", "/cds-services"))
    assert (service["hook"], f"/cds-services/{service['id']}") == ("patient-view", HOOK)
    assert service["prefetch"]["conditions"] == "Condition?patient={{context.patientId}}"
    assert list(service["prefetch"]) == PREFETCH_KEYS
    assert all("{{context.patientId}}" in each for each in service["prefetch"].values())


def test_a_prefetched_chart_gets_cards_and_teaches_nothing(site, patient):
    before = site.clients()[0].ok("GET", "/v1/accuracy")["events"]
    chart = bundle(condition(patient, "flu", "2024-05-01"))
    offered = site.offered(patient, conditions=chart, patient_=None)
    assert "Flu" not in offered
    assert offered["Cough"]["summary"].startswith("Cough: 10 of 30 patients with Flu")
    assert "Base rate: 10% of all patients" in offered["Cough"]["detail"]
    assert "(95% interval" in offered["Cough"]["detail"]
    assert "not a diagnosis" in offered["Cough"]["detail"]
    assert site.timeline(patient) == []
    assert site.clients()[0].ok("GET", "/v1/accuracy")["events"] == before


def test_an_omitted_key_is_not_an_empty_chart(site, patient):
    for client in site.clients():
        call = call_for(patient, conditions=bundle(condition(patient, "flu", "2024-05-01")))
        del call["prefetch"]["allergies"]
        status, answer = client.call("POST", HOOK, call)
        assert status == 412
        assert "Prefetch allergies," in answer["issue"][0]["diagnostics"]
        stored = call_for("p12") | {"prefetch": {"conditions": None}}
        assert client.ok("POST", HOOK, stored) == client.ok("POST", HOOK, call_for("p12"))


def test_a_jwt_is_taken_once_by_whichever_worker_and_names_its_issuer(site):
    for patient in (f"p{number}" for number in range(20, 28)):
        token = ehr.token(HOOK)
        first, other = site.clients(token)[0], site.clients(token)[-1]
        assert valid_cards(first.ok("POST", HOOK, call_for(patient))) == site.cards(patient)
        assert other.call("POST", HOOK, call_for(patient))[0] == 401
    signed = [line for line in site.audit() if line["caller"] == ehr.ISSUER]
    assert len([line for line in signed if line["outcome"] == "allowed"]) == 8
    assert any("relayed_for" in line for line in signed) == bool(site.cluster)


def test_a_prefetched_event_keeps_its_own_time(site, patient):
    chart = bundle(
        condition(patient, "flu", "2020-01-01"), condition(patient, "gout", "2024-01-01")
    )
    offered = site.offered(patient, conditions=chart)
    assert "Flu" not in offered
    assert "with Flu" not in offered["Cough"]["summary"]


def test_the_chart_adds_to_and_corrects_what_is_stored_for_one_call(site):
    for patient in ("p12", "p13", "p14", "p15"):
        stored = site.offered(patient)
        assert "Flu" not in stored
        assert "Cough" in stored
        cough = condition(patient, "cough", "2024-04-02")
        assert not {"Flu", "Cough"} & set(site.offered(patient, conditions=bundle(cough)))
        status = {"coding": [{"code": "entered-in-error"}]}
        # Without the review, the flu is the latest event, and so is within the horizon.
        error = condition(patient, "review", "2024-04-01", verificationStatus=status)
        assert "with Flu" not in stored["Cough"]["summary"]
        corrected = site.offered(patient, conditions=bundle(error))
        assert "with Flu" in corrected["Cough"]["summary"]
        assert site.offered(patient) == stored


def test_a_card_says_what_it_could_not_read_and_no_address_is_called(site, patient):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        address = f"http://127.0.0.1:{ours.getsockname()[1]}/fhir"
        chart = bundle(
            condition(patient, "flu", "2024-05-01"),
            condition(patient, "gout", "last week"),
            condition("someone-else", "cough", "2024-05-01"),
            link=[{"relation": "next", "url": address}],
        )
        call = call_for(patient, conditions=chart) | {"fhirServer": address}
        call["fhirAuthorization"] = {"access_token": "ehr-secret", "token_type": "Bearer"}
        cards = valid_cards(site.clients()[0].ok("POST", HOOK, call))
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    (detail,) = [card["detail"] for card in cards if card["summary"].startswith("Cough")]
    assert "Only part of the chart" in detail
    assert "could not be used: 2." in detail
    assert "ehr-secret" not in json.dumps(site.audit())


def test_a_search_finds_the_patients_assessment_on_any_worker(site):
    for client in site.clients():
        for query in ("patient=p12", "subject=Patient/p13", "patient=p14", "patient=p15"):
            found = valid_fhir(client.ok("GET", f"/fhir/RiskAssessment?{query}"))
            resource = found["entry"][0]["resource"]
            patient = query[-3:]
            assert resource["subject"] == {"reference": f"Patient/{patient}"}
            assert resource["occurrenceDateTime"].startswith("2024-04-01")
            items = ["|".join(p["outcome"]["coding"][0].values()) for p in resource["prediction"]]
            assert items == client.items(subject=patient) == [f"{SCT}|cough"]
        assert valid_fhir(client.ok("GET", "/fhir/RiskAssessment?patient=nobody"))["total"] == 0


def test_an_event_of_too_few_patients_shows_nowhere(site, patient):
    shown = [site.cards(patient, conditions=condition(patient, "flu", "2024-05-01"))]
    shown += [site.cards("p12"), site.clients()[0].ok("GET", "/fhir/RiskAssessment?patient=p12")]
    # Nor as a cause: all four with the rash went on to a cough, which would be the best rule.
    shown += [site.cards(patient, conditions=condition(patient, "rash", "2024-05-01"))]
    shown += [site.cluster.records("assessments")] if site.cluster else []
    assert all(shown)
    assert "rash" not in json.dumps(shown).lower()


def test_each_call_is_recorded_once_under_its_callers_name(site):
    patients = [f"unknown-{number}" for number in range(8)]
    for patient in patients:
        client = site.clients()[0]
        client.ok("POST", HOOK, call_for(patient, patient_=None))
        client.call("POST", HOOK, call_for(patient))
        client.ok("GET", f"/fhir/RiskAssessment?patient={patient}")
        client.recommend(subject=patient)
        site.clients("a")[0].call("GET", f"/v1/subjects/{patient}")
        site.clients("w")[0].call("GET", f"/fhir/RiskAssessment?patient={patient}")
    lines = [line for line in site.audit() if line.get("subject") in patients]
    for patient in patients:
        own = [e for e in lines if e["subject"] == patient]
        assert sorted((e["caller"], e["route"], e["outcome"], e.get("user")) for e in own) == [
            ("ehr", "GET /fhir/RiskAssessment", "allowed", None),
            ("ehr", f"POST {HOOK}", "allowed", "Practitioner/9"),
            ("ehr", f"POST {HOOK}", "no-data", "Practitioner/9"),
            ("ehr", "POST /v1/recommend", "allowed", None),
            ("feed", "GET /fhir/RiskAssessment", "forbidden", None),
            ("office", "GET /v1/subjects/{id}", "not-found", None),
        ]
    assert any("relayed_for" in line for line in lines) == bool(site.cluster)


@pytest.mark.parametrize(
    ("token", "method", "path", "body", "status"),
    [
        (None, "GET", "/cds-services", None, 401),
        ("w", "POST", HOOK, call_for("p1"), 403),
        ("r", "POST", HOOK, call_for("nobody"), 412),
        ("r", "POST", HOOK, call_for("nobody", **dict.fromkeys(PREFETCH_KEYS, FAILED)), 412),
        ("r", "POST", HOOK, call_for("p1") | {"hook": "order-sign"}, 400),
        ("r", "POST", HOOK, call_for("p1", conditions=[]), 400),
        ("r", "POST", HOOK, call_for("p" * 999), 400),
        ("r", "POST", HOOK, b'{"x":' + b"[" * 99_999, 400),
        ("r", "POST", "/cds-services/other", {}, 404),
        ("r", "GET", "/fhir/RiskAssessment", None, 400),
        ("r", "GET", "/fhir/RiskAssessment?patient=p1&probability=gt5", None, 400),
        ("r", "POST", "/fhir", None, 403),
        ("w", "POST", "/fhir", b"<Condition/>", 415),
        ("w", "POST", "/fhir", {"type": "subject-erased", "subject": "p1"}, 400),
        ("w", "PUT", "/fhir/Condition/other", condition("p1", "x", "2024"), 400),
        ("w", "PUT", "/fhir/Condition/1", None, 400),
        ("w", "GET", "/fhir/Condition/1", None, 405),
    ],
    ids=range(17),
)
def test_errors_are_operation_outcomes(site, token, method, path, body, status):
    for client in site.clients(token):
        found, answer = client.call(method, path, body)
        assert (found, valid_fhir(answer)["issue"][0]["severity"]) == (status, "error")


def test_a_listed_origin_may_call_from_a_browser(site):
    for origin, allowed in [("https://ehr.example",) * 2, ("https://other.example", None)]:
        connection = http.client.HTTPConnection("127.0.0.1", site.ports[0])
        connection.request("OPTIONS", HOOK, headers={"Origin": origin})
        headers = connection.getresponse().headers
        connection.close()
        assert headers["Access-Control-Allow-Origin"] == allowed
        assert ("Authorization" in headers.get("Access-Control-Allow-Headers", "")) == bool(allowed)


def notify(site, method, path, body=None):
    status, answer = site.clients("w")[-1].call(method, path, body, **FHIR_JSON)
    assert status == 200, answer
    return valid_fhir(answer)


def test_a_subscriptions_notifications_are_learned(site, patient):
    assert "channel.payload" in notify(site, "POST", "/fhir")["issue"][0]["diagnostics"]
    gout = condition(patient, "gout", "2024-01-01")
    for _ in range(2):
        notify(site, "PUT", f"/fhir/Condition/{gout['id']}?_format=json", gout)
    notify(site, "POST", "/fhir/Condition", condition(patient, "acne", "2024-01-02"))
    sent = [condition(patient, "mumps", "2024-01-03"), condition(patient, "pox", "soon")]
    answer = notify(site, "POST", "/fhir", bundle(*sent, kind="transaction"))
    assert (answer["type"], len(answer["entry"])) == ("transaction-response", 2)
    (issue,) = answer["entry"][0]["response"]["outcome"]["issue"]
    assert (issue["severity"], "'soon'" in issue["diagnostics"]) == ("warning", True)
    eventually(lambda: site.timeline(patient) == ["gout", "acne", "mumps"])
    refuted = gout | {"verificationStatus": {"coding": [{"code": "refuted"}]}}
    notify(site, "PUT", f"/fhir/Condition/{gout['id']}", refuted)
    eventually(lambda: site.timeline(patient) == ["acne", "mumps"])


def test_a_delete_undoes_a_resource_though_it_names_no_patient(site, patient):
    paths = []
    for code in ("gout", "acne", "mumps"):
        resource = condition(patient, code, "2024-01-01", meta={"versionId": "1"})
        paths.append(f"/fhir/Condition/{resource['id']}")
        notify(site, "PUT", paths[-1], resource)
    eventually(lambda: len(site.timeline(patient)) == 3)
    notify(site, "DELETE", paths[0])
    notify(site, "DELETE", f"{paths[1]}/_history/2")
    eventually(lambda: site.timeline(patient) == ["mumps"])


def test_hl7_messages_are_posted_as_text(site, patient):
    def admission(day, code, who=patient):
        header = f"MSH|^~\\&|EHR|H|NE|H|2024010{day}1200||ADT^A01|{day}|P|2.5"
        return f"{header}\rPID|1||{who}||||19700101|F\rDG1|1||{code}^Name^I10||2024010{day}\r"

    feed, admitted = site.clients("w")[0], "encounter:inpatient"
    body = admission(1, "J10") + admission(2, "R05", who="") + admission(3, "R51")
    assert [each["index"] for each in feed.post(body.encode())["rejected"]] == [1]
    eventually(lambda: sorted(site.timeline(patient)) == ["J10", "R51", admitted, admitted])
    long = admission(4, "R52") + "NTE|1||" + "x" * 2**18
    assert feed.call("POST", "/v1/events", long.encode())[0] == 413
    assert feed.call("POST", "/v1/events", {"type": "subject-erased", "subject": patient})[0] == 403


def test_the_openapi_document_has_a_patients_fields_and_no_shoppers(site):
    schemas = site.clients()[0].ok("GET", "/openapi.json")["components"]["schemas"]
    fields = {name for schema in schemas.values() for name in schema.get("properties", ())}
    assert {"record_version", "codes", "risk"} <= fields
    assert not {"guest", "quantity"} & fields


def test_a_patient_whom_the_chart_shows_dead_gets_no_cards(site):
    dead = {"resourceType": "Patient", "id": "p12", "deceasedBoolean": True}
    assert site.cards("p12", patient_=dead) == []
    alive = dead | {"deceasedBoolean": False}
    # On Kafka, earlier patients may reach the population between the two calls.
    eventually(lambda: site.cards("p12", patient_=alive) == site.cards("p12") != [])


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_the_topic_has_an_assessment_for_each_list(site):
    def keys_and_ids(topic):
        records = site.cluster.read(topic)
        return sorted((record.key(), json.loads(record.value())["id"]) for record in records)

    assert eventually(
        lambda: (
            (ours := keys_and_ids("assessments")) == keys_and_ids("recommendations")
            and len(ours) >= 50
        )
    )
    for resource in site.cluster.records("assessments"):
        valid_fhir(resource)


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_while_an_owner_is_away_only_a_prefetched_chart_is_answered(site):
    """It stops a worker, so it comes last."""
    client = site.clients()[0]
    for number in range(20):
        client.recommend(subject=f"p{number}")
    away = json.loads(site.audit_files[1].read_text().splitlines()[-1])["subject"]
    site.cluster.workers[1].stop(signal.SIGKILL)
    before = len(site.audit())
    assert client.call("GET", f"/fhir/RiskAssessment?patient={away}")[0] == 503
    assert client.call("POST", HOOK, call_for(away))[0] == 503
    call = call_for(away, conditions=condition(away, "flu", "2024-01-01"))
    best = valid_cards(client.ok("POST", HOOK, call))[0]
    assert "only the chart was used" in best["detail"]
    assert len(site.audit()) == before + 3
