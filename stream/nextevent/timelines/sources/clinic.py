"""How a clinic's files are read: all together, each row at its own time, and sorted as one.

Of several versions of a record, only the newest is kept.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from nextevent.core.events import ADDED, Refusal
from nextevent.io.batching import Records
from nextevent.io.catalogue import read_catalogue
from nextevent.io.feeds import FeedDecoder
from nextevent.io.format import Fields
from nextevent.io.sources import Sources
from nextevent.io.tables.actions import NOT_SET, is_flag
from nextevent.io.tables.cleaning import TIME_ROLES, Fault
from nextevent.io.tables.columns import Columns
from nextevent.io.tables.events import RowEvents, fields_reader
from nextevent.io.tables.layouts import preview_of
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.sheets import Sheet
from nextevent.io.tables.values import Cells, mostly
from nextevent.settings.registry import FEEDS_BY_PROFILE
from nextevent.timelines.events import LONGEST_WORDING
from nextevent.timelines.sources import meds, standards
from nextevent.timelines.sources.omop import MEASURED, Omop, concept_in, concepts_beside
from nextevent.timelines.sources.sdtm import Sdtm
from nextevent.timelines.sources.table_row import filled_rows

# What was stopped, or failed, did happen.
_NOT_DONE = (
    r"(?i)(.*\W)?(not[ _-]?(given|administered|done|performed|taken|started|applied|flushed|"
    r"dispensed)|(with)?held|hold dose|refused|declined|missed|omitted|cancell?ed|voided|"
    r"entered.in.error|ruled.out|refuted|no.show)(\W.*)?"
)
_DONE = re.compile(
    r"(?i)(not\W?)?(given|administered|done|performed|completed|dispensed|confirmed)"
)
# A marital or a smoking status may be "declined" too.
_STATUS_NAME = re.compile(
    r"(order|admin[a-z]*|dose|med[a-z]*|drug|proc[a-z]*|diag[a-z]*|verification|e?mar|event|task)?"
    r"(status|action|outcome|txt)"
)
_DONE_NAME = re.compile(
    r"(is|was|dose)?(given|administered|done|performed|taken|occurred)(flag|yn)?"
)
_NO_PATIENT = Refusal("missing-field", "The row has no patient. Add one.")
_UNDATED = Refusal("missing-field", "The row has no time, which a timeline needs. Add it.")
_SORTED_BY = ["type", "subject", "basket", "item", "record", "record_version", "time"]
# What happens at one time is a set, so its order must not come from the file.
_AS_SETS = f"""CASE WHEN is_timed AND type = '{ADDED}'
    THEN subject || md5(subject || item) || event END NULLS LAST, number"""
# With a version a record is known across patients, and without one only within its patient.
_SAME_RECORD = "PARTITION BY record, CASE WHEN version IS NULL OR is_reused THEN subject END"
# A record moves by a new version. So if two patients have the same one, each has their own record.
_IS_REUSED = f"""coalesce(version > 0 AND type = '{ADDED}'
    AND min(subject) OVER same_version <> max(subject) OVER same_version, false)"""
_KEPT_TO_PATIENT = (
    """if(is_reused, json_merge_patch(event, '{"record_version": null}')::TEXT, event)"""
)
# Version 0 is none at all, so it is as new as any that came before it.
_STANDING = f"if(version > 0, version, max(version) OVER ({_SAME_RECORD} ORDER BY number))"


class ClinicSources(Sources):
    """What timelines and visits share."""

    feeds = FEEDS_BY_PROFILE["clinical"]
    merges_files = True
    unread_endings = ".xpt", ".sas7bdat", ".sas", ".xml", ".xsl", ".sql"
    fields = "name", "category"
    # A column of unknown meaning may well hold the names of people.
    guesses = False
    joins_visits = True
    has_codes = True
    has_partial_dates = True
    voiding: ClassVar = {"status": _NOT_DONE, "done": NOT_SET}

    order: ClassVar[str]
    """SQL that orders events, down to those of one time."""
    _concepts: Path | None = None

    def files_among(self, paths: Sequence[Path]) -> Sequence[Path]:
        self._concepts = concepts_beside(paths[0])
        kept = [each for each in paths if each != self._concepts and not meds.is_metadata(each)]
        return kept if len(paths) > 1 else paths

    def sorted_sql(self, events: str) -> str:
        parsed = f"""(SELECT *, json_extract(event, {_SORTED_BY}) AS own, own[1]->>'$' AS type,
            own[2]::TEXT AS subject, own[3]::TEXT AS basket, own[4]::TEXT AS item,
            own[5]::TEXT AS record, own[6]::BIGINT AS version, own[7] NOT NULL AS is_timed
            FROM {events})"""
        versions = f"""SELECT number, record, version, subject, {_IS_REUSED} AS is_shared
            FROM {parsed} WHERE record NOT NULL
            WINDOW same_version AS (PARTITION BY record, version, type)"""
        newest = f"""SELECT number, is_reused FROM (
                SELECT *, {_STANDING} AS standing FROM (
                    SELECT *, bool_or(is_shared) OVER (PARTITION BY record) AS is_reused
                    FROM ({versions}))
            ) QUALIFY row_number() OVER ({_SAME_RECORD} ORDER BY standing DESC, number DESC) = 1"""
        return f"""FROM (
                SELECT * REPLACE ({_KEPT_TO_PATIENT} AS event)
                FROM {parsed} LEFT JOIN ({newest}) USING (number)
                WHERE record IS NULL OR is_reused NOT NULL
            ) ORDER BY {self.order}, {_AS_SETS}"""

    def special_table(
        self, sheet: Sheet, path: Path | None, decoder: FeedDecoder
    ) -> tuple[Records, list[Sheet]] | None:
        """A MEDS shard, or a table of OMOP or SDTM whose rows are not simply items."""
        if not (preview := preview_of(sheet)):
            return None
        if meds.is_data(preview):
            shard = meds.Shard(preview, path)
            return shard.other_rows(decoder), shard.events
        for standard in Omop(sheet.reading.settings), Sdtm(sheet.reading.settings):
            table = None if preview.columns.standard else standard.timeline_table_of(preview.header)
            if table == MEASURED:
                used = (concept_in(cells, MEASURED) for *_, cells in filled_rows(preview))
                standard.concept_names = self._names_of(used, sheet)
            is_of_patients = standard.describes_patients(preview.header)
            if table or (is_of_patients and not preview.columns.hold_items):
                what = standard.timeline_tables[table] if table else "sex and death"
                sheet.tell(f"{what}, as {standard.name} gives them")
                return standard.records_of(preview, decoder), []
        return None

    def standard_columns(self, names: list[str], found: dict[str, int]) -> Columns | None:
        return standards.columns_of(names, found)

    def mark_of(self, name: str, at: int, cells: list[Cells], roles: dict[str, int]) -> str | None:
        if _DONE_NAME.fullmatch(name) and mostly(is_flag, cells[at]):
            return f"done {at + 1}"
        is_status = _STATUS_NAME.fullmatch(name) or mostly(_DONE.fullmatch, cells[at], 0.3)
        return f"status {at + 1}" if is_status else None

    def cells_sql(self, table: ItemTable, cells: dict[str, str]) -> dict[str, str]:
        return cells | standards.cells_sql(table.columns) if table.columns.standard else cells

    def faults(self, table: ItemTable, usual: dict[str, Fault]) -> dict[str, Fault]:
        if not table.columns.standard:
            return usual
        denied = Fault("is_denied", standards.NOT_OCCURRED)
        return {"denied": denied, "unknown": Fault("is_unknown", standards.NOT_KNOWN)} | usual

    def values_of(self, table: ItemTable, cells: Fields) -> Fields:
        words = {name: text and text[:LONGEST_WORDING] for name, text in cells.items()}
        return words | {"category": words["category"] and words["category"].lower()}

    def row_events(self, table: ItemTable, rows: str) -> RowEvents:
        """An event for each of `rows`: SQL for a table like `sound`, with a `type`."""
        names = {}
        if standards.is_omop(table.columns.standard):
            used = (item for (item,) in table.run("SELECT DISTINCT item FROM sound"))
            names = self._names_of(used, table.sheet)
        fields, read_fields = fields_reader(table)
        query = f"""SELECT type, subject, basket, item, time, row{fields}
            FROM ({rows}) ORDER BY row, type DESC"""
        for event_type, subject, basket, item, time, row, *cells in table.stream(query):
            own = read_fields(tuple(cells))
            if item in names and not own["name"]:
                own = own | {"name": names[item]}
            yield self.event_class(event_type, subject, basket, item, time, **own), row

    def _names_of(self, concepts: Iterable[str], sheet: Sheet) -> dict[str, str | None]:
        if not self._concepts:
            return {}
        sheet.tell(f"taking names from {self._concepts.name}")
        listings = read_catalogue(self._concepts, sheet.reading.settings, set(concepts))
        return {item: listing.name for item, listing in listings.items()}


class TimelineSources(ClinicSources):
    """Every row needs its own patient and time."""

    keeps_times_whole = True
    order = "time"

    def completed_sql(self, table: ItemTable, rows: str) -> str:
        return rows

    def faults(self, table: ItemTable, usual: dict[str, Fault]) -> dict[str, Fault]:
        faults = super().faults(table, usual)
        if "subject" in table.columns.at:
            faults["patient"] = Fault("subject IS NULL", _NO_PATIENT)
        if not table.columns.at.keys().isdisjoint(TIME_ROLES):
            faults["undated"] = Fault("time IS NULL", _UNDATED)
        return faults

    def events(self, table: ItemTable) -> RowEvents:
        return self.row_events(table, f"SELECT *, '{ADDED}' AS type FROM sound")
