"""A basket in one cell: `a, b`, `a|b`, `{a,b}`, `('a', 'b')` or `['a' 'b']`.

Whether a column holds lists is decided over all its first cells, since a name may have a comma or
brackets too. Brackets around every cell show it, and so do parts that recur in other places,
or that are all codes.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextevent.io.tables.values import MISSING, Cells, is_number, mostly, wandering

Splitter = Callable[[str], list[tuple[str, str]]]
"""Gives each item with its quantity, which may be blank."""

# As JSON, Python, numpy, R and PostgreSQL print them.
_BRACKETED = re.compile(r"(?:frozenset|set|array|list|c)?(\(?\[.*\]\)?|\(?\{.*\}\)?|\(.*\))", re.S)
_WRAPPING = re.compile(r"^(?:frozenset|set|array|list|c)?\(?[\[{(]|[\]})]\)?$")
_COUNTED = re.compile(r"^(\d{1,3}) ?[x×] | [x×] ?(\d{1,3})$| \((\d{1,3})\)$")
_COUNT_OF_KEY = re.compile(r"""(?<=["']): ?([\d.]+)(?=[,}])""")
_CODE = re.compile(r"[A-Za-z]{0,3}\d[\w.-]*")
_SEPARATORS = ",;|\n"
_RECURRING = 0.2


def splitter_for(cells: Cells, is_plural: bool, has_own_rows: bool | None) -> Splitter | None:
    """None if each cell is one item.

    `is_plural` is about the column's name. `has_own_rows` is whether no basket has a second row,
    or None if the table names no baskets.
    """
    filled = [cell for cell in cells if cell]
    is_item = has_own_rows is False and not is_plural
    are_remarks = is_item and all(cell[0] == "(" and "," not in cell for cell in filled)
    if mostly(_BRACKETED.fullmatch, filled, 0.9) and not are_remarks:
        inner = [_WRAPPING.sub("", cell) for cell in filled]
        # numpy prints numbers with only spaces between them.
        are_spaced = all(re.fullmatch(r"[\d\s.]*", cell) for cell in inner)
        return partial(_split_bracketed, _parts(" \n" if are_spaced else _separators_in(inner)))
    parts = _parts(_separators_in(filled))
    split = partial(_split, parts)
    lists = [[item for item, _ in split(cell)] for cell in filled]
    items = [item for each in lists for item in each]
    # ICD10|E11 always has two parts, and 2,50 is a number.
    if len(set(map(len, lists))) > 1 and mostly(_CODE.fullmatch, items, 0.9):
        return None if all(map(is_number, filled)) and not is_plural else split
    if is_item:
        return None
    # Some cells have separators, but so may a name, as in "Nuts, salted".
    if len(items) > len(lists):
        if mostly(_COUNTED.search, items):
            return partial(_split_counted, parts)
        is_named = is_plural and has_own_rows is not False
        is_common = 5 * sum(len(each) > 1 for each in lists) >= len(lists)
        return split if is_named or (is_common and wandering(lists) > _RECURRING) else None
    if has_own_rows is False:
        return None
    # Weaker marks, and last of all spaces, count only if the parts change places.
    for mark in " + ", " / ":
        if wandering(cell.split(mark) for cell in filled) > _RECURRING:
            return partial(_split_at, mark)
    words = [cell.split() for cell in filled]
    if any(len(each) > 1 for each in words):
        are_codes = all(re.search(r"\d", word) for each in words for word in each)
        least = 0 if is_plural else _RECURRING
        if wandering(words) >= (least if are_codes else 0.6 if is_plural else 2):
            return partial(_split_at, None)
    return split if is_plural else None


def _separators_in(cells: Cells) -> str:
    """A comma is part of a name where another separator is commoner."""
    counts = {each: sum(each in cell for cell in cells) for each in ",;|"}
    commonest = max(counts, key=counts.__getitem__)
    return _SEPARATORS if commonest == "," else commonest + "\n"


def _parts(separators: str) -> re.Pattern[str]:
    quoted = rf"""(?:np\.str_\()?(?:"([^"]*)"|'([^']*)'(?=\)?\s*(?:[{separators}'"]|$)))\)?"""
    return re.compile(rf"\s*+(?:{quoted}|([^{separators}]+))")


def _split_at(mark: str | None, cell: str) -> list[tuple[str, str]]:
    return [(item, "") for item in cell.split(mark)]


def _split(parts: re.Pattern[str], cell: str) -> list[tuple[str, str]]:
    items = ("".join(found).strip() for found in parts.findall(cell))
    return [(item, "") for item in items if item not in MISSING]


def _split_bracketed(parts: re.Pattern[str], cell: str) -> list[tuple[str, str]]:
    if "\\" in cell and cell.startswith(('["', '{"')):  # JSON writes é as an escape.
        with suppress(ValueError, RecursionError):
            cell = json.dumps(json.loads(cell), ensure_ascii=False).encode().decode()
    counts = _COUNT_OF_KEY.findall(cell)
    cell = _COUNT_OF_KEY.sub("", cell)
    lines = _split(parts, _WRAPPING.sub("", cell) if _BRACKETED.fullmatch(cell) else cell)
    if len(counts) != len(lines):
        return lines
    return [(item, count) for (item, _), count in zip(lines, counts, strict=True)]


def _split_counted(parts: re.Pattern[str], cell: str) -> list[tuple[str, str]]:
    """`2 x tea` is two of tea."""
    found = ((part, _COUNTED.search(part)) for part, _ in _split(parts, cell))
    return [(_COUNTED.sub("", part), n[n.lastindex or 0] if n else "") for part, n in found]
