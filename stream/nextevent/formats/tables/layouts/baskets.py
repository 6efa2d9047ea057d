"""One basket a line: ragged, padded under "Item 1, Item 2", or numbered as FIMI and SPMF files are.

Almost any text can be read this way, so a sheet that looks like a table is not claimed: its ids and
dates would be learned as items.
"""

import re
from collections import defaultdict

from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.columns import plain
from nextevent.formats.tables.layouts.layout import (
    BasketRows,
    ItemTable,
    Layout,
    NumberedRows,
    Preview,
    content_tag,
    present,
    unpivot,
)
from nextevent.formats.tables.sheets import MISSING

_NUMBERED = re.compile(r"(item|product|v|col|column|unnamed)?\d{1,9}")
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.+)")


class BasketPerLine(Layout):
    def recognises(self, preview: Preview) -> bool:
        if preview.sheet.separator == " " or _numbered_columns(preview.head, preview.header_index):
            return True
        return len(preview.columns.at) < 2 and not _looks_like_a_table(preview.header, preview.body)

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        sheet = preview.sheet
        if numbered := _numbered_columns(preview.head, preview.header_index):
            baskets = _lines(preview.all_rows_below_header(), slice(numbered[0], numbered[-1] + 1))
            return unpivot(
                sheet,
                baskets,
                scratch,
                context=preview.context,
                description="one basket a row",
                tag=content_tag(preview.body),
            )
        description, baskets = _bare_lines(enumerate(sheet.rows(), 1), preview.head)
        return unpivot(
            sheet,
            baskets,
            scratch,
            context={},
            description=description,
            tag=content_tag(preview.head),
        )


def _lines(rows: NumberedRows, columns: slice) -> BasketRows:
    for number, row in rows:
        if not "".join(row).startswith(("sep=", "```")):
            yield number, row, present(row[columns])


def _bare_lines(rows: NumberedRows, head: list[list[str]]) -> tuple[str, BasketRows]:
    """Lines without a header, and how they were taken, in words."""
    filled = [row for row in head if any(row) and not _is_comment(row)]
    if all(cell.lstrip("-").isdigit() for row in filled for cell in row):
        return "one basket a line", _spmf(rows)
    firsts = [re.fullmatch(r"(\D*)(\d{1,9})", row[0]) if row[1:] else None for row in filled]
    starts = {found and (found[1], int(found[2]) - place) for place, found in enumerate(firsts)}
    if len(filled) > 2 and len(starts) == 1 and None not in starts:
        return "one basket a line, after an id that counts up", _lines(rows, slice(1, None))
    return "one basket a line", _lines(rows, slice(None))


def _spmf(rows: NumberedRows) -> BasketRows:
    """Baskets of item numbers, which `@ITEM=7=tea` comments may name."""
    names: dict[str, str] = {}
    for number, row in rows:
        if _is_comment(row):
            names.update(_SPMF_NAME.findall(" ".join(row)))
        else:  # Negative numbers end an itemset or a sequence.
            yield number, row, [names.get(c, c) for c in present(row) if not c.startswith("-")]


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(("@", "#", "%"))


def _looks_like_a_table(header: list[str], body: list[list[str]]) -> bool:
    """Its rows are of one width, and its first row is not made of what the others hold."""
    rows = [[cell for cell in row if cell not in MISSING] for row in (header, *body)]
    width = len(rows[0])
    is_ragged = len({len(row) for row in (header, *body)}) > 1
    least_share = 0.8 if is_ragged else 0.5
    if width < 2 or sum(len(row) == width for row in rows) < least_share * len(rows):
        return False
    if max(map(len, rows)) > (width + 1 if is_ragged else width):
        return False
    places: dict[str, set[int]] = defaultdict(set)
    for row in rows[1:]:
        for place, cell in enumerate(row):
            places[cell].add(place)
    if all("=" in cell for cell in rows[0]):
        return False
    is_header = places.keys().isdisjoint(rows[0])
    # A table's values keep to their columns, whereas an item can be anywhere in a basket.
    wander = any(places[cell] - {n} for n, cell in enumerate(rows[0])) or any(
        len(p) > 1 for c, p in places.items() if not c.isdigit()
    )
    is_even = all(len(row) == width for row in rows)
    return (is_header and (is_even or len(rows) > 5)) or (is_even and not wander)


def _numbered_columns(head: list[list[str]], at: int) -> list[int]:
    """Those under a header such as "Item 1, Item 2", which padded baskets often have."""
    names = list(map(plain, head[at]))
    found = [n for n, name in enumerate(names) if _NUMBERED.fullmatch(name)]
    numbers = [int(re.sub(r"\D", "", names[n])) for n in found]
    is_counting = len(found) > max(1, len(names) - 5) and numbers[0] < 2
    if not (is_counting and numbers == list(range(numbers[0], numbers[0] + len(found)))):
        return []
    cells = {cell for row in head[at + 1 :] for cell in row[found[0] :]} - MISSING
    # Numbers above numbers are a basket, as is a first row whose items come again.
    is_basket = all(map(str.isdigit, cells)) and names[found[0]].isdigit()
    return [] if is_basket or not cells.isdisjoint(head[at][found[0] :]) else found
