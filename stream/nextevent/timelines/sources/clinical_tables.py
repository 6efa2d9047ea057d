"""The tables of a clinical export that are not plain tables of events.

MEDS shards have a reader of their own, and a table of patients gives their sex and death. Every
other table is read, joined or passed over as those of a shop are (tables/joining.py).
"""

import re
from collections.abc import Iterator

from nextevent.core.events import Decoded, Original
from nextevent.io.feeds import FeedDecoder
from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.tables.names import plain
from nextevent.io.tables.values import MISSING, whole_number
from nextevent.timelines.sources.omop import Omop
from nextevent.timelines.sources.sdtm import Sdtm
from nextevent.timelines.sources.table_row import TableRowFormat

NOT_TABLES = ".xpt", ".sas7bdat", ".sas", ".xml", ".xsl", ".sql"
"""What comes with a trial's or a database's tables, in forms that are not read."""


def standard_of_patients(preview: Preview) -> TableRowFormat | None:
    """The standard whose table of patients this is, if any."""
    settings = preview.sheet.reading.settings
    names = set(map(plain, preview.header))
    standards = () if preview.columns.hold_items else (Omop(settings), Sdtm(settings))
    return next((each for each in standards if each.describes_patients(names)), None)


def descriptions(
    preview: Preview, standard: TableRowFormat, decoder: FeedDecoder
) -> Iterator[tuple[Decoded, Original]]:
    header = list(map(plain, preview.header))
    for number, row in preview.rows():
        cells = {
            # 17850.0 is 17850, as it is in the tables of events.
            name: re.sub(whole_number(are_codes=False), r"\1", cell)
            for name, cell in zip(header, map(str.strip, row), strict=False)
            if cell not in MISSING
        }
        if cells:
            original = preview.sheet.original(number, row)
            for part in decoder.checked(standard.description_in(cells)):
                yield part, original
