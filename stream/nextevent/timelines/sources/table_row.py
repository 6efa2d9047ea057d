"""The base of formats whose record is a table's row, such as a database connector sends.

Its keys are read as a header, by the code that reads a file's, so a row gives the same event either
way. A file's tables of patients, results, visits and ends of follow-up are read here, row by row.
"""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

from nextevent.core.events import ADDED
from nextevent.io.batching import Records
from nextevent.io.feeds import FeedDecoder
from nextevent.io.feeds.fields import UnusableError, isolated, lacking, left_out
from nextevent.io.format import Fields, JsonFormat, Translation
from nextevent.io.tables.columns import Columns, find_columns
from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.tables.names import plain
from nextevent.io.tables.values import MISSING, whole_number
from nextevent.io.times import read_time
from nextevent.settings import InputSettings
from nextevent.settings.values import DAY
from nextevent.timelines.events import Sex
from nextevent.timelines.sources import follow_up
from nextevent.timelines.sources.findings import Statement, Term, described
from nextevent.timelines.sources.standards import item_in, why_no_event

_GROUPED = re.compile(r"[<>= -]*[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[<>= -]*(\d+|\d{1,3}(\.\d{3})+),\d+")
_WHOLE_NUMBER = re.compile(whole_number(are_codes=False))


class Person(NamedTuple):
    sex: Sex | None
    birth_year: int | None
    is_dead: bool
    died_at: object
    """As it is written."""


class TableRowFormat(JsonFormat):
    """A subclass says which records are its own, and reads those that are not simply items.

    It gives and is given the names of columns as `plain` writes them.
    """

    has_tables = True
    has_typed_dates: ClassVar[bool] = True
    """If so, Kafka Connect sends a date as a number of days. If not, a number is a year."""
    name: ClassVar[str]
    patient: ClassVar[str]
    """The column of a patient's id."""
    facts: ClassVar[Collection[str]]
    """The columns that show a table without items to be one of patients."""
    sign: ClassVar[str]
    """Each of the standard's tables has a column that ends so."""

    timeline_tables: ClassVar[Mapping[str, str]]
    """The tables that only timelines read: the column that shows each, and what it gives."""

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self.concept_names: Mapping[str, str | None] = {}
        self.reads_a_table = False
        """If so, no row corrects another."""

    @abstractmethod
    def person_in(self, row: Fields) -> Person:
        """Here and below, the row has no blank cells."""

    @abstractmethod
    def timeline_events(self, table: str, patient: str, row: Fields) -> Translation:
        """For a row of one of `timeline_tables`."""

    def ends_in(self, patient: object, row: Fields) -> Translation:
        """The end of follow-up in a row that describes a patient."""
        return iter(())

    def timeline_table_of(self, header: Iterable[str]) -> str | None:
        """Its key in `timeline_tables`. Whoever names an item's column wants the table as it is."""
        names = set(map(plain, header))
        settings = self.settings
        if self.patient not in names or settings.subjects.visits or settings.files.item_col:
            return None
        return next((each for each in self.timeline_tables if each in names), None)

    def describes_patients(self, header: Iterable[str]) -> bool:
        names = set(map(plain, header))
        return self.patient in names and not names.isdisjoint(self.facts)

    def events_in(self, record: Fields) -> Translation:
        columns = find_columns(list(record), self.settings)
        if columns.standard:
            yield from self._event(list(record.values()), columns)
        elif (table := self.timeline_table_of(record)) or self.describes_patients(record):
            yield from self._row(table, {plain(name): value for name, value in record.items()})
        elif any(plain(name).endswith(self.sign) for name in record):
            yield left_out(f"{self.name} row", "of a table that is not read")
        else:
            raise lacking("concept or term")

    def records_of(self, preview: Preview, decoder: FeedDecoder) -> Records:
        """The events of one of `timeline_tables`, or of a table that `describes_patients`."""
        self.reads_a_table = True
        table = self.timeline_table_of(preview.header)
        for number, row, cells in filled_rows(preview):
            original = preview.sheet.original(number, row)
            for part in decoder.checked(self._row(table, cells)):
                yield part, original

    def result(
        self, patient: str, visit: str | None, written: object, finding: Term | None
    ) -> Translation:
        if finding is None:
            yield left_out(f"{self.name} row", "a result that is not flagged")
        elif written is None:
            raise lacking("date")
        else:
            statement = Statement(patient, visit, self.time_of(written), None, None)
            yield from statement.on_timeline([finding], "observation", held=0)

    def with_plain_numbers(self, row: Fields, columns: Iterable[str]) -> Fields:
        """With a decimal point and no grouping in these columns. Raises `UnusableError`."""
        chosen = self.settings.files.decimal
        row = dict(row)
        for column in row.keys() & set(columns):
            text = unicodedata.normalize("NFKC", str(row[column])[:100])
            is_grouped, is_decimal = _GROUPED.fullmatch(text), _DECIMAL_COMMA.fullmatch(text)
            if is_grouped and is_decimal and not chosen:
                raise UnusableError(f"{text!r} has two readings. Pass --decimal point or comma.")
            if is_decimal and not (is_grouped and chosen == "point"):
                text = text.replace(".", "").replace(",", ".")
            row[column] = text.replace(",", "") if is_grouped else text
        return row

    def end_of(self, start: object, end: object) -> int | None:
        """As `follow_up.end_of`, from cells that may be None."""
        began, ended = (None if each is None else self.time_of(each) for each in (start, end))
        # Loaders fill a column of times with midnight where they have only the date.
        return follow_up.end_of(began, ended, is_a_date=not (ended or 0) % DAY)

    def _event(self, values: list[object], columns: Columns) -> Translation:
        cells = {r: values[at] for r, at in columns.at.items() if values[at] not in (None, "")}
        if skipped := why_no_event(cells, columns):
            yield skipped
            return
        event = item_in(cells, columns) | {role: cells.get(role) for role in ("subject", "basket")}
        if (written := cells.get("exact_time") or cells.get("time") or cells.get("noted")) is None:
            raise lacking("start date")
        yield event | {"type": ADDED, "time": self.time_of(written)}

    def _row(self, table: str | None, row: Fields) -> Translation:
        # NA is R's word for a missing value, and a laboratory's for sodium.
        row = {
            name: cell
            for name, cell in row.items()
            if cell not in (None, "", "NA") or (name, cell) == ("lbtestcd", "NA")
        }
        if (patient := row.get(self.patient)) is None:
            raise lacking("patient")
        if table:
            yield from self.timeline_events(table, patient, row)
        else:
            yield from list(isolated(self._description(patient, row))) or [
                left_out(f"{self.name} row", "no sex or death")
            ]

    def _description(self, patient: object, row: Fields) -> Translation:
        sex, birth_year, is_dead, died_at = self.person_in(row)
        # These stand even if a date cannot be read.
        yield from described(patient, sex, None, birth_year=birth_year)
        if is_dead:
            time = None if died_at is None else self.time_of(died_at)
            yield from described(patient, None, True, time)
        if not self.settings.subjects.visits:
            yield from self.ends_in(patient, row)

    def time_of(self, written: object) -> int:
        """A row stands alone, so only --date-order can settle a date such as 03/04/2024."""
        if self.has_typed_dates and isinstance(written, int) and abs(written) < 10**6:
            return written * DAY
        readings = zip(("dmy", "mdy"), read_time(str(written), partial=True), strict=True)
        chosen = self.settings.files.date_order
        times = {time for order, time in readings if time is not None and chosen in (None, order)}
        if len(times) > 1:
            cure = "Pass --date-order dmy or mdy."
            raise UnusableError(f"{written!r:.40} can be day-first or month-first. {cure}")
        if not times:
            raise UnusableError(f"{written!r:.40} is not a time. Write it as 2026-03-01.")
        return times.pop()


def filled_rows(preview: Preview) -> Iterator[tuple[int, list[str], Fields]]:
    """Each row that is not blank: its number, its cells, and the filled ones by their names."""
    header = list(map(plain, preview.header))
    for number, row in preview.rows():
        cells = {
            # 17850.0 is 17850, as it is in the tables of events.
            name: _WHOLE_NUMBER.sub(r"\1", cell)
            for name, cell in zip(header, map(str.strip, row), strict=False)
            if cell not in MISSING
        }
        if cells:
            yield number, row, cells
