"""The OMOP Common Data Model: rows of its condition, drug and procedure tables.

The item is the row's concept id, or its source value where no concept matched.
"""

import re
from pathlib import Path

from nextevent.formats.feeds.table_row import TableRowFormat
from nextevent.formats.format import Fields

_CONCEPT_TABLE = re.compile(r"(.*[\W_])?concept\.(csv|tsv|parquet)(\.gz)?", re.IGNORECASE)


class Omop(TableRowFormat):
    def recognises(self, record: Fields) -> bool:
        return "person_id" in record or "PERSON_ID" in record

    def catalogue_beside(self, path: Path) -> Path | None:
        """OMOP keeps the names of concepts in a table of their own."""
        found = (each for each in path.parent.iterdir() if _CONCEPT_TABLE.fullmatch(each.name))
        return min(found, default=None)
