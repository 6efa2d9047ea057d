"""CDISC SDTM: rows of a trial's adverse events, medical history, medications, laboratory results,
demographics and dispositions.

The item is the row's dictionary term, or the term as reported where none was coded.
"""

from typing import ClassVar

from nextevent.io.feeds.fields import left_out
from nextevent.io.format import Fields, Translation
from nextevent.timelines.sources import follow_up
from nextevent.timelines.sources.findings import (
    Term,
    birth_year_in,
    described,
    digest,
    finding_of,
    sex_named,
)
from nextevent.timelines.sources.ranges import amount_in, range_between
from nextevent.timelines.sources.table_row import Person, TableRowFormat

_FLAGS = {"HIGH": "H", "LOW": "L", "ABNORMAL": "A"}
# A result, and then the limits that are in its unit: the standard one, or the laboratory's.
_STANDARD_RESULT = "lbstresc", "lbstresn", "lbstnrlo", "lbstnrhi"
_ORIGINAL_RESULT = "lborres", "lbornrlo", "lbornrhi"
_UNITS_A_YEAR = {"YEARS": 1, "MONTHS": 12, "WEEKS": 52, "DAYS": 365, "HOURS": 8766}
# For a table with no DSCAT to tell them from the ways of leaving.
_MILESTONES = "INFORMED CONSENT OBTAINED", "RANDOMIZED", "ENTERED INTO TRIAL"
_EARLY_EPOCHS = "SCREENING", "RUN-IN", "BASELINE", "WASHOUT"


class Sdtm(TableRowFormat):
    name = "SDTM"
    patient = "usubjid"
    facts = "sex", "dthfl", "dthdtc", "rfpendtc", "rfendtc", "brthdtc"
    sign = "domain"
    has_typed_dates = False
    timeline_tables: ClassVar = {
        "lbtestcd": "results outside their ranges",
        "dsdecod": "ends of follow-up",
    }

    def recognises(self, record: Fields) -> bool:
        return "USUBJID" in record or "usubjid" in record

    def person_in(self, row: Fields) -> Person:
        sex = sex_named(row["sex"]) if "sex" in row else None
        is_dead = "dthdtc" in row or _word(row, "dthfl") == "Y"
        return Person(sex, _birth_year(row), is_dead, row.get("dthdtc"))

    def ends_in(self, patient: object, row: Fields) -> Translation:
        """The reference period often ends with the last dose, before participation does."""
        for column in "rfpendtc", "rfendtc":
            if (end := self.end_of(row.get("rfstdtc"), row.get(column))) is not None:
                yield _left(patient, end)
                return

    def timeline_events(self, table: str, patient: str, row: Fields) -> Translation:
        if table == "lbtestcd":
            is_standard = not row.keys().isdisjoint(_STANDARD_RESULT[-2:])
            columns = _STANDARD_RESULT if is_standard else _ORIGINAL_RESULT
            finding = _finding(self.with_plain_numbers(row, columns), columns)
            yield from self.result(patient, None, row.get("lbdtc"), finding)
            return
        written = row.get("dsstdtc", row.get("dsdtc"))
        if _word(row, "dsdecod") == "DEATH":
            yield from described(patient, None, True, self.time_of(written) if written else None)
        if _ends_the_study(row) and (end := self.end_of(written, written)) is not None:
            yield _left(patient, end)
        else:
            yield left_out("SDTM row", "no end of follow-up")


def _left(patient: object, end: int) -> Fields:
    """DM and each epoch's disposition may all give an end. As versions, the latest one stands."""
    record = {"record": digest("left", str(patient)), "record_version": max(1, end)}
    return follow_up.left(patient, end) | record


def _ends_the_study(row: Fields) -> bool:
    """Whoever stops the treatment, or completes the screening, is still followed."""
    outcome, scope = _word(row, "dsdecod"), _word(row, "dsscat")
    if _word(row, "dscat") not in ("", "DISPOSITION EVENT") or outcome in _MILESTONES:
        return False
    goes_on = outcome == "COMPLETED" and _word(row, "epoch") in _EARLY_EPOCHS
    return not (goes_on or "TREATMENT" in scope)


def _finding(row: Fields, columns: tuple[str, ...]) -> Term | None:
    if _word(row, "lbstat") == "NOT DONE" or "lbtestcd" not in row:
        return None
    # A test has one code, whether it is of blood or of urine.
    specimen = f" ({row['lbspec']})" if "lbspec" in row else ""
    code = f"http://loinc.org|{row['lbloinc']}" if "lbloinc" in row else None
    name = f"{row.get('lbtest', row['lbtestcd'])}{specimen}"
    *values, low, high = map(row.get, columns)
    amount, normal = next(filter(None, map(amount_in, values)), None), range_between(low, high)
    test = Term(code or f"{row['lbtestcd']}{specimen}", name)
    return finding_of(test, None, [_FLAGS.get(_word(row, "lbnrind"), "")], normal.side_of(amount))


def _birth_year(row: Fields) -> int | None:
    """From an age it may be one year late."""
    if born := birth_year_in(row.get("brthdtc")):
        return born
    age, start = amount_in(row.get("age")), birth_year_in(row.get("rfstdtc"))
    units = _UNITS_A_YEAR.get(_word(row, "ageu") or "YEARS")
    if age and start and units and 0 <= age.number < 150 * units:
        return birth_year_in(start - int(age.number // units))
    return None


def _word(row: Fields, column: str) -> str:
    return str(row.get(column, "")).upper()
