"""The OMOP Common Data Model: rows of its tables of conditions, drugs, procedures, measurements and
visits, and of `person`, `death` and `observation_period`.

The item is the row's concept id, or its source value where no concept matched.
"""

import re
from pathlib import Path
from typing import ClassVar

from nextevent.io.feeds.fields import lacking, left_out
from nextevent.io.format import Fields, Translation
from nextevent.timelines.events import ENCOUNTER, Sex
from nextevent.timelines.sources import follow_up
from nextevent.timelines.sources.findings import (
    Statement,
    Term,
    birth_year_in,
    digest,
    finding_of,
    sex_named,
)
from nextevent.timelines.sources.follow_up import DISCHARGE, EMERGENCY, INPATIENT, OUTPATIENT
from nextevent.timelines.sources.ranges import Range, amount_in, range_between
from nextevent.timelines.sources.table_row import Person, TableRowFormat

MEASURED = "measurementconceptid"
_CONCEPT_TABLE = re.compile(r"(.*[\W_])?concept\.(csv|tsv|parquet)(\.gz)?", re.IGNORECASE)
_OWN_COLUMNS = (
    *("concept_id", "source_value", "death_date", "death_datetime"),
    "observation_period_end_date",
)
_SEX_CONCEPTS: dict[str, Sex] = {"8532": "female", "8507": "male"}
_OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}
# SNOMED's and LOINC's concepts for high, low and abnormal, as HL7's flags.
_FLAGS = {
    **dict.fromkeys(("4328749", "45876384"), "H"),
    **dict.fromkeys(("4267416", "45881666"), "L"),
    **dict.fromkeys(("4135493", "45878745"), "A"),
}
# The three standard visits, and their usual descendants. 262 is an emergency that was admitted.
_VISITS = {
    **dict.fromkeys(("9201", "8717", "32037", "581379"), (INPATIENT,)),
    **dict.fromkeys(("9203", "8870"), (EMERGENCY,)),
    **dict.fromkeys(("9202", "8756", "581477"), (OUTPATIENT,)),
    "262": (EMERGENCY, INPATIENT),
}
_STILL_PATIENT = "32220"
"""The type of a visit whose end is only the day of the extract."""


class Omop(TableRowFormat):
    name = "OMOP"
    patient = "personid"
    facts = "genderconceptid", "deathdate", "deathdatetime"
    sign = "conceptid"
    timeline_tables: ClassVar = {
        MEASURED: "results outside their ranges",
        "visitconceptid": "contacts",
        "observationperiodenddate": "ends of follow-up",
    }

    def recognises(self, record: Fields) -> bool:
        """Anybody's table may have a `person_id`, so it needs more to show."""
        has_person = "person_id" in record or "PERSON_ID" in record
        return has_person and any(name.lower().endswith(_OWN_COLUMNS) for name in record)

    def person_in(self, row: Fields) -> Person:
        sex = _SEX_CONCEPTS.get(concept_in(row, "genderconceptid"))
        if not sex and row.keys() & {"genderconceptid", "gendersourcevalue"}:
            sex = sex_named(row.get("gendersourcevalue"))
        died_at = _written(row, "death")
        born = birth_year_in(row.get("yearofbirth", row.get("birthdatetime")))
        return Person(sex, born, died_at is not None or "deathtypeconceptid" in row, died_at)

    def timeline_events(self, table: str, patient: str, row: Fields) -> Translation:
        if table == MEASURED:
            yield from self._measurement(patient, row)
        elif table == "visitconceptid":
            yield from self._visit(patient, row)
        elif (end := self.end_of(row.get("observationperiodstartdate"), row.get(table))) is None:
            yield left_out("OMOP row", "a period that has not ended")
        else:
            yield follow_up.left(patient, end)

    def _measurement(self, patient: str, row: Fields) -> Translation:
        if concept := concept_in(row, MEASURED):
            test = Term(concept, self.concept_names.get(concept))
        elif "measurementsourcevalue" in row:
            test = Term(str(row["measurementsourcevalue"]), is_text=True)
        else:
            yield left_out("OMOP row", "a measurement with no code")
            return
        row = self.with_plain_numbers(row, ("valueasnumber", "rangelow", "rangehigh"))
        normal = range_between(row.get("rangelow"), row.get("rangehigh"))
        operator = _OPERATORS.get(concept_in(row, "operatorconceptid"), "")
        amount = amount_in(f"{operator}{row.get('valueasnumber')}")
        # Some loaders write 0 for each limit that is missing.
        side = None if normal == Range(0, 0) else normal.side_of(amount)
        flag = _FLAGS.get(concept_in(row, "valueasconceptid"), "")
        finding = finding_of(test, None, [flag], side)
        yield from self.result(patient, _visit_in(row), _written(row, "measurement"), finding)

    def _visit(self, patient: str, row: Fields) -> Translation:
        if (written := _written(row, "visitstart")) is None:
            raise lacking("start date")
        kinds = _VISITS.get(concept_in(row, "visitconceptid"), (follow_up.OTHER_CONTACT,))
        contacts = dict.fromkeys(kinds, self.time_of(written))
        has_left = INPATIENT in kinds and concept_in(row, "visittypeconceptid") != _STILL_PATIENT
        if has_left and (end := self.end_of(written, _written(row, "visitend"))) is not None:
            contacts[DISCHARGE] = end
        visit = _visit_in(row)
        statement = Statement(patient, visit, None, visit and digest(ENCOUNTER, visit), None)
        # A row that is sent again may have lost its end, or have been of a longer kind.
        held = 0 if self.reads_a_table else 3
        yield from statement.at_times(contacts, ENCOUNTER, held)


def concept_in(row: Fields, column: str) -> str:
    """Empty for 0, which is "no matching concept"."""
    concept = str(row.get(column, 0)).removesuffix(".0")
    return "" if concept == "0" else concept


def _written(row: Fields, stem: str) -> object:
    return row.get(f"{stem}datetime", row.get(f"{stem}date"))


def _visit_in(row: Fields) -> str | None:
    return str(row["visitoccurrenceid"]) if "visitoccurrenceid" in row else None


def concepts_beside(path: Path) -> Path | None:
    """OMOP keeps the names of concepts in a table of their own."""
    found = (each for each in path.parent.iterdir() if _CONCEPT_TABLE.fullmatch(each.name))
    return min(found, default=None)
