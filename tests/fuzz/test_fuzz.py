"""The short form of the fuzzer. `make fuzz` is the long one."""

import json
import unicodedata

import pytest

from tests.fuzz.harness import Target, case, fault_in
from tests.fuzz.targets import BUNDLE, PRESCRIPTION, TARGETS, target_named

MARKS = "a" + "\u0301" * 4000 + "\u0316" * 4000


@pytest.mark.parametrize("name", TARGETS)
def test_spoiled_input_costs_what_its_size_warrants_and_raises_only_our_errors(name, tmp_path):
    target = target_named(name)
    faults = {
        number: fault
        for number in range(target.quick_cases)
        if (fault := fault_in(target, case(name, target, number, 4000), tmp_path))
    }
    assert faults == {}


def bundle(patient, codings):
    entries = [
        {"fullUrl": "p", "resource": {"id": patient}},
        {"fullUrl": "m", "resource": {"code": {"coding": codings}}},
    ]
    return BUNDLE | {"entry": entries + [{"resource": PRESCRIPTION}] * 300}


SHARED_BY_PARTS = {
    "a user": {"user_id": MARKS, "event_name": "add_to_cart", "items": [{"item_id": 1}] * 500},
    "a patient": bundle(MARKS, [{"code": "7"}]),
    "a code": bundle("ann", [{"code": MARKS}]),
    "many codes": bundle("ann", [{}] * 10_000),
    "the record": {"batch": [{}] * 20_000},
}


@pytest.mark.parametrize("name", SHARED_BY_PARTS)
def test_what_the_parts_of_a_record_share_is_paid_for_once(name, tmp_path):
    data = json.dumps(SHARED_BY_PARTS[name], ensure_ascii=False).encode()
    assert fault_in(target_named("fhir"), data, tmp_path) is None


@pytest.mark.parametrize(
    ("parse", "fault"),
    [
        (lambda data, _: int(data), "ValueError"),
        (lambda data, _: bool(data * 1000), "memory"),
        (lambda data, _: len(data) ** 2, "output"),
        (lambda data, _: max(abs(byte) for byte in data * 40), "work"),
        (lambda data, _: len(unicodedata.normalize("NFC", data.decode())), "work"),
    ],
)
def test_the_harness_notices_each_kind_of_fault(parse, fault, tmp_path):
    assert fault_in(Target(parse, []), MARKS.encode(), tmp_path).startswith(fault)
