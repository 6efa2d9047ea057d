"""The base of formats whose record is a table's row, such as a database connector sends.

Its keys are read as a header, by the code that reads a file's, so a row gives the same event either
way.
"""

from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

from nextevent.core.events import ADDED, Refusal
from nextevent.io.feeds.fields import lacking, left_out
from nextevent.io.format import Fields, JsonFormat, Translation
from nextevent.io.profile import reading_profile
from nextevent.io.tables.columns import NOT_OCCURRED, UNCODED, Columns, find_columns
from nextevent.io.tables.names import plain
from nextevent.io.times import read_time
from nextevent.timelines.events import Sex
from nextevent.timelines.names.wordings import WITHOUT_CODE
from nextevent.timelines.sources.findings import described
from nextevent.timelines.sources.qualifiers import qualified_name

_DAY = 86_400_000


class Person(NamedTuple):
    """What a row says of a patient, with the id and the time as they were written."""

    id: object
    sex: Sex | None
    deceased: bool | None
    died_at: object = None


class TableRowFormat(JsonFormat):
    """A subclass says which records are its own, and reads those that describe a patient.

    It is given names as `plain` makes them.
    """

    standard: ClassVar[str]

    @abstractmethod
    def describes_patients(self, names: Collection[str]) -> bool:
        """Whether a table with these columns, and no items, gives sex or death."""

    @abstractmethod
    def is_standard(self, names: Collection[str]) -> bool:
        """Whether they are the columns of one of the standard's tables."""

    @abstractmethod
    def person_in(self, row: Fields) -> Person:
        """The row has no blank cells."""

    def events_in(self, record: Fields) -> Translation:
        columns = find_columns(list(record), self.settings)
        row = {plain(name): value for name, value in record.items()}
        describes = reading_profile(self.settings.subjects).describes_subjects
        if "item" in columns.at:
            yield from self._event(list(record.values()), columns)
        elif describes and self.describes_patients(row):
            yield from self.description_in(row)
        elif self.is_standard(row):
            yield left_out(f"{self.standard} row", "of a table that is not read")
        else:
            yield lacking("concept or term")

    def _event(self, values: list[object], columns: Columns) -> Translation:
        cells = {
            role: values[at] for role, at in columns.at.items() if values[at] not in (None, "")
        }
        # Concept 0 is "no matching concept".
        is_uncoded = cells.get("item", 0) in (0, "0", UNCODED)
        item = cells.get("stand_in" if is_uncoded else "item")
        written = cells.get("exact_time") or cells.get("time") or cells.get("noted")
        if str(cells.get("occurred")).upper() == "N":
            yield NOT_OCCURRED
        elif item is None or written is None:
            yield lacking("concept or term" if item is None else "start date")
        elif isinstance(time := self._time_of(written), Refusal):
            yield time
        else:
            event = {role: cells.get(role) for role in ("subject", "basket")}
            event |= {"type": ADDED, "item": item, "time": time, "category": columns.category}
            if is_uncoded or columns.is_verbatim:
                event["category"] = f"{WITHOUT_CODE}{columns.category}"
            if qualifier := columns.qualifier:
                event |= {
                    "item": f"{qualifier}{item}",
                    "name": qualified_name(qualifier, str(item)),
                }
            yield event

    def description_in(self, row: Fields) -> Translation:
        """The events of a row whose columns `describes_patients`."""
        blanks = None, "", "NA"
        person = self.person_in({name: cell for name, cell in row.items() if cell not in blanks})
        time = None if person.died_at is None else self._time_of_death(person.died_at)
        if person.id is None:
            yield lacking("patient")
        elif isinstance(time, Refusal):
            yield from described(person.id, person.sex, None)
            yield time
        elif person.sex is None and person.deceased is None:
            yield left_out(f"{self.standard} row", "no sex or death")
        else:
            yield from described(person.id, person.sex, person.deceased, time)

    def _time_of_death(self, written: object) -> int | Refusal:
        day_first, month_first = read_time(str(written), partial=True)
        if day_first == month_first or self.settings.files.date_order:
            return self._time_of(written)
        if day_first is None or month_first is None:
            return day_first or month_first or 0
        detail = f"{written!r:.40} can be day-first or month-first. Pass --date-order dmy or mdy."
        return Refusal("invalid-field", detail)

    def _time_of(self, written: object) -> int | Refusal:
        if isinstance(written, int) and abs(written) < 10**6:  # Kafka Connect's days since 1970.
            return written * _DAY
        day_first, month_first = read_time(str(written), partial=True)
        time = month_first if self.settings.files.date_order == "mdy" else day_first
        if time is None:
            detail = f"{written!r:.40} is not a time. Write it as 2026-03-01."
            return Refusal("invalid-field", detail)
        return time
