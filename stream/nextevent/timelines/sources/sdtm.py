"""CDISC SDTM: rows of a trial's adverse events, medical history, medications and demographics.

The item is the row's dictionary term, or the term as reported where none was coded.
"""

from nextevent.io.format import Fields
from nextevent.timelines.events import Sex
from nextevent.timelines.sources.findings import sex_named
from nextevent.timelines.sources.table_row import TableRowFormat


class Sdtm(TableRowFormat):
    name = "SDTM"
    patient = "usubjid"
    facts = "sex", "dthfl", "dthdtc"
    sign = "domain"

    def recognises(self, record: Fields) -> bool:
        return "USUBJID" in record or "usubjid" in record

    def person_in(self, row: Fields) -> tuple[Sex | None, bool, object]:
        sex = sex_named(row["sex"]) if "sex" in row else None
        return sex, "dthdtc" in row or str(row.get("dthfl")).upper() == "Y", row.get("dthdtc")
