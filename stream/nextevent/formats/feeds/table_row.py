"""The base of formats whose record is a table's row, such as a database connector sends.

Its keys are read as a header, by the code that reads a file's, so a row gives the same event either
way.
"""

from nextevent.events import ADDED, Refusal
from nextevent.formats.feeds.fields import lacking
from nextevent.formats.format import Fields, Format, Translation
from nextevent.formats.tables.columns import find_columns
from nextevent.formats.times import read_time

_DAY = 86_400_000


class TableRowFormat(Format):
    """A subclass says only which records are its own."""

    def events_in(self, record: Fields) -> Translation:
        columns = find_columns(list(record), self.settings)
        values = list(record.values())
        cells = {
            role: values[at] for role, at in columns.at.items() if values[at] not in (None, "")
        }
        # Concept 0 is "no matching concept".
        item = cells.get("stand_in") if cells.get("item", 0) in (0, "0") else cells["item"]
        written = cells.get("exact_time") or cells.get("time")
        if isinstance(written, int) and abs(written) < 10**6:  # Kafka Connect's days since 1970.
            time: int | None = written * _DAY
        else:
            time = read_time(str(written), partial=True).day_first
        if item is None or written is None:
            yield lacking("concept or term" if item is None else "start date")
        elif time is None:
            yield Refusal(
                "invalid-field", f"{written!r:.40} is not a time. Write it as 2026-03-01."
            )
        else:
            owner = {role: cells.get(role) for role in ("subject", "basket")}
            yield owner | {"type": ADDED, "item": item, "time": time, "category": columns.category}
