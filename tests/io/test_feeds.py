import base64
import json

import pytest

from nextevent import Predictor
from tests.support.commands import eventually, read_records, write_events
from tests.support.compare import plain
from tests.support.events import add
from tests.support.feeds import as_cloudevent, as_ga4, as_segment, condition, shop_activity
from tests.support.server import Client

WRITERS = {"segment": as_segment, "ga4": as_ga4, "cloudevents": as_cloudevent}


def lists_for(records, **settings):
    outputs = Predictor(**settings).process(records)
    assert not outputs.rejected
    return plain(outputs.recommendations)


def lines(records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_activity_gives_the_same_recommendations(nextevent, tmp_path, name):
    native, written = shop_activity(), list(map(WRITERS[name], shop_activity()))
    file = write_events(tmp_path / "feed", written if name == "cloudevents" else written[::-1])
    assert f"{name} records" in nextevent("replay", file, "--out", tmp_path / "out").err
    expected = lists_for(native)
    assert plain(read_records(tmp_path / "out/recommendations.jsonl")) == expected
    assert lists_for(written, format=name) == expected and expected[-1]["items"]


def test_feeds_reach_workers_through_kafka_and_http(cluster):
    (worker,) = cluster.start_ready("a", "--prior", "none")
    native = shop_activity(subjects=5, orders=30)
    producer, topic = cluster.producer(), f"{cluster.prefix}.events"
    for event in native:
        subject, wrapped = event["subject"], as_cloudevent(event)
        if subject == "u0":
            Client(worker.port).post(as_segment(event))
        elif subject == "u1":
            headers = {f"ce_{name}": value for name, value in wrapped.items() if name != "data"}
            producer.produce(topic, json.dumps(wrapped["data"]), "any key", headers=headers)
        elif subject == "u2":
            producer.produce(topic, b"\0\0\0\0\7" + json.dumps(event).encode(), subject)
        else:
            producer.produce(topic, json.dumps(as_ga4(event)), "another key")
    producer.produce(topic, b"\0\0\0\0\7\x02\x04avro")
    producer.flush(60)
    cluster.await_handled(len(native) + 1)

    def in_order(records):
        return sorted(plain(records), key=lambda record: record["subject"])

    assert in_order(cluster.records("recommendations")) == in_order(lists_for(native, prior="none"))
    (rejected,) = cluster.records("rejected")
    assert "Avro or Protobuf" in rejected["detail"]


def test_clinical_workers_share_counts_and_names(cluster):
    workers = cluster.start_ready("ab", "--profile", "clinical", "--predict", "condition")
    clients = [Client(worker.port) for worker in workers]
    stories = [(f"p{n}", code, day) for n in range(6) for day, code in ((1, "flu"), (2, "cough"))]
    stories += [(f"r{n}", "flu", 1) for n in range(5)]
    clients[0].post(
        [condition(patient + code, code, day, patient) for patient, code, day in stories]
    )
    producer = cluster.producer()
    for n in range(9):
        message = f"MSH|^~\\&|||||20260101||ADT^A01\rPID|||q{n}\rDG1|1||gout"
        producer.produce(f"{cluster.prefix}.events", message)
    producer.flush(60)
    because = {"if": ["sct|flu"], "if_names": ["Flu"], "together": 6, "support": 11}
    because |= {"source": "population", "base_rate": 0.3}
    expected = {"item": "sct|cough", "name": "Cough", "score": 6 / 16, "because": because}
    eventually(lambda: all(expected in c.recommend(items=["sct|flu"])["items"] for c in clients))
    clients[1].post(condition("p0cough", "cough", 2, "p0", "entered-in-error"))
    clients[1].ok("DELETE", "/v1/subjects/p1")
    eventually(lambda: not any("sct|cough" in c.items(items=["sct|flu"]) for c in clients))


def test_binary_cloudevents_and_ndjson_over_http(servers):
    client = Client(servers.start().port)
    headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "/a", "ce-type": "item-added"}
    client.call("POST", "/v1/events", {"item": "x"}, **headers, **{"ce-subject": "a%20b"})
    body = lines([add("y", None, "a b"), {}]).encode()
    _, receipt = client.call("POST", "/v1/events", body, **{"Content-Type": "application/x-ndjson"})
    assert (receipt["recommendations"][0]["step"], receipt["rejected"][0]["index"]) == (2, 1)


def test_segment_ignores_other_events_merges_on_alias_and_takes_an_order_once():
    order = {"event": "Order Completed", "properties": {"order_id": 1, "products": [{"sku": "x"}]}}
    predictor = Predictor(prior="none")
    outputs = predictor.process(
        [
            {"type": "track", "anonymousId": "guest", "event": "Product Viewed"},
            {"type": "page", "anonymousId": "guest"},
            {"batch": [order | {"anonymousId": "guest", "messageId": n} for n in "12"]},
            {"type": "alias", "previousId": "guest", "userId": "ann"},
        ]
    )
    assert not outputs.rejected
    assert predictor.summary().ignored == {"other-event": 2, "repeated-id": 1}
    assert predictor.recommend("ann")[0].because.support == 1


def test_ga4_requests_add_several_items_and_keep_orders_without_ids_apart(read):
    def request(name, **params):
        items = [{"item_id": "x"}, {"item_name": "y"}]
        events = [{"name": name, "params": params | {"items": items}}]
        return {"client_id": "c", "timestamp_micros": 5_000_000, "events": events}

    assert [(e.item, e.time) for e in read(lines([request("add_to_cart")])).events] == [
        ("x", 5000),
        ("y", 5000),
    ]
    predictor = Predictor()
    predictor.process([request("purchase", transaction_id=each) for each in ("", "", "t", "t")])
    assert predictor.summary().baskets == 3


def test_a_cloudevents_identity_is_its_source_and_its_id():
    data = base64.b64encode(b'{"subject": "a", "items": ["x"]}').decode()
    event = {"specversion": "1.0", "type": "com.shop.BasketClosed.v1", "data_base64": data}
    predictor = Predictor()
    predictor.process([event | {"source": s, "id": i} for s, i in [("a", "b1"), ("ab", "1")] * 2])
    assert (predictor.summary().baskets, predictor.summary().ignored) == (2, {"repeated-id": 2})


def test_a_bundle_resolves_its_references_and_survives_a_bad_entry(read):
    request = {
        "resourceType": "MedicationRequest",
        "subject": {"reference": "urn:uuid:aaa"},
        "medicationReference": {"reference": "urn:uuid:bbb"},
        "authoredOn": "2026-02",
    }
    entries = {
        "urn:uuid:aaa": {"resourceType": "Patient", "id": "p1", "photo": "x" * 300_000},
        "urn:uuid:bbb": {
            "resourceType": "Medication",
            "code": {"coding": [{"system": "rx", "code": "1"}]},
        },
        "urn:uuid:ccc": request,
        "urn:uuid:ddd": condition(
            "d", "flu", 3, subject={"reference": "http://x/Patient/p1/_history/2"}
        ),
        "urn:uuid:eee": condition("e", "flu", 3, subject=7),
    }
    entry = [{"fullUrl": url, "resource": resource} for url, resource in entries.items()]
    for indent in (None, 2):
        found = read(
            json.dumps({"resourceType": "Bundle", "entry": entry}, indent=indent),
            profile="clinical",
        )
        assert [(e.subject, e.item, e.category) for e in found.events] == [
            ("p1", "sct|flu", "condition"),
            ("p1", "rx|1", "medication"),
        ]
        assert [reason for reason, _ in found.refused] == ["invalid-field"]


def test_only_a_finished_encounter_closes_its_visit(nextevent, tmp_path):
    def encounter(name, status):
        return condition(name, "", 1) | {"resourceType": "Encounter", "status": status}

    resources = [
        encounter("e1", "finished"),
        encounter("e2", "in-progress"),
        condition("0", "z", 9),
    ]
    for visit, code in ("1x", "1y", "2x"):
        resources.append(
            condition(visit + code, code, 1, encounter={"reference": f"Encounter/e{visit}"})
        )
    file = write_events(tmp_path / "fhir.ndjson", resources)
    summary = nextevent.json("replay", file, "--profile", "clinical", "--visits")
    assert (summary["baskets"], summary["accuracy"]["main"]["steps"]) == (2, 3)


def test_omop_and_sdtm_rows_read_alike_as_tables_and_as_records(read, tmp_path):
    (tmp_path / "CONCEPT.csv").write_text(
        "concept_id\tconcept_name\tdomain_id\n7\tFlu\tCondition\n"
    )
    omop = [
        {"person_id": 1, "condition_concept_id": n, "condition_start_date": "1970-01-02"}
        | {"condition_source_value": "J11", "visit_occurrence_id": ""}
        for n in (7, 0)
    ]
    sdtm = [{"USUBJID": "1", "AEDECOD": "7", "AESTDTC": "1970"}]
    sdtm += [{"USUBJID": "1", "AEDECOD": "J11", "AESTDTC": "1970-02"}]
    for rows, times, kind in ((sdtm, (0, 31), "condition"), (omop, (1, 1), "uncoded condition")):
        table = "\n".join(",".join(map(str, row)) for row in [rows[0], *(r.values() for r in rows)])
        for content in (lines(rows), table):
            events = read(content, profile="clinical").events
            assert {(e.subject, e.item, e.time / 86_400_000, e.category) for e in events} == {
                ("1", "7", times[0], "condition"),
                ("1", "J11", times[1], kind),
            }
    assert {event.name for event in events} == {"Flu", None}


@pytest.mark.parametrize(
    "sign_in",
    [
        {"type": "identify", "anonymousId": "guest", "userId": "ann"},
        {"event_name": "login", "user_pseudo_id": "guest", "user_id": "ann"},
    ],
)
def test_a_guest_who_signs_in_keeps_the_cart(sign_in):
    lists = lists_for([add("x", None, "guest"), sign_in, add("y", None, "ann")])
    assert (lists[-1]["subject"], lists[-1]["step"]) == ("ann", 2)
