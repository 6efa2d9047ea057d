"""Recognises how a sheet is laid out, and brings it to one row per item.

Each layout is a module of this folder, with the two functions of a `Layout`. A sheet that none
recognises stops the run, with the flags that would settle it.
"""

from collections.abc import Container

from nextevent.errors import InputError
from nextevent.io.tables.columns import chosen_columns, find_columns, listed
from nextevent.io.tables.header import find_header
from nextevent.io.tables.layouts import attributes, baskets, one_hot, rows
from nextevent.io.tables.layouts.layout import ItemTable, Layout, Preview, unrecognised
from nextevent.io.tables.sheets import Sheet
from nextevent.io.tables.values import counts_up

# The first that recognises a sheet gets it. A matrix may have a column called "item", and almost
# anything can be read as baskets.
LAYOUTS: dict[str, Layout] = {
    "one-hot": one_hot,
    "rows": rows,
    "baskets": baskets,
    "attributes": attributes,
}
# A title or a second header may share a name with the header, but not so many rows.
_RECURRING = 4


def table_in(sheet: Sheet, known_items: Container[str] = ()) -> ItemTable | None:
    """None if the sheet is blank."""
    if not (preview := preview_of(sheet, known_items)):
        return None
    settings = sheet.reading.settings
    header = preview.header
    for role, name in chosen_columns(settings.files).items():
        if role not in preview.columns.at:
            raise InputError(
                f"{sheet.name}: no column is called {name!r}. "
                f"Give --{role}-col one of {listed(header)}."
            )
    if not layout_of(preview):  # Only the values are left to go by.
        columns = find_columns(header, settings, preview.body, known_items, guesses=True)
        preview = preview._replace(columns=columns)
    if not (layout := layout_of(preview)):
        raise unrecognised(preview)
    return layout.read(preview)


def preview_of(sheet: Sheet, known_items: Container[str] = ()) -> Preview | None:
    """None if the sheet is blank."""
    settings = sheet.reading.settings
    head = sheet.head()
    if not any(map(any, head)):
        return None

    def names_columns(row: list[str]) -> bool:
        """A basket may hold a "book" and a "ticket", but then other baskets do too."""
        columns = find_columns(row, settings)
        if not columns.hold_items:
            return False
        names = {row[at] for at in columns.at.values()}
        return sum(each != row and not names.isdisjoint(each) for each in head) < _RECURRING

    index = find_header(head, names_columns, may_be_ragged=True)
    header = head[index]
    chosen = chosen_columns(settings.files).values()
    # Flags give the columns of a table without a header by their numbers. But a header may have
    # those numbers as its names, such as 0, 1, 2.
    is_numbered = set(chosen) <= set(header) and counts_up(list(filter(str.isdigit, header)))
    if chosen and all(map(str.isdigit, chosen)) and not is_numbered:
        header = [str(n + 1) for n in range(len(header))]
        index -= 1
    body = [row for row in head[index + 1 :] if any(row)]
    columns = find_columns(header, settings, body, known_items)
    return Preview(sheet, head, index, header, body, columns)


def layout_of(preview: Preview) -> Layout | None:
    chosen = preview.sheet.reading.settings.files.layout
    if chosen != "auto":
        return LAYOUTS[chosen]
    return next((each for each in LAYOUTS.values() if each.recognises(preview)), None)
