"""A table with an item column, and a column for the subject, the basket or both.

Usually each row holds one item, and the sheet is used as it stands. If the column holds lists, or
there are several columns of codes, the sheet is rewritten with a row for each item.
"""

from nextevent.errors import InputError
from nextevent.io.tables.layouts import layout
from nextevent.io.tables.layouts.layout import ItemTable, Lines, Preview, unpivot
from nextevent.io.tables.lists import Splitter, splitter_for
from nextevent.io.tables.names import LISTS, is_usual, plain
from nextevent.io.tables.values import MISSING, column_of, is_nothing, variety

# DuckDB takes memory for every column, used or not, and pads every row to the full width.
_MOST_COLUMNS = 256


def recognises(preview: Preview) -> bool:
    at = preview.columns.at
    ids = [role for role in ("subject", "basket", "item") if role in at]
    # "book, ticket" is a header, unless those words are among the items below it.
    are_usual = all(is_usual(role, preview.header[at[role]]) for role in ids)
    return preview.columns.hold_items and (are_usual or not preview.header_is_basket)


def read(preview: Preview) -> ItemTable:
    sheet = preview.sheet
    header = preview.header
    columns = preview.columns
    if not columns.hold_items:
        raise layout.unrecognised(preview)
    if columns.doubt:
        raise InputError(f"{sheet.name} can be read in two ways: by {columns.doubt}")
    splitters = {at: _splitter(preview, at) for at in columns.codes or [columns.at["item"]]}
    if columns.codes or any(splitters.values()):
        return _unpivoted(preview, splitters)
    width = max(n for n, name in enumerate(header) if name) + 1
    # DuckDB cannot split at runs of spaces, and would not count an empty line as a row.
    if width > _MOST_COLUMNS or sheet.separator == " ":
        used = sorted(set(columns.at.values()))
        # After the cells that are used comes the one that shows whether the row overflows.
        narrow = ([r[n] if n < len(r) else "" for n in (*used, width)] for r in sheet.rows())
        sheet = sheet.rewritten(narrow)
        header = [header[n] for n in used]
        columns = columns._replace(at={role: used.index(n) for role, n in columns.at.items()})
        width = len(used)
    first = preview.header_index + 1
    tag = layout.content_tag(preview)
    description = f"one row per item, with {_describe(preview)}"
    return ItemTable(sheet, first, width, columns, description, tag, header)


def _unpivoted(preview: Preview, splitters: dict[int, Splitter | None]) -> ItemTable:
    codes = preview.columns.codes
    quantity_at = preview.columns.at.get("quantity")

    def lines_in(_: int, row: list[str]) -> Lines:
        of_row = "" if quantity_at is None else "".join(row[quantity_at:][:1]).strip()
        for at, split in splitters.items():
            # A list that was written without quotes runs on to the end of its row.
            cell = ",".join(row[at : None if at == len(preview.header) - 1 else at + 1]).strip(" ,")
            lines = list(split(cell)) if split else [(cell, "")]
            # The quantity of a row of several items says of each only whether it was returned.
            if of_row.startswith("-") or (len(lines) == 1 and not lines[0][1]):
                lines = [(item, of_row) for item, _ in lines]
            for item, quantity in lines:
                if item not in MISSING and not (codes and is_nothing(item)):
                    yield item, quantity, codes.get(at, "")

    preview.columns.at.pop("name", None)  # It is not that of each of the row's items.
    description = f"several items a row, with {_describe(preview)}"
    return unpivot(preview, description, lines_in, ("item", "quantity", "category"))


def _describe(preview: Preview) -> str:
    columns = preview.columns
    roles = [(role.split()[0], n) for role, n in columns.at.items() if n not in columns.codes]
    roles += [(category, n) for n, category in columns.codes.items()]
    found = [f"{role.replace('_', ' ')} {preview.header[n]!r}" for role, n in roles]
    given = {*columns.at, *(["time"] if columns.unit else [])}
    found += [f"no {role} (see --{role}-col)" for role in layout.CONTEXT_ROLES if role not in given]
    return ", ".join(found)


def _splitter(preview: Preview, column: int) -> Splitter | None:
    """None if each row has one item."""
    at = preview.columns.at
    cells = column_of(preview.body, column)
    heading = preview.header[column]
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
