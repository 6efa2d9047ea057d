"""CDISC SDTM: rows of a trial's adverse events, medical history, medications and demographics.

The item is the row's dictionary term, or the term as reported where none was coded.
"""

from collections.abc import Collection

from nextevent.io.format import Fields
from nextevent.timelines.sources.findings import sex_named
from nextevent.timelines.sources.table_row import Person, TableRowFormat


class Sdtm(TableRowFormat):
    standard = "SDTM"

    def recognises(self, record: Fields) -> bool:
        return "USUBJID" in record or "usubjid" in record

    def describes_patients(self, names: Collection[str]) -> bool:
        return "usubjid" in names and any(each in names for each in ("sex", "dthfl", "dthdtc"))

    def is_standard(self, names: Collection[str]) -> bool:
        return "usubjid" in names and ("domain" in names or "rdomain" in names)

    def person_in(self, row: Fields) -> Person:
        sex = sex_named(row["sex"]) if "sex" in row else None
        is_dead = "dthdtc" in row or str(row.get("dthfl")).upper() == "Y"
        return Person(row.get("usubjid"), sex, is_dead or None, row.get("dthdtc"))
