"""The OMOP Common Data Model: rows of its condition, drug and procedure tables, and of
`person` and `death`.

The item is the row's concept id, or its source value where no concept matched.
"""

import re
from collections.abc import Collection
from pathlib import Path

from nextevent.io.format import Fields
from nextevent.timelines.events import Sex
from nextevent.timelines.sources.findings import sex_named
from nextevent.timelines.sources.table_row import Person, TableRowFormat

_CONCEPT_TABLE = re.compile(r"(.*[\W_])?concept\.(csv|tsv|parquet)(\.gz)?", re.IGNORECASE)
_SEX_CONCEPTS: dict[str, Sex] = {"8532": "female", "8507": "male"}


class Omop(TableRowFormat):
    standard = "OMOP"

    def recognises(self, record: Fields) -> bool:
        return "person_id" in record or "PERSON_ID" in record

    def describes_patients(self, names: Collection[str]) -> bool:
        facts = "genderconceptid", "deathdate", "deathdatetime"
        return "personid" in names and any(each in names for each in facts)

    def is_standard(self, names: Collection[str]) -> bool:
        return "personid" in names and any(name.endswith("conceptid") for name in names)

    def person_in(self, row: Fields) -> Person:
        sex = _SEX_CONCEPTS.get(str(row.get("genderconceptid")).removesuffix(".0"))
        if not sex and row.keys() & {"genderconceptid", "gendersourcevalue"}:
            sex = sex_named(row.get("gendersourcevalue"))
        died_at = row.get("deathdatetime", row.get("deathdate"))
        is_dead = died_at is not None or "deathtypeconceptid" in row
        return Person(row.get("personid"), sex, is_dead or None, died_at)

    def catalogue_beside(self, path: Path) -> Path | None:
        """OMOP keeps the names of concepts in a table of their own."""
        found = (each for each in path.parent.iterdir() if _CONCEPT_TABLE.fullmatch(each.name))
        return min(found, default=None)
