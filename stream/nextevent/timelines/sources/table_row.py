"""The base of formats whose record is a table's row, such as a database connector sends.

Its keys are read as a header, by the code that reads a file's, so a row gives the same event either
way. A file's table of patients is read here too, row by row.
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable
from typing import ClassVar

from nextevent.core.events import ADDED
from nextevent.io.batching import Records
from nextevent.io.feeds import FeedDecoder
from nextevent.io.feeds.fields import UnusableError, lacking, left_out
from nextevent.io.format import Fields, JsonFormat, Translation
from nextevent.io.tables.columns import Columns, find_columns
from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.tables.names import plain
from nextevent.io.tables.values import MISSING, whole_number
from nextevent.io.times import read_time
from nextevent.timelines.events import Sex
from nextevent.timelines.sources.findings import described
from nextevent.timelines.sources.standards import NOT_OCCURRED, item_in

_DAY = 86_400_000


class TableRowFormat(JsonFormat):
    """A subclass says which records are its own, and reads those that describe a patient.

    It gives and is given the names of columns as `plain` writes them.
    """

    has_tables = True
    name: ClassVar[str]
    patient: ClassVar[str]
    """The column of a patient's id."""
    facts: ClassVar[Collection[str]]
    """The columns that show a table without items to be one of patients."""
    sign: ClassVar[str]
    """Each of the standard's tables has a column that ends so."""

    @abstractmethod
    def person_in(self, row: Fields) -> tuple[Sex | None, bool, object]:
        """The sex, whether they have died, and when, as written. The row has no blank cells."""

    def describes_patients(self, header: Iterable[str]) -> bool:
        names = set(map(plain, header))
        return self.patient in names and not names.isdisjoint(self.facts)

    def events_in(self, record: Fields) -> Translation:
        columns = find_columns(list(record), self.settings)
        if columns.standard:
            yield from self._event(list(record.values()), columns)
        elif self.describes_patients(record):
            yield from self._description({plain(name): value for name, value in record.items()})
        elif any(plain(name).endswith(self.sign) for name in record):
            yield left_out(f"{self.name} row", "of a table that is not read")
        else:
            raise lacking("concept or term")

    def descriptions(self, preview: Preview, decoder: FeedDecoder) -> Records:
        """The events of a table whose header `describes_patients`."""
        header = list(map(plain, preview.header))
        for number, row in preview.rows():
            cells = {
                # 17850.0 is 17850, as it is in the tables of events.
                name: re.sub(whole_number(are_codes=False), r"\1", cell)
                for name, cell in zip(header, map(str.strip, row), strict=False)
                if cell not in MISSING
            }
            for part in decoder.checked(self._description(cells)) if cells else ():
                yield part, preview.sheet.original(number, row)

    def _event(self, values: list[object], columns: Columns) -> Translation:
        cells = {r: values[at] for r, at in columns.at.items() if values[at] not in (None, "")}
        if str(cells.get("occurred")).upper() == "N":
            yield NOT_OCCURRED
            return
        event = item_in(cells, columns) | {role: cells.get(role) for role in ("subject", "basket")}
        if (written := cells.get("exact_time") or cells.get("time") or cells.get("noted")) is None:
            raise lacking("start date")
        yield event | {"type": ADDED, "time": self._time_of(written)}

    def _description(self, row: Fields) -> Translation:
        row = {name: cell for name, cell in row.items() if cell not in (None, "", "NA")}
        sex, is_dead, died_at = self.person_in(row)
        if (patient := row.get(self.patient)) is None:
            raise lacking("patient")
        if not (sex or is_dead):
            yield left_out(f"{self.name} row", "no sex or death")
        yield from described(patient, sex, None)  # It stands even if the death cannot be read.
        if is_dead:
            time = None if died_at is None else self._time_of(died_at)
            yield from described(patient, None, True, time)

    def _time_of(self, written: object) -> int:
        """A row stands alone, so only --date-order can settle a date such as 03/04/2024."""
        if isinstance(written, int) and abs(written) < 10**6:  # Kafka Connect's days since 1970.
            return written * _DAY
        readings = zip(("dmy", "mdy"), read_time(str(written), partial=True), strict=True)
        chosen = self.settings.files.date_order
        times = {time for order, time in readings if time is not None and chosen in (None, order)}
        if len(times) > 1:
            cure = "Pass --date-order dmy or mdy."
            raise UnusableError(f"{written!r:.40} can be day-first or month-first. {cure}")
        if not times:
            raise UnusableError(f"{written!r:.40} is not a time. Write it as 2026-03-01.")
        return times.pop()
