"""Recognises how a sheet is laid out, and brings it to one row per item.

Each layout is a `Layout` in a file of this folder, known here only through the registry. A sheet
that none recognises stops the run, with the flags that would settle it.
"""

from nextevent.formats.registry import LAYOUTS, layout_class
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.columns import check_chosen, find_columns
from nextevent.formats.tables.header import find_header
from nextevent.formats.tables.layouts.layout import ItemTable, Layout, Preview, unrecognised
from nextevent.formats.tables.sheets import Sheet
from nextevent.settings import InputSettings

# Room for an item's name, of which 1,000 characters are kept.
_LONGEST_CELL = 1024


def table_in(sheet: Sheet, scratch: Scratch, settings: InputSettings) -> ItemTable | None:
    """None if the sheet is blank."""
    sheet = sheet._replace(longest_cell=max(_LONGEST_CELL, 2 * settings.records.max_id_bytes))
    head = sheet.head()
    if not any(map(any, head)):
        return None
    index = find_header(
        head, lambda row: find_columns(row, settings).hold_items, may_be_ragged=True
    )
    preview = Preview(sheet, head, index, find_columns(head[index], settings))
    check_chosen(preview.columns, preview.header, sheet.name, settings.files)
    chosen = settings.files.layout
    for name in LAYOUTS:
        layout: Layout = layout_class(name)()
        if chosen == name or (chosen == "auto" and layout.recognises(preview)):
            return layout.read(preview, scratch)
    raise unrecognised(preview)
