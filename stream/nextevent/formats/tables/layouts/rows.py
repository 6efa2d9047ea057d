"""A table with an item column, and a column for the subject, the basket or both.

Usually each row holds one item, and the sheet is used as it stands. If the column holds lists, the
sheet is rewritten with a row for each of their items.
"""

import re
from collections.abc import Iterable

from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.columns import LISTS, Columns, plain
from nextevent.formats.tables.layouts.layout import (
    CONTEXT_ROLES,
    BasketRows,
    ItemTable,
    Layout,
    NumberedRows,
    Preview,
    content_tag,
    present,
    unpivot,
    unrecognised,
)
from nextevent.formats.tables.sheets import Sheet, write_sheet

_LISTED = re.compile(r""" *(?:"([^"]*)"|'([^']*)'(?= *(?:[,;|]|$))|([^,;|]+))""")
# DuckDB takes memory for every column, used or not, and pads every row to the full width.
_MOST_COLUMNS = 256


class ItemPerRow(Layout):
    def recognises(self, preview: Preview) -> bool:
        return preview.columns.hold_items

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        sheet = preview.sheet
        header = preview.header
        columns = preview.columns
        if not columns.hold_items:
            raise unrecognised(preview)
        tag = content_tag(preview.body)
        if _hold_lists(header, preview.body, columns.at["item"]):
            baskets = _lists(preview.all_rows_below_header(), columns.at["item"])
            return unpivot(
                sheet,
                baskets,
                scratch,
                context=preview.context,
                description="a list of items a row",
                tag=tag,
            )
        description = _describe(header, columns)
        width = max(n for n, name in enumerate(header) if name) + 1
        if width > _MOST_COLUMNS:
            used = sorted(set(columns.at.values()))
            narrow = (_only(used, row, width) for row in sheet.rows())
            sheet = _rewritten(sheet, scratch, narrow)
            header = [header[n] for n in used]
            columns = columns._replace(at={role: used.index(n) for role, n in columns.at.items()})
            width = len(used)
        elif sheet.separator == " ":
            # DuckDB cannot split at runs of spaces, and would not count an empty line as a row.
            sheet = _rewritten(sheet, scratch, (row or [" "] for row in sheet.rows()))
        return ItemTable(
            sheet,
            first=preview.header_index + 1,
            width=width,
            columns=columns,
            description=description,
            tag=tag,
            header=header,
        )


def _only(used: list[int], row: list[str], width: int) -> list[str]:
    """The cells that are used, and then the one that shows whether the row overflows."""
    return [row[n] if n < len(row) else "" for n in (*used, width)]


def _rewritten(sheet: Sheet, scratch: Scratch, rows: Iterable[list[str]]) -> Sheet:
    copy = write_sheet(sheet.name, scratch.new_path(), rows)
    return sheet._replace(path=copy.path, separator=copy.separator)


def _describe(header: list[str], columns: Columns) -> str:
    found = [f"{role.replace('_', ' ')} {header[n]!r}" for role, n in columns.at.items()]
    found += [f"no {role} (see --{role}-col)" for role in CONTEXT_ROLES if role not in columns.at]
    return f"one row per item, with {', '.join(found)}"


def _hold_lists(header: list[str], body: list[list[str]], column: int) -> bool:
    """A comma alone says nothing, since names have them too."""
    cells = [row[column] for row in body if column < len(row) and row[column]]
    are_bracketed = bool(cells) and all(cell[0] + cell[-1] == "[]" for cell in cells)
    return are_bracketed or plain(header[column]) in LISTS.split()


def _lists(rows: NumberedRows, column: int) -> BasketRows:
    """Such as `a, b`, `a|b` or `["a", "b"]`."""
    for number, row in rows:
        text = "".join(row[column : column + 1]).strip().removeprefix("[").removesuffix("]")
        yield number, row, present(map("".join, _LISTED.findall(text)))
