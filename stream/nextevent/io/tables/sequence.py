"""The order in which a shop's tables are replayed, when several come together.

Names such as jan.csv and feb.csv do not sort by time, and a model would then learn the future
first. Each table is placed by the dates in its first rows, and is replayed whole.
"""

from collections.abc import Sequence
from itertools import chain
from statistics import median_low
from typing import TypeVar

from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.tables.values import column_of
from nextevent.io.times import Readings, likely_order, read_time

T = TypeVar("T")


def first_times(preview: Preview | None) -> list[Readings]:
    """Those that can be read, in a table's first rows."""
    if preview is None or "time" not in preview.columns.at:
        return []
    readings = map(read_time, set(column_of(preview.body, preview.columns.at["time"])))
    return [each for each in readings if each != (None, None)]


def earliest_first(
    tables: Sequence[T], times: Sequence[list[Readings]], date_order: str | None
) -> list[T]:
    """By the `first_times` of each. Unless all have some, they stay as they are."""
    if not all(times):
        return list(tables)
    unclear = {each for each in chain(*times) if each.day_first != each.month_first}
    is_month_first = (date_order or likely_order(unclear)[0]) == "mdy"

    def middle(index: int) -> int:
        preferred = (reversed(each) if is_month_first else each for each in times[index])
        return median_low(next(time for time in each if time is not None) for each in preferred)

    return [tables[index] for index in sorted(range(len(tables)), key=middle)]
