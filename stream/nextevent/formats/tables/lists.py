"""A basket in one cell: `a, b`, `a|b`, `{a,b}`, `('a', 'b')` or `['a' 'b']`.

Whether a column holds lists is decided over all its first cells, since a name may have a comma or
brackets too. Brackets around every cell show it, and so do parts that recur in other places.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextevent.formats.tables.values import MISSING, Cells, mostly, wandering

Splitter = Callable[[str], list[str]]

# As JSON, Python, numpy, R and PostgreSQL print them.
_BRACKETED = re.compile(r"(?:frozenset|set|array|list|c)?(\(?\[.*\]\)?|\(?\{.*\}\)?|\(.*\))", re.S)
_WRAPPING = re.compile(r"^(?:frozenset|set|array|list|c)?\(?[\[{(]|[\]})]\)?$")
_COUNTED = re.compile(r"^\d{1,3} ?[x×] | [x×] ?\d{1,3}$| \(\d{1,3}\)$")
_COUNT_OF_KEY = re.compile(r"""(?<=["']): ?[\d.]+(?=[,}])""")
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
    if is_item:
        return None
    split = partial(_split, _parts(_separators_in(filled)))
    lists = list(map(split, filled))
    if any(len(each) > 1 for each in lists):
        if mostly(_COUNTED.search, [item for each in lists for item in each]):
            return partial(_without_counts, split)
        is_named = is_plural and has_own_rows is not False
        is_common = 5 * sum(len(each) > 1 for each in lists) >= len(lists)
        return split if is_named or (is_common and wandering(lists) > _RECURRING) else None
    for mark in (" + ", " / ") if has_own_rows is not False else ():
        if wandering(cell.split(mark) for cell in filled) > _RECURRING:
            return partial(str.split, sep=mark)
    words = [cell.split() for cell in filled]
    if has_own_rows is not False and any(len(each) > 1 for each in words):
        are_codes = all(re.search(r"\d", word) for each in words for word in each)
        least = 0 if is_plural else _RECURRING
        if wandering(words) >= (least if are_codes else 0.6 if is_plural else 2):
            return str.split
    return split if is_plural and has_own_rows is not False else None


def _separators_in(cells: Cells) -> str:
    """A comma is part of a name where another separator is commoner."""
    counts = {each: sum(each in cell for cell in cells) for each in ",;|"}
    commonest = max(counts, key=counts.__getitem__)
    return _SEPARATORS if commonest == "," else commonest + "\n"


def _parts(separators: str) -> re.Pattern[str]:
    quoted = rf"""(?:np\.str_\()?(?:"([^"]*)"|'([^']*)'(?=\)?\s*(?:[{separators}'"]|$)))\)?"""
    return re.compile(rf"\s*+(?:{quoted}|([^{separators}]+))")


def _split(parts: re.Pattern[str], cell: str) -> list[str]:
    items = ("".join(found).strip() for found in parts.findall(cell))
    return [item for item in items if item not in MISSING]


def _split_bracketed(parts: re.Pattern[str], cell: str) -> list[str]:
    if "\\" in cell and cell.startswith(('["', '{"')):  # JSON writes é as an escape.
        with suppress(ValueError, RecursionError):
            cell = json.dumps(json.loads(cell), ensure_ascii=False).encode().decode()
    cell = _COUNT_OF_KEY.sub("", cell)
    return _split(parts, _WRAPPING.sub("", cell) if _BRACKETED.fullmatch(cell) else cell)


def _without_counts(split: Splitter, cell: str) -> list[str]:
    """`2 x tea` is tea."""
    return [_COUNTED.sub("", item) for item in split(cell)]
