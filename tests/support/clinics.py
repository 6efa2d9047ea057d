"""The same invented patients, as each clinical source would export them.

`NAME` is planted in every field of free text, in every record of every patient. A display is not
free text, so there it is planted only for the patient `NAMED`.
"""

import csv
import json
from typing import NamedTuple

from tests.timelines.test_clinical_tables import write_parquet

NAME = "Jane Doe"
NAMED = "100"
TEXT = f"Seen with {NAME}"
DISPLAYS = {"11": "Influenza", "22": "Cough", "33": "Rash", "44": "Gout"}
_COURSES = ("11", "22", "33"), ("11", "22"), ("11", "44"), ("44", "33")


class Fact(NamedTuple):
    patient: str
    number: int
    code: str | None
    """None for what was only written down in words."""

    @property
    def id(self):
        return f"{self.patient}-{self.number}"

    @property
    def date(self):
        return f"2026-01-{self.number + 1:02}"

    @property
    def display(self):
        return DISPLAYS[self.code] + f" - {NAME}" * (self.patient == NAMED)

    @property
    def visit(self):
        return f"{self.patient}0{self.number // 3}"


def cohort(size):
    return [str(int(NAMED) + number) for number in range(size)]


def facts_of(patients):
    return [
        Fact(patient, number, code)
        for patient in patients
        for number, code in enumerate((None, *_COURSES[int(patient) % 4]))
    ]


def _is_female(patient):
    return int(patient) % 3 != 0


def _coded(patients):
    return [fact for fact in facts_of(patients) if fact.code]


def _write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def _write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def fhir_resources(patients):
    for patient in patients:
        person = {"id": patient, "gender": "female" if _is_female(patient) else "male"}
        yield {"resourceType": "Patient", "name": [{"text": NAME}], **person}
    for fact in facts_of(patients):
        coding = (
            [{"system": "sct", "code": fact.code, "display": fact.display}] if fact.code else []
        )
        if fact.code == "44":
            del coding[0]["display"]
        common = {
            "id": fact.id,
            "meta": {"versionId": "1"},
            "subject": {"reference": f"Patient/{fact.patient}", "display": NAME},
            "encounter": {"reference": f"Encounter/{fact.visit}"},
            "recordedDate": fact.date,
            "note": [{"text": TEXT}],
        }
        yield {"resourceType": "Condition", "code": {"coding": coding, "text": TEXT}, **common}
        if not fact.code:
            test = {"coding": [{"system": "ln", "code": "7"}], "text": TEXT}
            result = {"code": test, "valueCodeableConcept": {"text": TEXT}}
            yield {"resourceType": "Observation", **result, **common}
            drug = {"medicationReference": {"display": f"Pills of {NAME}"}}
            yield {"resourceType": "MedicationRequest", **drug, **common}
    for fact in {fact.visit: fact for fact in facts_of(patients)}.values():
        visit = {"id": fact.visit, "status": "finished", "period": {"start": fact.date}}
        yield {"resourceType": "Encounter", "subject": {"reference": fact.patient}, **visit}


def fhir(folder, patients):
    _write_lines(folder / "export.ndjson", fhir_resources(patients))


def hl7(folder, patients):
    segments = []
    last_of_visits = {fact.visit: fact for fact in facts_of(patients)}.values()
    for fact in facts_of(patients):
        time = fact.date.replace("-", "")
        trigger = "A03" if fact in last_of_visits else "A08"
        display = fact.display if fact.code in ("11", "22", "33") else ""
        segments += [
            f"MSH|^~\\&|APP|WARD|||{time}||ADT^{trigger}|{fact.id}|P|2.6",
            f"PID|||{fact.patient}^^^WARD^MR||{NAME}|||{'F' if _is_female(fact.patient) else 'M'}",
            "PV1" + "|" * 19 + fact.visit,
            f"NTE|1||{TEXT}",
        ]
        if fact.code:
            segments += [f"DG1|1||{fact.code}^{display}^SCT^^^^^^{TEXT}|{TEXT}|{time}"]
        else:
            segments += [f"DG1|1|||{TEXT}|{time}", f"AL1|1||^{TEXT}", f"PR1|1||Done to {NAME}"]
            segments += [f"OBX|1|CWE|7^^LN||^{TEXT}", f"OBX|2|TX|8^^LN||{TEXT}"]
    (folder / "feed.hl7").write_text("\r".join(segments) + "\r")


def omop(folder, patients):
    people = [(patient, 8532 if _is_female(patient) else 8507, NAME) for patient in patients]
    _write_table(folder / "person.csv", "person_id gender_concept_id person_source_value", people)
    _write_table(
        folder / "condition_occurrence.csv",
        "person_id visit_occurrence_id condition_concept_id condition_start_date "
        "condition_source_value",
        [(f.patient, f.visit, f.code or 0, f.date, TEXT) for f in facts_of(patients)],
    )


def sdtm(folder, patients):
    people = [("DM", patient, "F" if _is_female(patient) else "M") for patient in patients]
    _write_table(folder / "dm.csv", "DOMAIN USUBJID SEX", people)
    # A visit is a day here, so the days are those of the others' visits.
    facts = [fact._replace(number=fact.number // 3) for fact in facts_of(patients)]
    events = [("AE", f.patient, TEXT, DISPLAYS.get(f.code), f.date) for f in facts]
    _write_table(folder / "ae.csv", "DOMAIN USUBJID AETERM AEDECOD AESTDTC", events)
    drugs = [("CM", patient, f"Pills of {NAME}", "2026-01-01") for patient in patients]
    _write_table(folder / "cm.csv", "DOMAIN USUBJID CMTRT CMSTDTC", drugs)
    history = [("MH", patient, TEXT, "2025-01-01") for patient in patients]
    _write_table(folder / "mh.csv", "DOMAIN USUBJID MHTERM MHSTDTC", history)


def meds(folder, patients):
    rows = [f"({p}, NULL, 'GENDER//{'F' if _is_female(p) else 'M'}', NULL)" for p in patients]
    facts = [fact._replace(number=fact.number // 3) for fact in _coded(patients)]
    rows += [f"({f.patient}, '{f.date}', 'DX//{f.code}', '{TEXT}')" for f in facts]
    columns = "subject_id BIGINT, time TIMESTAMP, code TEXT, text_value TEXT"
    write_parquet(folder / "data/0.parquet", columns, ", ".join(rows))


def _category(fact):
    return f"ward of {NAME}" if fact.patient == NAMED else "ward"


def table(folder, patients):
    rows = [(f.patient, f.visit, f.date, f.code, f.display, _category(f)) for f in _coded(patients)]
    _write_table(folder / "events.csv", "patient visit date code name category", rows)


def native(folder, patients, version=None):
    events = []
    for patient in patients:
        sex = "female" if _is_female(patient) else "male"
        events += [{"type": "subject-described", "subject": patient, "sex": sex}]
    for fact in _coded(patients):
        own = {"subject": fact.patient, "basket": fact.visit, "time": f"{fact.date}T00:00:00Z"}
        said = {"item": fact.code, "name": fact.display, "category": _category(fact)}
        events += [
            {"type": "item-added", "record": fact.id, "record_version": version} | own | said
        ]
        if fact.number == 2:
            events += [{"type": "basket-closed"} | own]
    _write_lines(folder / "events.jsonl", events)


def versioned(folder, patients):
    native(folder, patients, version=3)


SOURCES = fhir, hl7, omop, sdtm, meds, table, native, versioned


def exported(source, folder, patients):
    folder.mkdir()
    source(folder, patients)
    return folder
