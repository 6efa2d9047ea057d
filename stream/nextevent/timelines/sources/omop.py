"""The OMOP Common Data Model: rows of its condition, drug and procedure tables, and of
`person` and `death`.

The item is the row's concept id, or its source value where no concept matched.
"""

import re
from pathlib import Path

from nextevent.io.format import Fields
from nextevent.timelines.events import Sex
from nextevent.timelines.sources.findings import sex_named
from nextevent.timelines.sources.table_row import TableRowFormat

_CONCEPT_TABLE = re.compile(r"(.*[\W_])?concept\.(csv|tsv|parquet)(\.gz)?", re.IGNORECASE)
_OWN_COLUMNS = "concept_id", "source_value", "death_date", "death_datetime"
_SEX_CONCEPTS: dict[str, Sex] = {"8532": "female", "8507": "male"}


class Omop(TableRowFormat):
    name = "OMOP"
    patient = "personid"
    facts = "genderconceptid", "deathdate", "deathdatetime"
    sign = "conceptid"

    def recognises(self, record: Fields) -> bool:
        """Anybody's table may have a `person_id`, so it needs more to show."""
        has_person = "person_id" in record or "PERSON_ID" in record
        return has_person and any(name.lower().endswith(_OWN_COLUMNS) for name in record)

    def person_in(self, row: Fields) -> tuple[Sex | None, bool, object]:
        sex = _SEX_CONCEPTS.get(str(row.get("genderconceptid")).removesuffix(".0"))
        if not sex and row.keys() & {"genderconceptid", "gendersourcevalue"}:
            sex = sex_named(row.get("gendersourcevalue"))
        died_at = row.get("deathdatetime", row.get("deathdate"))
        return sex, died_at is not None or "deathtypeconceptid" in row, died_at


def concepts_beside(path: Path) -> Path | None:
    """OMOP keeps the names of concepts in a table of their own."""
    found = (each for each in path.parent.iterdir() if _CONCEPT_TABLE.fullmatch(each.name))
    return min(found, default=None)
