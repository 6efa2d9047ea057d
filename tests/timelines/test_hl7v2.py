"""HL7 v2 messages, as the events that they give. Fields are placed by their numbers in v2.6."""

import gzip
from datetime import UTC, datetime
from itertools import permutations

import pytest

from nextevent import Predictor
from nextevent.core.events import Refusal
from tests.timelines.test_fhir import adds, decode, left_out, of_type


def segment(name, **fields):
    numbered = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(numbered.get(n, "") for n in range(1, 1 + max(numbered)))])


def message(message_type, day, *segments):
    header = f"MSH|^~\\&|APP|WARD|||202601{day:02}120000||{message_type}|{day}|P|2.6"
    return "\r".join([header, *segments]) + "\r"


def result(day, *fields):
    order = segment("OBR", f3="order-1", f7="20260105")
    results = (segment("OBX", **{"f2": "NM", "f3": "1^Glucose^LN"} | each) for each in fields)
    return message("ORU^R01", day, ANN, order, *results)


def at(day, hour=0):
    return int(datetime(2026, 1, day, hour, tzinfo=UTC).timestamp() * 1000)


ANN = segment("PID", f3="999^^^STATE^SS~ann^^^WARD^MR", f5="Müller^Ann", f8="F")
VISIT = segment("PV1", f19="v1^^^WARD")
DIAGNOSIS = {"f3": r"E11.9^Diabetes \T\ more^I10^44054006^^SCT", "f5": "202601020300+0100"}
DIABETES = "http://hl7.org/fhir/sid/icd-10|E11.9"
ADMISSION = message(
    "ADT^A01^ADT_A01",
    4,
    ANN,
    VISIT,
    segment("AL1", f3="^Penicillin"),
    segment("DG1", **DIAGNOSIS),
    segment("PR1", f3="7^Biopsy^LOCAL", f5="20260103"),
)
RESULTS = result(
    6,
    {"f5": "200", "f8": "A~H", "f11": "F"},
    {"f2": "CWE", "f3": "2^Culture^LN", "f5": "a^Staph^SCT~b^Strep^SCT", "f14": "20260106"},
    {"f3": "3^Sodium^LN", "f5": "140", "f8": "N"},
    {"f3": "4^Urea^LN", "f11": "I"},
)
BOTH = ADMISSION + RESULTS


def items_in(read, *messages):
    return [each.item for each in adds(read("".join(messages), profile="clinical").events)]


def test_an_admission():
    sex, *events = decode(ADMISSION.encode())
    assert (sex.subject, sex.sex, sex.time) == ("ann", "female", None)
    assert [(e.item, e.name, e.category, e.time, e.basket) for e in events] == [
        ("encounter:inpatient", "Inpatient admission", "encounter", at(4, 12), "v1"),
        ("allergy:Penicillin", None, "uncoded allergy", at(4, 12), "v1"),
        (DIABETES, "Diabetes & more", "condition", at(2, 2), "v1"),
        ("LOCAL|7", "Biopsy", "procedure", at(3), "v1"),
    ]
    assert events[2].codes == ("http://snomed.info/sct|44054006",)


def test_results():
    parts = decode(RESULTS.encode())
    assert [(each.item, each.name, each.time) for each in adds(parts)] == [
        ("high:http://loinc.org|1", "Glucose: high", at(5)),
        ("http://loinc.org|2=http://snomed.info/sct|a", "Culture: Staph", at(6)),
        ("http://loinc.org|2=http://snomed.info/sct|b", "Culture: Strep", at(6)),
    ]
    assert left_out(parts) == ["OBX: not flagged", "OBX: pending"]


TWINS = {
    "LF": BOTH.replace("\r", "\n"),
    "CRLF and a byte-order mark": "\ufeff" + BOTH.replace("\r", "\r\n"),
    "blank lines": f"\n{ADMISSION}\n\n{RESULTS}",
    "MLLP": f"\x0b{ADMISSION}\x1c\r\x0b{RESULTS}\x1c\r",
    "a batch": f"FHS|^~\\&|A\rBHS|^~\\&|A\r{BOTH}BTS|2\rFTS|1\r",
    "other delimiters": BOTH.replace("|", "!").replace("^", "*"),
    "Latin-1 in a name": BOTH.encode("latin-1"),
    "UTF-16": BOTH.encode("utf-16"),
}


@pytest.mark.parametrize("name", TWINS)
def test_twins_read_alike_as_files_and_as_records(read, name):
    data = TWINS[name].encode() if isinstance(TWINS[name], str) else TWINS[name]
    expected = read(BOTH, profile="clinical").events
    assert len(adds(expected)) == 7
    assert read(gzip.compress(data), profile="clinical").events == expected
    assert decode(data) == decode(ADMISSION.encode()) + decode(RESULTS.encode())


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ({"f8": "L", "f11": "C"}, ["low:http://loinc.org|1"]),
        ({"f8": "N", "f11": "C"}, []),
        ({"f8": "H", "f11": "D"}, []),
        ({"f8": "H", "f11": "W"}, []),
        ({"f11": "U"}, ["high:http://loinc.org|1"]),
    ],
)
def test_the_later_word_on_a_result_stands_in_either_order(read, correction, expected):
    for order in permutations([result(6, {"f8": "H", "f11": "P"}), result(7, correction)]):
        assert items_in(read, *order) == expected


def test_updates_repeat_a_diagnosis_without_doubling_or_moving_it(read):
    def update(day, **fields):
        return message("ADT^A08", day, ANN, VISIT, segment("DG1", **fields))

    assert items_in(read, update(4, **DIAGNOSIS), update(5, **DIAGNOSIS)) == [DIABETES]
    assert items_in(read, update(4, **DIAGNOSIS), update(5, **DIAGNOSIS, f21="D")) == []
    undated = read(update(4, f3="x") + update(5, f3="x"), profile="clinical").events
    assert adds(undated)[0].time == at(4, 12)


def test_deaths_merges_and_cancellations():
    dead = message("ADT^A03", 9, segment("PID", f3="ann", f29="20260108", f30="Y"), VISIT)
    death, *_ = decode(dead.encode())
    assert (death.deceased, death.time) == (True, at(9) - 1)
    assert of_type("basket-closed", decode(dead.encode(), visits=True))[0].basket == "v1"

    pairs = ANN, "MRG|old^^^WARD^MR", "PID|||bob", "MRG|older"
    merges = of_type("subjects-merged", decode(message("ADT^A40", 9, *pairs).encode()))
    assert [(each.subject, each.into) for each in merges] == [("old", "ann"), ("older", "bob")]

    predictor = Predictor(profile="clinical")
    predictor.process([ADMISSION, ADMISSION.replace("A01", "A11")])
    assert predictor.summary().dropped == {"retracted": 4}


def test_what_cannot_be_used_is_counted_or_refused_alone(read):
    others = message("SIU^S12", 1) + message("Ann^X", 1) + message("ADT^A02", 1, "PID|||ann")
    assert left_out(decode(others.encode())) == [
        "SIU: not ADT or ORU",
        "Other HL7 message: not ADT or ORU",
        "ADT: no clinical segment",
    ]
    bad_time = ADMISSION.replace("20260103", "2026-01-03")
    (refusal,) = [each for each in decode(bad_time.encode()) if isinstance(each, Refusal)]
    assert "PR1-5" in refusal.detail and len(adds(decode(bad_time.encode()))) == 3

    huge = result(1, {"f5": "x" * 300_000})
    found = read(ADMISSION + huge + message("ADT^A01", 1) + "MSH|broken\r", profile="clinical")
    assert [(reason, each.origin.rpartition(":")[2]) for reason, each in found.refused] == [
        ("too-large", "7"),
        ("missing-field", "11"),
        ("invalid-field", "12"),
    ]


def test_an_identifier_is_read_in_the_declared_character_set_or_refused():
    text = message("ADT^A08", 1, "PID|||jörg|||||M")
    (refusal,) = decode(text.encode("latin-1"))
    assert "MSH-18" in refusal.detail
    (event,) = decode(text.replace("|2.6", "|2.6||||||8859/1").encode("latin-1"))
    assert event.subject == "jörg"
