"""CDISC SDTM: rows of a trial's adverse events, medical history and concomitant medications.

The item is the row's dictionary term, or the term as reported where none was coded.
"""

from nextevent.formats.feeds.table_row import TableRowFormat
from nextevent.formats.format import Fields


class Sdtm(TableRowFormat):
    def recognises(self, record: Fields) -> bool:
        return "USUBJID" in record or "usubjid" in record
