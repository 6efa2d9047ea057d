"""A matrix with a column for each item and a row for each basket, of 0/1 or TRUE/FALSE.

The item columns are chosen from the first rows. Further down, another whole number counts as
present, and anything else stops the reading rather than being guessed at.
"""

from bisect import bisect_left

from nextevent.errors import InputError
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.columns import plain
from nextevent.formats.tables.layouts.layout import (
    BasketRows,
    ItemTable,
    Layout,
    NumberedRows,
    Preview,
    content_tag,
    unpivot,
)

_TRUE = {"1", "1.0", "true", "t", "yes", "y"}
_FLAGS = _TRUE | {"0", "0.0", "false", "f", "no", "n", "?", "na", "nan", ""}


class OneHot(Layout):
    def recognises(self, preview: Preview) -> bool:
        header = preview.header
        flags = _flag_columns(preview)
        # The first column may be an index, under any name.
        explained = {0, *flags, *preview.columns.at.values()}
        has_others = any(name and n not in explained for n, name in enumerate(header))
        has_names = any(header[n].lower() not in _FLAGS for n in flags)
        item = preview.columns.at.get("item")
        has_item_column = item is not None and not _are_flags(preview.body, item)
        return len(flags) > 1 and has_names and not has_others and not has_item_column

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        rows = preview.all_rows_below_header()
        baskets = _baskets(rows, preview.sheet.name, _flag_columns(preview), preview.header)
        return unpivot(
            preview.sheet,
            baskets,
            scratch,
            context=preview.context,
            description="a one-hot matrix",
            tag=content_tag(preview.body),
        )


def _baskets(rows: NumberedRows, file: str, flags: list[int], header: list[str]) -> BasketRows:
    for number, row in rows:
        within = flags[: bisect_left(flags, len(row))]
        cells = [(header[n], row[n].strip().lower()) for n in within]
        for name, cell in cells:
            if cell not in _FLAGS and not cell.isdigit():
                raise InputError(
                    f"{file}:{number}: {name[:40]!r} is {cell[:40]!r} in a one-hot matrix. "
                    "Write 0 or 1, or pass --layout attributes."
                )
        yield number, row, [name for name, cell in cells if cell in _TRUE or cell not in _FLAGS]


def _are_flags(body: list[list[str]], column: int) -> bool:
    return bool(body) and all(row[column].lower() in _FLAGS for row in body if column < len(row))


def _flag_columns(preview: Preview) -> list[int]:
    """The columns that stand for items."""
    context = preview.context.values()
    body = preview.body
    return [
        n
        for n, name in enumerate(preview.header)
        if plain(name) not in ("", "id", "index", "unnamed0")
        and n not in context
        and _are_flags(body, n)
    ]
