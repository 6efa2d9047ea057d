"""A row of an OMOP or SDTM table as a JSON object, such as a database connector sends."""

from nextevent.events import ADDED, Refusal
from nextevent.formats.feeds.fields import Fields, Translation, lacking
from nextevent.formats.tables.columns import find_columns
from nextevent.formats.times import read_time
from nextevent.settings import Settings

_DAY = 86_400_000


def is_omop(record: Fields) -> bool:
    return "person_id" in record or "PERSON_ID" in record


def is_sdtm(record: Fields) -> bool:
    return "USUBJID" in record or "usubjid" in record


def translate(record: Fields, settings: Settings) -> Translation:
    columns, values = find_columns(list(record), settings), list(record.values())
    cells = {role: values[at] for role, at in columns.at.items() if values[at] not in (None, "")}
    item = cells.get("stand_in") if cells.get("item", 0) in (0, "0") else cells["item"]
    written = cells.get("exact_time") or cells.get("time")
    if isinstance(written, int) and abs(written) < 10**6:  # Kafka Connect's days since 1970.
        time: int | None = written * _DAY
    else:
        time = read_time(str(written), partial=True).day_first
    if item is None or written is None:
        yield lacking("concept or term" if item is None else "start date")
    elif time is None:
        yield Refusal("invalid-field", f"{written!r:.40} is not a time. Write it as 2026-03-01.")
    else:
        owner = {role: cells.get(role) for role in ("subject", "basket")}
        yield owner | {"type": ADDED, "item": item, "time": time, "category": columns.category}
