"""Times as people and programs write them. One without an offset is taken as UTC.

Whether the day or the month comes first cannot be told from one date. So both readings are
returned, and `likely_order` decides over a whole column.
"""

import re
from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from nextevent.core.events import YEAR_10000, epoch_milliseconds
from nextevent.settings.values import DAY

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?", re.ASCII)
# Twelve digits can also be the milliseconds of 1976, so those must at least have a month.
_YEAR_FIRST_DIGITS = re.compile(r"(19|20|21)\d\d((0[1-9]|1[0-2])[0-3]\d{5}|\d{4}|\d{10})", re.ASCII)
_PARTIAL = re.compile(r"(\d{4})(?:-(\d\d)|---\d\d)?", re.ASCII)
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (\d{1,4}|[a-z]{3,9}) \.?([-/.\ ])\ ? (\d{1,2}|[a-z]{3,9}) [-/.,\ ]{1,2} (\d{1,4})
    (?: [t,\ ]{1,2} (\d{1,2})[:.](\d\d) (?:[:.](\d\d(?:[.,]\d+)?))? \ ?([ap]m)? )?
    \ ?(?:z|utc|gmt)? (?:([-+]\d\d):?(\d\d)? (?:\ \(?[a-z\ ]{3,40}\)?)? )?""",
    re.ASCII | re.VERBOSE,
)
_EPOCH = datetime(1970, 1, 1)
_EXCEL_DAY_OF_1970 = 25_569


class Readings(NamedTuple):
    """Epoch milliseconds. They differ only for a date such as 03/04/2024."""

    day_first: int | None
    month_first: int | None


def read_time(text: str, partial: bool = False) -> Readings:
    """With `partial`, a year or a month alone stands for its first day.

    >>> read_time("2/1/1970")
    Readings(day_first=86400000, month_first=2678400000)
    >>> read_time("Jan 2, 1970 1:00 AM +01:00") == read_time("25570") == read_time("1970-01-02")
    True
    """
    if partial and (found := _PARTIAL.fullmatch(text)):
        text = f"{found[1]}-{found[2] or '01'}-01"
    try:
        if _NUMBER.fullmatch(text):
            time = _from_number(text)
        else:
            time = epoch_milliseconds(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return _from_writing(_plainly(text))
    return Readings(time, time)


def likely_order(days: Collection[Readings]) -> tuple[str | None, bool]:
    """The `--date-order`, or None if both are in use; and whether the days show it beyond doubt.

    Days such as the 13th vote. A lone one may be a stray, so it yields to other votes, and settles
    nothing if the rest lie far closer together when they are read the other way.
    """
    votes = {"dmy": sum(m is None for _, m in days), "mdy": sum(d is None for d, _ in days)}
    fewer, more = sorted(votes.values())
    both = [(d, m) for d, m in days if d is not None and m is not None]
    gaps = dict.fromkeys(votes, 0)
    for order, times in zip(votes, zip(*both, strict=True), strict=False):
        # The firsts of the months are as close together as monthly figures can be.
        if any((_EPOCH + timedelta(milliseconds=time)).day > 1 for time in times):
            gaps[order] = median_low([b - a for a, b in pairwise(sorted(times))] or [0])
    closer = min(gaps, key=gaps.__getitem__)
    voted = max(votes, key=votes.__getitem__)
    is_stray = more == 1 and len(both) > 4 and 4 * gaps[closer] < gaps[voted]
    is_mixed = fewer and (fewer == more or fewer > max(1, more / 20))
    return None if is_stray or is_mixed else voted if more else closer, bool(more)


def _from_number(text: str) -> int:
    """Digits such as 20240131, a spreadsheet's serial, or an epoch time in any usual unit."""
    if _YEAR_FIRST_DIGITS.fullmatch(text):
        return epoch_milliseconds(datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}"))
    number = float(text.replace(",", "."))
    if 1e6 <= number < 1e8:  # As seconds it would be before 1974. It may be such as 15012024.
        raise ValueError
    if number < 1e6:  # A spreadsheet's days, which are exact only to the second.
        return 1000 * round((number - _EXCEL_DAY_OF_1970) * DAY / 1000)
    # Seconds, milliseconds, microseconds or nanoseconds.
    scale = next((s for limit, s in ((1e11, 1e3), (1e14, 1), (1e17, 1e-3)) if number < limit), 1e-6)
    if number * scale >= YEAR_10000:
        raise ValueError
    return round(number * scale)


def _plainly(text: str) -> str:
    """
    >>> _plainly("March 3rd, 2025 at 10h15"), _plainly("2025年3月3日")
    ('march 3, 2025 10:15', '2025-3-3')
    """
    text = re.sub(r"(?<=\d)(st|nd|rd|th|日|일)| at(?= )", "", text.lower())
    text = re.sub(r"(?<=\d)h(?=\d)", ":", re.sub("[年月년월]", "-", text))
    text = re.sub(r"^(\d\d?)(\d\d)((?:19|20)\d\d)$", r"\1/\2/\3", text)
    if serial := re.match(r"\d{5}(?= \d\d?:)", text):  # A spreadsheet's day, before a clock.
        text = f"{_EPOCH + timedelta(int(serial[0]) - _EXCEL_DAY_OF_1970):%Y-%m-%d}{text[5:]}"
    return " ".join(text.split())


def _from_writing(text: str) -> Readings:
    if not (found := _WRITTEN.fullmatch(text)):
        return Readings(None, None)
    first, separator, second, third, *clock = found.groups()
    if first.isdigit() and len(first) > 2:
        dates = [(first, second, third)] * 2
    elif first.isalpha():
        dates = [(third, first, second)] * 2
    elif second.isalpha() or separator == ".":  # Nobody puts the month first between dots.
        dates = [(third, second, first)] * 2
    else:
        dates = [(third, second, first), (third, first, second)]
    return Readings(*(_moment(*date, clock) for date in dates))


def _moment(year: str, month: str, day: str, clock: list[str | None]) -> int | None:
    """Epoch milliseconds, or None if there is no such date."""
    hour, minute, second, half, east_hours, east_minutes = (part or "0" for part in clock)
    try:
        century = 0 if len(year) > 2 else 2000 if int(year) < 69 else 1900
        hours = int(hour) if half == "0" else int(hour) % 12
        if half == "pm":
            hours += 12
        east = timedelta(hours=abs(int(east_hours)), minutes=int(east_minutes))
        zone = timezone(-east if east_hours.startswith("-") else east)
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        time = datetime(century + int(year), number, int(day), hours, int(minute), tzinfo=zone)
    except ValueError:
        return None
    return epoch_milliseconds(time) + round(1000 * float(second.replace(",", ".")))
