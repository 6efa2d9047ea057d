"""Reads the time in a mapped record, by the mapping's `time_format` and `time_zone`.

Each record stands alone, so nothing is guessed that one value cannot show. A date such as
03/04/2024 and a count of days both need a format.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from nextevent.core.events import epoch_milliseconds
from nextevent.settings.mappings import MILLISECONDS_IN, FieldMapping

# From 1973 to 2128. The units are a thousand apart, so at most one gives a time in between.
_EARLIEST = 1e11
_LATEST = 5e12


def from_count(count: float, unit: str | None = None) -> int | None:
    """Milliseconds since 1970. With no `unit`, the count's size tells which it is in."""
    for each in [unit] if unit else ["s", "ms", "us", "ns"]:
        scale = MILLISECONDS_IN[each]
        time = count * scale if scale >= 1 else count // round(1 / scale)
        if _EARLIEST <= time < _LATEST:
            return round(time)
    return None


def mapped_time(value: object, mapping: FieldMapping, is_local: bool) -> int | None:
    """Milliseconds since 1970. None if it is no time, or not in the mapping's format.

    With `is_local`, a count is of the clock in the mapping's zone, as one of days always is.
    """
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    written_as = mapping.time_format
    try:
        if written_as and written_as not in MILLISECONDS_IN:
            time = datetime.strptime(str(value), written_as)
        elif isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            time = datetime.fromisoformat(value)
        else:
            count = from_count(value if isinstance(value, int) else float(value), written_as)
            if not (count and (is_local or written_as == "days")):
                return count
            time = datetime(1970, 1, 1) + timedelta(milliseconds=count)
        if mapping.time_zone and not time.tzinfo:
            time = time.replace(tzinfo=ZoneInfo(mapping.time_zone))
        return epoch_milliseconds(time)
    except (ValueError, OverflowError):
        return None
