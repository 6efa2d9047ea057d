"""A matrix with a column for each item and a row for each basket, of flags or quantities.

The item columns are chosen from the first rows. Any quantity above 0 is a purchase, and a cell that
is neither a flag nor a number stops the reading rather than being guessed at.
"""

import re
from bisect import bisect_left

from nextevent.errors import InputError
from nextevent.io.tables import values
from nextevent.io.tables.layouts.layout import ItemTable, Lines, Preview, unpivot
from nextevent.io.tables.names import plain

_YES = "1 1.0 1,0 true t yes y x ✓ ✔ wahr ja vrai oui verdadero sí"
_NO = "0 0.0 0,0 false f no n ? - na nan falsch nein faux non falso"
_TRUE = set(_YES.split())
_FALSE = {"", *_NO.split()}
_FLAGS = _TRUE | _FALSE
# What a pivot table calls the row and the column that add up the others.
_MARGIN = re.compile(f"{values.TOTAL}|All")


def recognises(preview: Preview) -> bool:
    header = preview.header
    body = preview.body
    item = preview.columns.at.get("item")
    if item is not None and not _are_flags(body, item):
        return False
    items = _item_columns(preview)
    # The first column may be an index, under any name.
    explained = {0, *items, *preview.columns.at.values()}
    others = (name for n, name in enumerate(header) if name and n not in explained)
    has_others = not all(map(_MARGIN.fullmatch, others))
    has_names = any(header[n].lower() not in _FLAGS for n in items)
    if len(items) < 2 or not has_names or has_others:
        return False
    # A matrix has one word for yes. With several, the letters are items themselves.
    filled = {cell.lower() for n in items for cell in values.column_of(body, n)} - {""}
    if "x" in filled and len(filled & _TRUE) > 1:
        return False
    # Under a long first basket, shorter ones leave columns empty, as if they were all no.
    is_ragged = any(len(row) < len(header) for row in body)
    if not filled or (is_ragged and preview.header_is_basket):
        return False
    return all(_are_flags(body, n) for n in items) or _are_quantities(preview, items)


def read(preview: Preview) -> ItemTable:
    items = _item_columns(preview)

    def lines_in(number: int, row: list[str]) -> Lines:
        is_margin = row and _MARGIN.fullmatch(row[0])
        for n in () if is_margin else items[: bisect_left(items, len(row))]:
            if (cell := row[n].strip().lower()) in _FALSE:
                continue
            if cell not in _TRUE and not values.is_number(cell):
                raise InputError(
                    f"{preview.sheet.name}:{number}: {preview.header[n][:40]!r} is "
                    f"{cell[:40]!r} in a matrix. Write 0 or 1, or pass --layout attributes."
                )
            if cell in _TRUE or float(cell.replace(",", ".")) > 0:
                yield preview.header[n], "" if cell in _TRUE else cell

    matrix = preview.with_roles(preview.context)
    return unpivot(matrix, "a one-hot matrix", lines_in, ("item", "quantity"))


def _are_quantities(preview: Preview, items: list[int]) -> bool:
    """Any table may be all numbers. But most items are absent from most baskets."""
    columns = [[c.lower() for c in values.column_of(preview.body, n)] for n in items]
    absent = [sum(cell in _FALSE for cell in cells) / len(cells) for cells in columns]
    has_names = not all(values.is_number(preview.header[n]) for n in items) or preview.context
    is_sparse = sum(absent) > 0.35 * len(absent) and sum(map(bool, absent)) > 0.8 * len(absent)
    return bool(has_names) and len(items) > 2 and is_sparse


def _are_flags(body: list[list[str]], column: int) -> bool:
    return bool(body) and all(row[column].lower() in _FLAGS for row in body if column < len(row))


def _item_columns(preview: Preview) -> list[int]:
    context = preview.context.values()
    body = preview.body

    def holds_item(column: int) -> bool:
        cells = values.column_of(body, column)
        is_index = column == 0 and len(set(cells) - {""}) == len(cells) and "0" not in cells[1:]
        are_numbers = all(cell.lower() in _FLAGS or values.is_number(cell) for cell in cells)
        return _are_flags(body, column) or (bool(body) and are_numbers and not is_index)

    return [
        n
        for n, name in enumerate(preview.header)
        if plain(name) not in ("", "id", "index", "unnamed0")
        and not _MARGIN.fullmatch(name)
        and n not in context
        and holds_item(n)
    ]
