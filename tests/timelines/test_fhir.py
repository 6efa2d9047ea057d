"""FHIR resources, as the events that they give. Field names and codes are those of R4."""

import json
from itertools import permutations

import pytest

from nextevent.core.events import Event, Refusal, Skipped
from nextevent.io.feeds import FeedDecoder
from nextevent.settings.loading import load_settings
from tests.support.commands import write_events
from tests.support.feeds import condition

DAY = 86_400_000
WHEN = "1970-01-03"
ANN = {"reference": "Patient/ann"}
UUID = "urn:uuid:00000000-0000-4000-8000-00000000000"


def coded(code, system="s"):
    return {"coding": [{"system": system, "code": code, "display": code.title()}]}


def flagged(flag):
    return {"interpretation": [coded(flag)]}


def resource(resource_type, **fields):
    return {"resourceType": resource_type, "id": "1"} | fields


def observation(**fields):
    given = {"subject": ANN, "code": coded("test"), "effectiveDateTime": WHEN, "status": "final"}
    return resource("Observation", **given | fields)


def bundle(bundle_type, *entries):
    wrapped = [{"resource": each} if "resourceType" in each else each for each in entries]
    return {"resourceType": "Bundle", "type": bundle_type, "entry": wrapped}


def deletion(url, **response):
    return {"request": {"method": "DELETE", "url": url}, "response": response}


def version(number):
    return {"meta": {"versionId": str(number)}}


def decode(record, **settings):
    decoder = FeedDecoder(load_settings({"profile": "clinical"} | settings).inputs)
    return decoder.decode(record if isinstance(record, bytes) else json.dumps(record).encode())


def of_type(event_type, parts):
    return [each for each in parts if isinstance(each, Event) and each.type == event_type]


def adds(parts):
    return of_type("item-added", parts)


def undone(parts):
    return [each.record for each in of_type("basket-retracted", parts)]


def left_out(parts):
    return [each.what for each in parts if isinstance(each, Skipped)]


def lines(*records):
    return "\n".join(map(json.dumps, records))


PRESSURE = observation(
    component=[{"code": coded("systolic")} | flagged("H"), {"code": coded("mean")} | flagged("L")]
)
STATUS = resource("SubscriptionStatus", type="event-notification")
FHIR_FINDINGS = [
    PRESSURE,
    resource("Patient", gender="male", deceasedDateTime=WHEN),
    bundle("history", STATUS, deletion("Observation/1", etag='W/"2"'), bundle("batch", PRESSURE)),
]
DRUG = {"subject": ANN, "medicationCodeableConcept": coded("x")}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (observation(valueBoolean=True), ("s|test", "Test", "observation")),
        (observation(valueCodeableConcept=coded("x")), ("s|test=s|x", "Test: X", "observation")),
        (observation(**flagged("HH")), ("high:s|test", "Test: high", "observation")),
        (observation(**flagged("L")), ("low:s|test", "Test: low", "observation")),
        (observation(**flagged("A")), ("abnormal:s|test", "Test: abnormal", "observation")),
        (
            resource("AdverseEvent", subject=ANN, event=coded("x"), date=WHEN, actuality="actual"),
            ("s|x", "X", "condition"),
        ),
        (
            resource("MedicationAdministration", **DRUG, effectivePeriod={"start": WHEN}),
            ("s|x", "X", "medication"),
        ),
        (resource("MedicationStatement", **DRUG, dateAsserted=WHEN), ("s|x", "X", "medication")),
        (
            resource("AllergyIntolerance", patient=ANN, code=coded("x"), recordedDate=WHEN),
            ("allergy:s|x", "Allergy: X", "allergy"),
        ),
        (
            resource("Immunization", patient=ANN, vaccineCode=coded("x"), occurrenceDateTime=WHEN),
            ("s|x", "X", "immunization"),
        ),
    ],
)
def test_a_finding_is_an_item(given, expected):
    (event,) = decode(given | version(1))
    assert (event.item, event.name, event.category) == expected
    assert (event.subject, event.time, event.record_version) == ("ann", 2 * DAY, 1)
    assert event.record == f"{given['resourceType']}/1"


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (observation(valueBoolean=False), "Observation: not flagged"),
        (observation(valueQuantity={"value": 5}, **flagged("N")), "Observation: not flagged"),
        (observation(valueBoolean=True, effectiveDateTime=None), "Observation: no date"),
        (condition("1", "flu", 1, status="differential"), "Condition: differential"),
        (resource("MedicationRequest", **DRUG, status="draft"), "MedicationRequest: draft"),
        (
            resource("MedicationStatement", **DRUG, status="not-taken"),
            "MedicationStatement: not-taken",
        ),
        (resource("AdverseEvent", subject=ANN, actuality="potential"), "AdverseEvent: potential"),
    ],
)
def test_what_is_no_event_is_counted_and_undoes_its_earlier_version(given, why):
    parts = decode(given | version(2))
    assert (adds(parts), left_out(parts)) == ([], [why])
    assert (parts[0].record, parts[0].record_version) == (f"{given['resourceType']}/1", 2)


def test_reasons_never_hold_a_records_own_text():
    device = observation(subject={"reference": "Device/1"}, valueBoolean=True)
    given = resource("Ann Smith"), resource("Claim"), device, deletion("Ann/1"), {}
    assert left_out(decode(bundle("batch", *given))) == [
        "Other resource: not an event",
        "Claim: not an event",
        "Observation: no patient",
        "Other resource: its deletion undoes no event",
        "Bundle entry: no resource",
    ]


def test_every_component_is_reached_by_a_correction_and_by_a_deletion(read):
    assert [each.item for each in adds(decode(PRESSURE))] == ["high:s|systolic", "low:s|mean"]
    milder = PRESSURE | {"component": [{"code": coded("systolic")}, PRESSURE["component"][1]]}
    for later, expected in (
        (milder, ["low:s|mean"]),
        (observation(status="entered-in-error"), []),
        (bundle("transaction", deletion("Observation/1")), []),
    ):
        events = read(lines(PRESSURE, later), profile="clinical").events
        assert [each.item for each in adds(events)] == expected


def test_a_version_is_the_number_or_else_the_time():
    updated = {"lastUpdated": "1970-01-02T00:00:00Z"}
    for meta, expected in (
        ({"versionId": "10"} | updated, 10),
        ({"versionId": "a"} | updated, DAY),
    ):
        assert decode(condition("1", "flu", 1, meta=meta))[0].record_version == expected


def test_a_file_keeps_the_highest_version_in_any_order_and_under_any_patient(read):
    versions = [
        condition("1", "flu", 3, "ann", **version(1)),
        condition("1", "gout", 2, "ann", **version(9)),
        condition("1", "rash", 1, "bob", **version(10)),
    ]
    for order in permutations(versions):
        (event,) = read(lines(*order), profile="clinical").events
        assert (event.subject, event.item) == ("bob", "sct|rash")


def test_a_history_lists_its_newest_first(read):
    old = condition("1", "flu", 1)
    for newest in (condition("1", "flu", 1, status="refuted"), deletion("Condition/1")):
        for oldest in (old, old | version(3)):
            (event,) = read(lines(bundle("history", newest, oldest)), profile="clinical").events
            assert event.type == "basket-retracted"


@pytest.mark.parametrize(
    ("entry", "number"),
    [
        (deletion("Condition/1"), 0),
        (deletion("Condition/1", etag='W/"4"', status="410 Gone"), 4),
        (deletion("http://a/fhir/Condition/1/_history/5"), 5),
    ],
)
def test_a_deletion_names_its_record_and_no_patient(entry, number):
    (event,) = decode(bundle("history", entry))
    assert (event.type, event.subject) == ("basket-retracted", "Condition/1")
    assert (event.record, event.record_version) == ("Condition/1", number)


def test_a_deletion_that_failed_or_names_no_id_undoes_nothing():
    entries = deletion("Condition/1", status="409"), deletion("Condition?subject=Patient/1")
    assert left_out(decode(bundle("batch", *entries))) == [
        "Condition: the deletion failed",
        "Condition: deleted by a search, not by id",
    ]


@pytest.mark.parametrize("url", [UUID + "{}", "http://server{}/fhir/Condition/1"])
@pytest.mark.parametrize("meta", [{}, version(1)])
def test_ids_that_are_a_bundles_own_do_not_collide(read, url, meta):
    entries = [
        {"fullUrl": url.format(n), "resource": condition("1", "flu", 1, f"p{n}", **meta)}
        for n in range(3)
    ]
    for records in ([bundle("collection", e) for e in entries], [bundle("collection", *entries)]):
        events = read(lines(*records), profile="clinical").events
        assert {each.subject for each in events} == {"p0", "p1", "p2"}


def test_a_search_and_a_bulk_export_speak_of_one_record(read):
    newer = {"fullUrl": "http://a/Condition/1", "resource": condition("1", "gout", 1, **version(2))}
    content = lines(bundle("searchset", newer), condition("1", "flu", 1, **version(1)))
    assert read(content, profile="clinical").items == [["sct|gout"]]


def test_a_medication_is_found_in_a_later_file_and_in_an_outer_bundle(read, tmp_path):
    request = resource("MedicationRequest", subject=ANN, authoredOn=WHEN)
    request["medicationReference"] = {"reference": "Medication/1"}
    medication = resource("Medication", code=coded("aspirin"))
    (tmp_path / "a.ndjson").write_text(lines(request))
    (tmp_path / "b.ndjson").write_text(lines(medication))
    assert read(tmp_path, profile="clinical").items == [["s|aspirin"]]
    nested = bundle("batch-response", bundle("searchset", request), medication)
    assert [each.item for each in adds(decode(nested))] == ["s|aspirin"]
    assert [each.item for each in decode(request)] == ["Medication/1"]


def test_sex_comes_first_in_a_file_and_a_death_at_its_time(read):
    patient = resource("Patient", id="p1", gender="female", deceasedDateTime="2026-01-02")
    outdated = patient | {"gender": "male"} | version(1)
    content = lines(condition("1", "a", 1), condition("2", "b", 3), patient | version(2), outdated)
    events = read(content, profile="clinical").events
    assert [each.item or each.sex or each.deceased for each in events] == [
        *("female", "sct|a", True, "sct|b")
    ]
    sex, death = decode(resource("Patient", gender="other", deceasedBoolean=False))
    assert (sex.sex, death.deceased, death.time) == ("unknown", False, None)
    assert type(decode(resource("Patient", deceasedDateTime="03/04/2024"))[0]) is Refusal


@pytest.mark.parametrize(
    "status",
    [
        lambda kind: resource("SubscriptionStatus", type=kind),
        lambda kind: resource("Parameters", parameter=[{"name": "type", "valueCode": kind}]),
    ],
)
@pytest.mark.parametrize("bundle_type", ["history", "subscription-notification"])
def test_a_subscriptions_notifications(status, bundle_type):
    for kind in ("handshake", "heartbeat"):
        assert left_out(decode(bundle(bundle_type, status(kind)))) == [f"Notification: {kind}"]
    news = status("event-notification")
    id_only = {
        "fullUrl": "http://a/Condition/1",
        "request": {"method": "PUT", "url": "Condition/1"},
    }
    for entries in ([], [id_only]):
        (why,) = left_out(decode(bundle(bundle_type, news, *entries)))
        assert "full-resource" in why
    full = id_only | {"resource": condition("1", "flu", 1)}
    added, deleted = decode(bundle(bundle_type, news, full, deletion("Condition/1")))
    assert (added.item, undone([deleted])) == ("sct|flu", [added.record])


def test_findings_without_an_encounter_are_one_visit():
    parts = decode(PRESSURE, visits=True)
    assert [each.type for each in parts] == ["item-added", "item-added", "basket-closed"]
    assert {each.basket for each in parts} == {"Observation/1"}


def test_replay_shows_what_was_left_out(nextevent, tmp_path):
    file = write_events(tmp_path / "in", [PRESSURE, resource("Claim"), resource("Claim")])
    assert "2  Claim: not an event" in nextevent("replay", file, "--profile", "clinical").out
