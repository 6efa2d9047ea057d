"""Folders of SDTM, OMOP and MEDS tables."""

import csv
import json

import duckdb
import pytest

from nextevent.errors import InputError

DAY = 86_400_000
SDTM = {
    "ae.csv": "DOMAIN,USUBJID,AEDECOD,AESTDTC\nAE,1,RASH,1970-01-04\n",
    "cm.csv": "DOMAIN,USUBJID,CMTRT,CMOCCUR,CMSTDTC\nCM,1,ASPIRIN,,1970-01-03\nCM,1,IRON,N,\n",
    "dm.csv": "DOMAIN,USUBJID,SEX,DTHFL,DTHDTC\nDM,1,F,Y,1970-01-05\nDM,2,M,NA,NA\n",
    "mh.csv": "DOMAIN,USUBJID,MHTERM,MHDECOD,MHOCCUR,MHDTC,MHSTDTC\n"
    "MH,1,spots,RASH,Y,1970-01-02,\nMH,1,gout,GOUT,N,1970-01-02,\n"
    "MH,1,odd,UNCODED,,1970-01-02,1970\n",
    "vs.csv": "DOMAIN,USUBJID,VSTESTCD,VSDTC\nVS,1,PULSE,1970-01-02\n",
}
OMOP = {
    "condition_era.csv": "condition_era_id,person_id,condition_concept_id\n1,1,7\n",
    "death.csv": "person_id,death_date,death_datetime\n1,1970-01-05,\n",
    "drug_exposure.csv": "person_id,drug_concept_id,drug_exposure_start_date,quantity\n"
    "1,8,1970-01-03,0\n",
    "person.csv": "person_id,gender_concept_id,gender_source_value\n1,8532,\n2,0,M\n3,0,\n",
    "provider.csv": "provider_id,gender_concept_id\n1,8507\n",
}
TRIAL = [
    ("1", "female", None, None),
    ("2", "male", None, None),
    ("1", "history:odd", "uncoded history", 0),
    ("1", "history:RASH", "history", DAY),
    ("1", "ASPIRIN", "uncoded medication", 2 * DAY),
    ("1", "RASH", "condition", 3 * DAY),
    ("1", True, None, 5 * DAY - 1),
]


def story(found):
    assert not found.refused
    return [
        (e.subject, e.item or e.sex or e.deceased or e.birth_year, e.category, e.time)
        for e in found.events
    ]


def folder(path, files):
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def test_a_trials_folder(read, tmp_path):
    found = read(folder(tmp_path, SDTM | {"define.xml": "<ODM/>"}), profile="clinical")
    assert story(found) == TRIAL
    assert found.events[3].name == "History of RASH"
    assert found.left_out == {"SDTM row: did not occur": 2, "Table: not of events": 2}
    assert found.said("vs.csv: skipped") and found.said("define.xml: skipped")


def test_a_trials_rows_as_records(read):
    rows = [row for text in SDTM.values() for row in csv.DictReader(text.splitlines())]
    found = read("\n".join(map(json.dumps, rows)), profile="clinical")
    assert story(found) == TRIAL
    assert found.left_out["SDTM row: of a table that is not read"] == 1


def test_an_omop_folder(read, tmp_path):
    found = read(folder(tmp_path, OMOP), profile="clinical")
    assert story(found) == [
        ("1", "female", None, None),
        ("2", "male", None, None),
        ("3", "unknown", None, None),
        ("1", "8", "medication", 2 * DAY),
        ("1", True, None, 5 * DAY - 1),
    ]
    assert found.said("condition_era.csv: skipped") and found.said("provider.csv: skipped")


def test_a_table_that_comes_alone_is_not_skipped(read):
    with pytest.raises(InputError, match="no column is called 'term'"):
        read(SDTM["vs.csv"], profile="clinical", item_col="term")


def test_a_date_of_death_is_not_guessed(read):
    table = "USUBJID,SEX,DTHDTC\n1,F,02/01/1970\n"
    assert [reason for reason, _ in read(table, profile="clinical").refused] == ["invalid-field"]
    assert read(table, profile="clinical", date_order="mdy").events[-1].time == 32 * DAY - 1


def write_parquet(path, columns, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {rows}")
        database.execute(f"COPY t TO '{path}' (FORMAT parquet)")


def test_a_meds_data_set(read, tmp_path):
    """Paths, columns, types and the two special codes are those of meds 0.4.1's schema.py."""
    data = "subject_id BIGINT, time TIMESTAMP, code TEXT, numeric_value FLOAT, text_value TEXT"
    write_parquet(
        shard := tmp_path / "data/train/0.parquet",
        data,
        """(1, NULL, 'GENDER//F', NULL, NULL), (1, NULL, 'BRCA1', NULL, NULL),
        (1, '1930-01-01', 'MEDS_BIRTH', NULL, NULL), (1, '1970-01-02', 'LAB//7', 1.5, NULL),
        (1, '1970-01-04', 'MEDS_DEATH', NULL, NULL)""",
    )
    write_parquet(
        tmp_path / "data/held_out/0.parquet",
        data,
        "(2, NULL, 'SEX', NULL, 'male'), (2, '1970-01-03 00:00:00.25', 'flu', NULL, NULL)",
    )
    codes = "code TEXT, description TEXT, parent_codes TEXT[]"
    write_parquet(tmp_path / "metadata/codes.parquet", codes, "('LAB//7', 'Urea', ['x'])")
    splits = tmp_path / "metadata/subject_splits.parquet"
    write_parquet(splits, "subject_id BIGINT, split TEXT", "(1, 'train')")
    (tmp_path / "metadata/dataset.json").write_text('{"dataset_name": "x"}')
    expected = [
        ("2", "male", None, None),
        ("1", "female", None, None),
        ("1", 1930, None, None),
        ("1", "BRCA1", "static", DAY - 1),
        ("1", "LAB//7", "lab", DAY),
        ("2", "flu", None, 2 * DAY + 250),
        ("1", True, None, 4 * DAY - 1),
    ]
    found = read(tmp_path, profile="clinical")
    assert story(found) == expected
    assert not found.left_out
    assert [each.item for each in found.events if each.backfill] == ["BRCA1"]
    alone = read(shard, profile="clinical")
    assert story(alone) == [each for each in expected if each[0] == "1"]
    assert alone.events[3].name == "Urea"
