"""Clinical tables: what dates a code, which columns hold codes, and what did not happen."""

import pytest

from nextevent.core.events import ADDED
from tests.io.test_tables import zipped
from tests.support.events import MINUTE, at


def story(found):
    assert not found.refused
    return [(e.item, e.time) for e in found.events if e.type == ADDED]


@pytest.mark.parametrize("visits", [False, True])
@pytest.mark.parametrize(
    "tables",
    [
        {
            "ADMISSIONS.csv": "ROW_ID,SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,DEATHTIME\n"
            "1,7,100,2153-01-01,2153-01-09,\n2,7,200,2150-01-01,2150-01-09,\n",
            "DIAGNOSES_ICD.csv": "ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n"
            "1,7,100,1,5849\n2,7,200,1,25000\n",
            "D_ICD_DIAGNOSES.csv": "ROW_ID,ICD9_CODE,LONG_TITLE\n1,5849,x\n2,25000,y\n",
            "TRANSFERS.csv": "SUBJECT_ID,HADM_ID,CAREUNIT,INTIME\n7,100,a,2153-01-02\n7,100,b,\n",
        },
        {
            "a_problems.csv": "encounter_id,dx_code\n100,5849\n200,25000\n",
            "encounters.csv": "id,patient_id,discharged,admitted\n"
            "100,7,2153-01-09,2153-01-01\n200,7,2150-01-09,2150-01-01\n",
        },
    ],
)
def test_a_table_of_visits_dates_the_codes(read, tables, visits):
    found = read(zipped(tables), profile="clinical", visits=visits)
    assert story(found) == [("25000", at("2150-01-01")), ("5849", at("2153-01-01"))]
    assert {event.subject for event in found.events} == {"7"}


def test_admissions_with_a_diagnosis_of_their_own_still_date_the_codes(read):
    tables = {
        "admissions.csv": "SUBJECT_ID,HADM_ID,ADMITTIME,DIAGNOSIS\n7,100,2153-01-01,FALL\n",
        "codes.csv": "SUBJECT_ID,HADM_ID,ICD9_CODE\n7,100,5849\n",
    }
    found = read(zipped(tables), profile="clinical")
    assert sorted(story(found)) == [("5849", at("2153-01-01")), ("FALL", at("2153-01-01"))]


@pytest.mark.parametrize(
    ("header", "row", "unit"),
    [
        (
            "diagnosisid,patientunitstayid,diagnosisoffset,diagnosisstring,icd9code",
            "{n},7,{t},{i},",
            1,
        ),
        ("treatmentid,patientunitstayid,treatmentoffset,treatmentstring", "{n},7,{t},{i}", 1),
        (
            "medicationid,patientunitstayid,drugorderoffset,drugstartoffset,drugname,drugstopoffset",
            "{n},7,0,{t},{i},999",
            1,
        ),
        ("patient,days_since_last_visit,days_since_index,code", "7,1,{t},{i}", 1440),
        ("patient,hours_from_admission,event", "7,{t},{i}", 60),
        ("patient,day,event", "7,{t},{i}", 1440),
        ("patient,admit_date,offset_minutes,event", "7,2024-01-01,{t},{i}", 1),
    ],
)
def test_offsets_are_times(read, header, row, unit):
    rows = [
        (300, "heart|shock"),
        (-20, "lung|flu"),
        (45, "heart|shock|late"),
        (0, "gut"),
        (9, "lung|flu"),
    ]
    content = "\n".join(
        [header, *(row.format(n=91 * n, t=t, i=i) for n, (t, i) in enumerate(rows))]
    )
    told = story(read(content, profile="clinical"))
    start = dict(told)["gut"]
    assert told == [(item, start + offset * unit * MINUTE) for offset, item in sorted(rows)]


@pytest.mark.parametrize(
    ("name", "done", "not_done"),
    [
        ("event_txt", "Administered", "Not Given per Sliding Scale"),
        ("MAR Action", "New Bag", "Held"),
        ("Result", "Given", "Patient Refused"),
        ("status", "stopped", "entered-in-error"),
        ("verification_status", "provisional", "refuted"),
        ("given", "Y", "N"),
        ("drugordercancelled", "No", "Yes"),
    ],
)
def test_what_did_not_happen_is_not_learned(read, name, done, not_done):
    content = (
        f"patient,time,medication,smoking_status,{name}\n1,2024-01-01,a,declined,{done}\n"
        f"1,2024-01-02,b,never,{not_done}\n1,2024-01-03,c,refused,{done}\n1,2024-01-04,d,,\n"
    )
    assert [item for item, _ in story(read(content, profile="clinical"))] == ["a", "c", "d"]


@pytest.mark.parametrize(
    "names",
    [
        "diagnosis_code,secondary_diagnosis,procedure_code,drug_code,drug_type",
        "ICD9_DGNS_CD_1,ICD9_DGNS_CD_2,ICD9_PRCDR_CD_1,NDC,icd_version",
        "dx1,dx2,cpt,medication,diagnosis_priority",
    ],
)
def test_every_column_of_codes_is_read(read, names):
    content = (
        f"patient_id,visit_date,{names}\n1,2024-01-01,428.0,NA,89.52,7001|7002,9\n"
        "1,2024-02-01,250.00;V58.6,428.0,,7001,9\n"
    )
    found = read(content, profile="clinical")
    assert sorted((e.time > at("2024-01-01"), e.item, e.category) for e in found.events) == [
        (False, "428.0", "condition"),
        (False, "7001", "medication"),
        (False, "7002", "medication"),
        (False, "89.52", "procedure"),
        (True, "250.00", "condition"),
        (True, "428.0", "condition"),
        (True, "7001", "medication"),
        (True, "V58.6", "condition"),
    ]


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        (["428.0", "486"], ["428.0", "486"]),
        (["4112343.0", "192671.0"], ["4112343", "192671"]),
        (["ICD10|E11", "ICD10|I10"], ["ICD10|E11", "ICD10|I10"]),
    ],
)
def test_a_code_stays_as_it_was_meant(read, cells, items):
    rows = "".join(f"1,2024-01-0{n},{cell}\n" for n, cell in enumerate(cells, 1))
    assert [i for i, _ in story(read("patient,date,code\n" + rows, profile="clinical"))] == items


def test_a_logs_variant_is_not_its_activity(read):
    content = "Case ID,Activity,Variant,Action,Time\nc1,Triage,Variant 1,Deleted,2024-01-02\n"
    assert read(content, profile="clinical").items == [["Triage"]]


def test_an_xes_log_as_a_table(read):
    content = (
        "org:resource,concept:name,lifecycle:transition,time:timestamp,case:concept:name\n"
        "A,Triage,complete,2024-01-02,c1\nB,Register,complete,2024-01-01,c1\n"
    )
    found = read(content, profile="clinical")
    assert [(e.subject, e.item) for e in found.events] == [("c1", "Register"), ("c1", "Triage")]
