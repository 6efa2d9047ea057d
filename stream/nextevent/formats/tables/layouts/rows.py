"""A table with an item column, and a column for the subject, the basket or both.

Usually each row holds one item, and the sheet is used as it stands. If the column holds lists, the
sheet is rewritten with a row for each of their items.
"""

from collections.abc import Iterable

from nextevent.errors import InputError
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.columns import Columns, plain
from nextevent.formats.tables.layouts.layout import (
    CONTEXT_ROLES,
    BasketRows,
    ItemTable,
    Layout,
    NumberedRows,
    Preview,
    content_tag,
    unpivot,
    unrecognised,
)
from nextevent.formats.tables.lists import Splitter, splitter_for
from nextevent.formats.tables.names import LISTS, is_usual
from nextevent.formats.tables.sheets import Sheet, write_sheet
from nextevent.formats.tables.values import column_of, variety

# DuckDB takes memory for every column, used or not, and pads every row to the full width.
_MOST_COLUMNS = 256


class ItemPerRow(Layout):
    def recognises(self, preview: Preview) -> bool:
        at = preview.columns.at
        ids = [role for role in ("subject", "basket", "item") if role in at]
        # "book, ticket" is a header, unless those words are among the items below it.
        are_usual = all(is_usual(role, preview.header[at[role]]) for role in ids)
        return preview.columns.hold_items and (are_usual or not preview.header_is_basket)

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        sheet = preview.sheet
        header = preview.header
        columns = preview.columns
        if not columns.hold_items:
            raise unrecognised(preview)
        tag = content_tag(preview.body)
        if split := _splitter(preview):
            # A list that was written without quotes runs on to the end of its row.
            at = columns.at["item"]
            cells = slice(at, None if at == len(header) - 1 else at + 1)
            baskets = _lists(preview.all_rows_below_header(), cells, split)
            marks = {r: n for r, n in columns.at.items() if r.startswith(("status", "void", "act"))}
            return unpivot(
                sheet,
                baskets,
                scratch,
                context=preview.context | marks,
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
    roles = [(role.split()[0], n) for role, n in columns.at.items()]
    found = [f"{role.replace('_', ' ')} {header[n]!r}" for role, n in roles]
    found += [f"no {role} (see --{role}-col)" for role in CONTEXT_ROLES if role not in columns.at]
    return f"one row per item, with {', '.join(found)}"


def _splitter(preview: Preview) -> Splitter | None:
    """None if each row has one item."""
    at = preview.columns.at
    cells = column_of(preview.body, at["item"])
    heading = preview.header[at["item"]]
    if any(cell.startswith("[{") and ":" in cell for cell in cells):
        raise InputError(
            f"{preview.sheet.name}: {heading!r} holds objects, not items. Export the table as "
            "JSON, or with one row per item."
        )
    has_own_rows = None
    is_plural = plain(heading) in LISTS.split()
    if "basket" in at or not is_plural:
        roles = "subject", "basket" if "basket" in at else "time"
        owners = (column_of(preview.body, at[role]) for role in roles if role in at)
        keys = list(map("\n".join, zip(*owners, strict=True)))
        has_own_rows = variety(keys) > 0.9
    return splitter_for(cells, is_plural, has_own_rows)


def _lists(rows: NumberedRows, cells: slice, split: Splitter) -> BasketRows:
    for number, row in rows:
        yield number, row, split(",".join(row[cells]).strip(" ,"))
