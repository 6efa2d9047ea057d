"""Contacts, locations, births and ends of follow-up, as each standard states them."""

from itertools import permutations

import pytest

from tests.timelines.test_clinical_tables import folder
from tests.timelines.test_fhir import (
    adds,
    bundle,
    coded,
    decode,
    deletion,
    left_out,
    lines,
    resource,
    version,
)
from tests.timelines.test_hl7v2 import ANN, at, message, segment
from tests.timelines.test_standards import held

ADMITTED, DISCHARGED = "encounter:inpatient", "encounter:discharge"


def adt(trigger, day, kind="I", ward="", **fields):
    visit = segment("PV1", f2=kind, f3=ward and f"{ward}^12^B", f19="v1", **fields)
    return message(f"ADT^{trigger}", day, ANN, visit)


def encounter(code="IMP", status="finished", start=2, end=5, **fields):
    period = {"start": noon(start)} | ({"end": noon(end)} if end else {})
    subject = {"reference": "Patient/ann"}
    given = {"class": {"code": code}, "status": status, "subject": subject, "period": period}
    return resource("Encounter", **given | fields)


def noon(day):
    return f"2026-01-{day:02}T12:00:00Z"


def last_moment_of(day):
    return at(day + 1) - 1


def places(parts):
    return [(e.location, e.time) for e in parts if getattr(e, "location", None) is not None]


VISITS = "visit_occurrence_id,person_id,visit_concept_id,visit_start_datetime,visit_end_datetime\n"


@pytest.mark.parametrize(
    ("code", "kind", "concept", "item"),
    [
        ("IMP", "I", 9201, ADMITTED),
        ("EMER", "E", 9203, "encounter:emergency"),
        ("AMB", "O", 9202, "encounter:outpatient"),
        ("HH", "U", 581476, "encounter:other"),
    ],
)
def test_three_standards_give_the_same_contacts(read, code, kind, concept, item):
    expected = [(item, at(2, 12))] + [(DISCHARGED, at(5, 12))] * (item == ADMITTED)
    for content in (
        lines(encounter(code)),
        adt("A04", 3, kind, f44="202601021200") + adt("A03", 6, kind, f45="202601051200"),
        f"{VISITS}1,ann,{concept},{noon(2)},{noon(5)}\n",
    ):
        found = adds(read(content, profile="clinical").events)
        assert [(each.item, each.time) for each in found] == expected
        assert all(e.name and e.record and e.category == "encounter" for e in found)


def test_visits_have_no_contacts():
    omop = {"person_id": 1, "visit_concept_id": 9201, "visit_start_date": "2026-01-01"}
    for record in (encounter(), adt("A01", 1).encode(), omop):
        assert not adds(decode(record, visits=True))


def test_an_emergency_that_is_admitted_is_both(read):
    earlier = {"class": {"code": "EMER"}, "period": {"start": noon(1)}}
    later = {"class": {"code": "IMP"}, "period": {"start": noon(2)}}
    for content in (
        lines(encounter(start=1, classHistory=[earlier, later])),
        adt("A04", 1, "E") + adt("A06", 2) + adt("A03", 5),
    ):
        found = adds(read(content, profile="clinical").events)
        assert [(each.item, each.time) for each in found] == [
            *(("encounter:emergency", at(1, 12)), (ADMITTED, at(2, 12)), (DISCHARGED, at(5, 12)))
        ]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (encounter("AMB") | version(2), ["encounter:outpatient"]),
        (encounter(status="in-progress") | version(2), [ADMITTED]),
        (encounter(status="entered-in-error") | version(2), []),
        (encounter(status="cancelled") | version(2), []),
        (bundle("history", deletion("Encounter/1", etag='W/"2"')), []),
    ],
)
def test_a_later_encounter_stands_in_either_order(later, expected):
    for order in permutations([encounter() | version(1), later]):
        assert held(resource("Patient", id="ann", gender="female"), *order) == expected


def test_a_plan_and_a_stay_within_a_stay_are_no_contacts():
    assert left_out(decode(encounter(status="planned"))) == ["Encounter: planned"]
    assert not adds(decode(encounter(partOf={"reference": "Encounter/0"})))
    for planned in (adt("A05", 1, "P", "W1"), adt("A14", 1, "I", "W1"), adt("A04", 1, "P", "W1")):
        assert not adds(decode(planned.encode())) and not places(decode(planned.encode()))


def test_cancellations_undo_contacts_in_any_order():
    for order in permutations([adt("A01", 1), adt("A03", 2), adt("A13", 3)]):
        assert held(*order) == [ADMITTED]
    for order in permutations([adt("A01", 1), adt("A11", 2)]):
        assert held(*order) == []


def test_adt_moves_a_patient_and_a_file_keeps_each_moves_time(read):
    story = [
        ("A01", "W1"),
        ("A02", "ICU"),
        ("A12", "W1"),
        ("A03", "W1"),
        ("A13", "W1"),
        ("A11", ""),
    ]
    sent = [adt(trigger, day, ward=ward) for day, (trigger, ward) in enumerate(story, 1)]
    sent += [adt("A08", 7, ward="W1"), adt("A04", 8, "O", "Clinic"), adt("A04", 9, "E", "ED")]
    expected = {1: "W1", 2: "ICU", 3: "W1", 4: "", 5: "W1", 6: "", 9: "ED"}
    found = places(read("".join(sent[::-1]), profile="clinical").events)
    assert found == [(ward, at(day, 12)) for day, ward in expected.items()]
    swap = message("ADT^A17", 1, ANN, "PV1||I|W2", "PID|||bob", "PV1||I|W1")
    moved = [(each.subject, each.location) for each in decode(swap.encode()) if each.location]
    assert moved == [("ann", "W2"), ("bob", "W1")]


def test_an_encounter_puts_its_patient_on_its_current_ward():
    def stay(name, day, **fields):
        return {
            "location": {"reference": f"Location/{name}"},
            "period": {"start": noon(day)},
        } | fields

    stays = [stay("W1", 2, status="completed"), stay("ICU", 3, physicalType=coded("wa"))]
    stays += [stay("bed-4", 4, physicalType=coded("bd")), stay("W2", 9, status="planned")]
    assert places(decode(encounter(status="in-progress", location=stays))) == [("ICU", at(3, 12))]
    ((nowhere, time),) = places(decode(encounter(location=stays)))
    assert nowhere == "" and at(5, 11) < time < at(5, 12)
    assert not places(decode(encounter("AMB", location=stays)))


def test_each_standard_gives_the_year_of_birth():
    for record in (
        resource("Patient", birthDate="1961-03-04"),
        message("ADT^A08", 1, segment("PID", f3="ann", f7="19610304")).encode(),
        {"person_id": 1, "gender_concept_id": 0, "year_of_birth": 1961},
        {"USUBJID": "1", "SEX": "F", "BRTHDTC": "1961-03", "AGE": 3},
        {"USUBJID": "1", "SEX": "F", "AGE": "53", "AGEU": "YEARS", "RFSTDTC": "2014-06-01"},
        {"USUBJID": "1", "SEX": "F", "AGE": "26", "AGEU": "MONTHS", "RFSTDTC": "1963-06-01"},
    ):
        assert [(e.birth_year, e.time) for e in decode(record) if e.birth_year] == [(1961, None)]
    assert not decode(resource("Patient", gender="male", birthDate="0001-01-01"))[-1].birth_year


def test_a_discharge_by_death_dates_it():
    (death,) = [e for e in decode(adt("A03", 6, f36="20", f45="2026010508").encode()) if e.deceased]
    assert death.time == at(5, 8)


def ends(found):
    assert not found.refused
    assert all(each.left is not False for each in found.events)
    return [(each.subject, each.time) for each in found.events if each.left]


def test_each_observation_period_that_has_ended_is_an_end(read):
    table = "person_id,observation_period_start_date,observation_period_end_date\n"
    table += "1,2026-01-08,2026-01-09\n1,2026-01-01,2026-01-03\n"
    table += "2,2026-01-01,2099-12-31\n3,2026-01-01,9999-12-31\n4,2026-01-01,1900-01-01\n"
    table += "shifted,2150-01-01,2150-02-01\n"
    *usual, shifted = ends(read(table, profile="clinical"))
    assert usual == [("1", last_moment_of(3)), ("1", last_moment_of(9))]
    assert shifted[0] == "shifted"


def test_a_trials_subject_has_one_end_which_is_the_latest(read, tmp_path):
    files = {
        "dm.csv": "USUBJID,SEX,RFSTDTC,RFENDTC,RFPENDTC\n"
        "1,F,2026-01-01,2026-01-03,2026-01-05T08:00\n"
        "2,F,2026-01-01,2026-01-03,\n3,M,2026-01-01,,\n",
        "ds.csv": "USUBJID,DSDECOD,DSCAT,DSSCAT,EPOCH,DSSTDTC\n"
        "2,DEATH,DISPOSITION EVENT,,,2026-01-07\n3,RANDOMIZED,PROTOCOL MILESTONE,,,2026-01-01\n"
        "3,COMPLETED,DISPOSITION EVENT,,SCREENING,2026-01-01\n"
        "3,ADVERSE EVENT,DISPOSITION EVENT,STUDY TREATMENT,,2026-01-02\n",
    }
    found = read(folder(tmp_path, files), profile="clinical")
    assert ends(found) == [("1", at(5, 8)), ("2", last_moment_of(7))]
    deaths = [(each.subject, each.time) for each in found.events if each.deceased]
    assert deaths == [("2", last_moment_of(7))]
