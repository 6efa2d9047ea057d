"""Where a plain reading of a record would contradict its standard, and results out of range."""

import csv
import json

import pytest

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.events import Batch, Refusal
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from tests.support.feeds import condition
from tests.timelines.test_clinical_tables import folder
from tests.timelines.test_fhir import (
    UUID,
    adds,
    bundle,
    coded,
    decode,
    flagged,
    left_out,
    lines,
    observation,
    of_type,
    resource,
    version,
)
from tests.timelines.test_hl7v2 import ANN, VISIT, at, message, result


def held(*records, patient="ann"):
    """The patient's items, once these have come on a stream."""
    events = [event for record in records for event in decode(_as_sent(record))]
    with Embedded(load_settings({"profile": "clinical"}), None, "test") as runtime:
        runtime.process(Batch.of([as_live(event, wall_clock()) for event in events]))
        timeline = runtime.shard.cache.for_reading(patient).timeline or ()
        return [each.item for each in sorted(timeline, key=lambda each: each.time)]


def _as_sent(record):
    return record.encode() if isinstance(record, str) else record


def as_records(table):
    return "\n".join(map(json.dumps, csv.DictReader(table.splitlines())))


BOTH_KINDS = "999^^^STATE^SS~ann^^^WARD^MR"


@pytest.mark.parametrize(
    ("trigger", "person", "merge", "prior"),
    [
        ("A47", f"|{BOTH_KINDS}", "old^^^WARD^MR", "old"),
        ("A40", f"|{BOTH_KINDS}", "888^^^STATE^SS~old^^^WARD^MR", "old"),
        ("A40", "|ann^^^WARD^MR", "x^^^CLINIC^MR~old^^^WARD^MR", "old"),
        ("A40", "|ann^^^WARD^MR", "old", "old"),
        ("A39", "ann|", "|||old", "old"),
        ("A47", f"|{BOTH_KINDS}", "888^^^STATE^SS", None),
        ("A47", "|999^^^STATE^SS", "888^^^STATE^SS", None),
        ("A40", "|ann^^^WARD^MR~7^^^CLINIC^MR", "8^^^CLINIC^MR", None),
        ("A40", "|ann^^^&1.2&ISO^MR", "8^^^&1.3&ISO^MR", None),
        ("A18", "p2|ann", "|||p1", None),
        ("A39", "p2|ann", "old|||p1", None),
        ("A44", "|ann", "old||account", None),
        ("A45", "|ann", "old||||visit", None),
    ],
)
def test_only_the_patients_own_kind_of_identifier_merges(trigger, person, merge, prior):
    parts = decode(message(f"ADT^{trigger}", 1, f"PID||{person}", f"MRG|{merge}").encode())
    merges = [(each.subject, each.into) for each in of_type("subjects-merged", parts)]
    assert merges == ([(prior, "ann")] if prior else [])
    assert [each.partition(":")[0] for each in left_out(parts)] == [f"ADT {trigger}"] * (not prior)


def test_a_prior_identifier_that_could_be_of_either_kind_is_refused():
    parts = decode(message("ADT^A47", 1, ANN, "MRG|888").encode())
    assert not of_type("subjects-merged", parts)
    assert "type and authority" in next(e.detail for e in parts if isinstance(e, Refusal))


@pytest.mark.parametrize(("plan", "cancellation"), [("A14", "A27"), ("A05", "A38")])
def test_cancelling_a_plan_undoes_only_what_came_with_it(plan, cancellation):
    seen = message("ADT^A08", 1, ANN, VISIT, "DG1|||seen||20260101")
    planned = message(f"ADT^{plan}", 2, ANN, VISIT, "DG1|||expected||20260102")
    assert held(seen, planned) == ["seen", "expected"]
    assert held(seen, planned, message(f"ADT^{cancellation}", 3, ANN, VISIT)) == ["seen"]


@pytest.mark.parametrize("mode", ["T", "D^T"])
def test_made_up_patients_are_not_learned(mode):
    text = message("ADT^A01", 1, ANN, "DG1|||x").replace("|P|", f"|{mode}|")
    assert [each.what for each in decode(text.encode())] == ["ADT: for training or debugging"]


def test_a_time_without_an_offset_has_that_of_its_message():
    text = message("ADT^A08", 9, ANN, "DG1|||a||202601020300", "DG1|||b||202601020300+0100")
    parts = decode(text.replace("120000|", "120000-0500|").encode())
    assert [each.time for each in adds(parts)] == [at(2, 8), at(2, 2)]


def about(subject, **more):
    return condition("1", "flu", 1) | {"subject": subject} | more


@pytest.mark.parametrize(
    "record",
    [
        about({"reference": "Group/1"}),
        about({"reference": "https://a.example/fhir/Group/1/_history/2"}),
        about({"reference": "Group?identifier=x|1"}),
        about({"reference": "Organization/1"}),
        about({"type": "Group", "identifier": {"system": "x", "value": "1"}}),
        about({"reference": "#g"}, contained=[{"resourceType": "Group", "id": "g"}]),
        bundle(
            "collection",
            about({"reference": UUID}),
            {"fullUrl": UUID, "resource": resource("Group")},
        ),
    ],
)
def test_what_is_about_a_group_lands_on_no_patient(record):
    parts = decode(record)
    assert not adds(parts) and left_out(parts)[0] == "Condition: no patient"


def test_contained_patients_are_known_by_their_identifiers_or_refused():
    def of(*identifiers):
        person = resource("Patient", id="p", identifier=list(identifiers))
        return decode(about({"reference": "#p"}, contained=[person]))[0]

    subjects = [of({"system": "mrn", "value": value}).subject for value in "12"]
    assert subjects == ["Patient?identifier=mrn|1", "Patient?identifier=mrn|2"]
    assert of().reason == "missing-field"


@pytest.mark.parametrize(
    ("own", "link", "other"), [("old", "replaced-by", "ann"), ("ann", "replaces", "old")]
)
def test_a_replaced_patient_joins_the_one_that_remains(read, own, link, other):
    links = [{"type": link, "other": {"reference": f"Patient/{other}"}}]
    person = resource("Patient", id=own, gender="female", link=links)
    records = condition("1", "flu", 1, "old"), condition("2", "gout", 2, "ann"), person
    assert held(*records) == ["sct|flu", "sct|gout"]
    assert held(*records, patient="old") == []
    in_a_file = adds(read(lines(*records[::-1]), profile="clinical").events)
    assert [each.subject for each in in_a_file] == ["ann", "ann"]
    person["link"][0]["type"] = "seealso"
    assert held(*records) == ["sct|gout"]


def test_two_patients_may_each_have_a_resource_of_one_id(read):
    records = [condition("1", "flu", 1, "ann"), condition("1", "gout", 2, "bob")]
    assert (held(*records), held(*records, patient="bob")) == (["sct|flu"], ["sct|gout"])
    for meta in ({}, version(1)):
        events = read(lines(*(each | meta for each in records)), profile="clinical").events
        assert [(each.subject, each.record_version) for each in events] == [
            *(("ann", None), ("bob", None))
        ]


def test_only_a_term_that_is_known_to_have_occurred_is_learned(read):
    history = "USUBJID,MHDECOD,MHPRESP,MHOCCUR,MHSTAT,MHSTDTC\n" + "".join(
        f"1,{row},2020-01-01\n"
        for row in (
            "YES,Y,Y,",
            "TOLD,,,",
            "NO,Y,N,",
            "UNSURE,Y,U,",
            "UNASKED,Y,,NOT DONE",
            "BLANK,Y,,",
        )
    )
    adverse = "USUBJID,AEDECOD,AEPRESP,AESTDTC\n1,RASH,Y,2020-01-01\n"
    for form in (str, as_records):
        found = read(form(history), profile="clinical")
        assert {each.item for each in found.events} == {"history:YES", "history:TOLD"}
        assert found.left_out["SDTM row: not known to have occurred"] == 3
        assert read(form(adverse), profile="clinical").items == [["RASH"]]


def test_a_quote_in_athenas_concepts_is_part_of_the_name(read, tmp_path):
    names = ['"Hot flush', 'Needle 1" long', '"Cold" sore', '"Wheeze"', "Plain"]
    concepts = "".join(f"{n}\t{name}\tCondition\n" for n, name in enumerate(names, 1))
    rows = "".join(f"1,{n},2020-01-0{n}\n" for n in range(1, 7))
    files = {
        "CONCEPT.csv": f'concept_id\tconcept_name\tdomain_id\n{concepts}6\t"A ""b"""\tCondition\n',
        "condition_occurrence.csv": f"person_id,condition_concept_id,condition_start_date\n{rows}",
    }
    found = read(folder(tmp_path, files), profile="clinical")
    assert [each.name for each in found.events] == [*names, 'A "b"']


# Potassium, whose range is 3.5 to 5.1: a comparator, a value, and what is certain of it.
RESULTS = [
    *(("", 7.2, "high"), ("", 2, "low"), ("", 5.1, None), ("", 3.5, None)),
    *((">", 5.1, "high"), (">=", 5.1, None), (">", 4, None), (">", 1, None)),
    *(("<", 3.5, "low"), ("<=", 3.5, None), ("<", 9, None)),
]


def sides(events):
    return [each.item.partition(":")[0] for each in adds(events)]


def quantity(value, unit="mmol/L"):
    return {"value": value, "unit": unit, "code": unit}


NORMAL = {"low": quantity(3.5), "high": quantity(5.1)}


@pytest.mark.parametrize(("comparator", "value", "side"), RESULTS)
def test_every_standard_finds_the_same_results_out_of_range(comparator, value, side):
    given = {"valueQuantity": quantity(value) | {"comparator": comparator}}
    given["referenceRange"] = [NORMAL]
    operator = {"": 4172703, "<": 4171756, "<=": 4171754, ">": 4172704, ">=": 4171755}[comparator]
    omop = {"person_id": 1, "measurement_concept_id": 7, "measurement_date": "2020-01-01"}
    omop |= {"operator_concept_id": operator, "value_as_number": value}
    sdtm = {"USUBJID": "1", "LBTESTCD": "K", "LBDTC": "2020-01-01"}
    text = f"{comparator}{value}"
    for record in (
        observation(**given),
        observation(component=[{"code": coded("part")} | given]),
        result(1, {"f2": "SN", "f5": f"{comparator}^{value}", "f7": "3.5-5.1"}).encode(),
        result(1, {"f5": text, "f6": "mmol/L", "f7": "3.5 - 5.1 mmol/L", "f8": "N"}).encode(),
        omop | {"range_low": 3.5, "range_high": 5.1},
        sdtm | {"LBSTRESC": text, "LBSTNRLO": "3.5", "LBSTNRHI": "5.1"},
        sdtm | {"LBORRES": text, "LBORNRLO": "3.5", "LBORNRHI": "5.1", "LBSTRESN": "999"},
    ):
        parts = decode(record)
        assert sides(parts) == [side] * bool(side), record
        assert not any(isinstance(each, Refusal) for each in parts)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"referenceRange": [{"high": quantity(5.1, "mg/dL")}]}, []),
        ({"referenceRange": [{"high": {"value": 5.1}}]}, ["high"]),
        ({"referenceRange": [{"text": "3.5-5.1 mmol/L"}]}, ["high"]),
        ({"referenceRange": [NORMAL, {"high": quantity(8)}]}, []),
        ({"referenceRange": [NORMAL | {"type": coded("treatment")}]}, []),
        ({"referenceRange": [NORMAL], **flagged("A")}, ["high"]),
        ({"referenceRange": [NORMAL], **flagged("L")}, ["low"]),
        ({"referenceRange": [NORMAL], "status": "entered-in-error"}, []),
    ],
)
def test_only_a_normal_range_in_the_results_unit_counts(fields, expected):
    assert sides(decode(observation(valueQuantity=quantity(7.2), **fields))) == expected


@pytest.mark.parametrize(
    ("value", "normal", "expected"),
    [
        ("200", "<200", ["high"]),
        ("200", "<=200", []),
        ("59", ">60", ["low"]),
        ("-3", "-2-2", ["low"]),
        ("1,250", "1-2", []),
        ("9", "5-1", []),
        ("9", "negative", []),
        ("^1^:^128", "0-0.5", []),
    ],
)
def test_the_ways_to_write_obx_7(value, normal, expected):
    fields = {"f2": "SN" if "^" in value else "NM", "f5": value, "f7": normal}
    assert sides(decode(result(1, fields).encode())) == expected


def test_tables_of_results_give_named_findings(read, tmp_path):
    files = {
        "concept.csv": "concept_id,concept_name\n7,Potassium\n",
        "measurement.csv": "person_id,measurement_concept_id,measurement_date,value_as_number,"
        "value_as_concept_id,range_low,range_high\n1,7,2020-01-01,7.2,,3.5,5.1\n"
        "1,7,2020-01-02,4,,0,0\n1,7,2020-01-03,,45881666,,\n",
        "lb.csv": "USUBJID,LBTESTCD,LBTEST,LBSPEC,LBSTRESN,LBSTNRLO,LBSTNRHI,LBDTC\n"
        "2,NA,Sodium,SERUM,120,135,NA,2020-01-04\n",
    }
    found = read(folder(tmp_path, files), profile="clinical")
    assert [(each.item, each.name, each.category) for each in found.events] == [
        ("high:7", "Potassium: high", "observation"),
        ("low:7", "Potassium: low", "observation"),
        ("low:NA (SERUM)", "Sodium (SERUM): low", "observation"),
    ]


def test_a_comma_in_a_result_is_read_or_refused_but_never_guessed(read):
    table = "person_id;measurement_concept_id;measurement_date;value_as_number;range_high\n"
    for number, value in enumerate(("7,2", "4,9", "1,250.5", "1.250,5", "1,250"), 1):
        table += f"1;{number};2020-01-0{number};{value};5,1\n"
    sure = ["high:1", "high:3", "high:4"]
    for decimal, expected in ((None, sure), ("comma", sure), ("point", [*sure, "high:5"])):
        found = read(table, profile="clinical", **({"decimal": decimal} if decimal else {}))
        assert [each.item for each in found.events] == expected
        assert len(found.refused) == (decimal is None)
