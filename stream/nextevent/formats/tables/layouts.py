"""Tells how a sheet is laid out, and brings it to one row per item."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

from nextevent.errors import InputError
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables import wide
from nextevent.formats.tables.columns import (
    LISTS,
    Columns,
    check_chosen,
    find_columns,
    listed,
    plain,
)
from nextevent.formats.tables.sheets import MISSING, Sheet, written
from nextevent.settings import Settings

_TITLE_ROWS = 30
_NUMBERED = re.compile(r"(item|product|v|col|column|unnamed)?\d+")
_CONTEXT = "subject", "basket", "time"

Rows = list[list[str]]


class Table(NamedTuple):
    """A sheet with one row per item, from row `first` on, counting from 0."""

    sheet: Sheet
    first: int
    width: int
    columns: Columns
    layout: str
    """In words."""
    tag: str
    """Stands for the file in made-up ids. It comes from the cells, so that twins agree."""
    header: Sequence[str] = ()
    """Empty if the sheet was rewritten. Then its first column is the row that each came from."""


def table_in(sheet: Sheet, scratch: Scratch, settings: Settings) -> Table | None:
    """None if the sheet is blank."""
    head = sheet.head()
    if not any(map(any, head)):
        return None
    at = header_row(head, settings)
    header, body = head[at], [row for row in head[at + 1 :] if any(row)]
    columns = find_columns(header, settings)
    check_chosen(columns, header, sheet.name, settings)
    layout = (
        _recognise(sheet, head, at, columns)
        if settings.files.layout == "auto"
        else settings.files.layout
    )
    if layout == "rows" and not columns.hold_items:
        raise _unrecognised(sheet, header, columns)
    if layout == "rows" and not _hold_lists(header, body, columns.at["item"]):
        if sheet.separator == " ":
            sheet = written(sheet.name, scratch.new_path(), (r or [" "] for r in sheet.rows()))
        width = max(n for n, name in enumerate(header) if name) + 1
        return Table(sheet, at + 1, width, columns, _in_words(header, columns), _tag(body), header)

    context = {role: n for role, n in columns.at.items() if role in _CONTEXT}
    numbered = enumerate(sheet.rows(), 1)
    below = islice(numbered, at + 1, None)
    if layout == "rows":
        words, baskets = "a list of items a row", wide.lists(below, columns.at["item"])
    elif layout == "one-hot":
        flags = _flag_columns(header, body, columns)
        words, baskets = "a one-hot matrix", wide.one_hot(below, sheet.name, flags, header)
    elif layout == "attributes":
        context, words, baskets = {}, "a table of attributes", wide.attributes(below, header)
    elif kept := _numbered_columns(head, at):
        words, baskets = "one basket a row", wide.lines(below, slice(kept[0], kept[-1] + 1))
    else:
        context, body, (words, baskets) = {}, head, wide.bare_lines(numbered, head)
    rows = (
        (number, item, *(row[n] if n < len(row) else "" for n in context.values()))
        for number, row, items in baskets
        for item in items
    )
    index = {"basket": 0, "item": 1} | {role: n for n, role in enumerate(context, 2)}
    rewritten = written(sheet.name, scratch.new_path(), rows)
    rewritten = rewritten._replace(notes=sheet.notes, overlong=sheet.overlong)
    return Table(rewritten, 0, 2 + len(context), Columns(index), words, _tag(body))


def _tag(rows: Rows) -> str:
    cells = sorted(cell for row in rows[:20] for cell in row if cell not in MISSING)
    return blake2b("\n".join(cells).encode(), digest_size=4).hexdigest()


def _in_words(header: list[str], columns: Columns) -> str:
    found = [f"{role.replace('_', ' ')} {header[n]!r}" for role, n in columns.at.items()]
    found += [f"no {role} (see --{role}-col)" for role in _CONTEXT if role not in columns.at]
    return f"one row per item, with {', '.join(found)}"


def _hold_lists(header: list[str], body: Rows, column: int) -> bool:
    """A comma alone says nothing, since names have them too."""
    cells = [row[column] for row in body if column < len(row) and row[column]]
    are_bracketed = bool(cells) and all(cell[0] + cell[-1] == "[]" for cell in cells)
    return are_bracketed or plain(header[column]) in LISTS.split()


def header_row(head: Rows, settings: Settings) -> int:
    """The first row that names the columns, or else the first that is as wide as most."""
    for at, row in enumerate(head[:_TITLE_ROWS]):
        if find_columns(row, settings).hold_items:
            return at
    widths = [sum(map(bool, row)) for row in head]
    usual, rows = Counter(filter(None, widths)).most_common(1)[0]
    is_even = rows > 0.6 * sum(map(bool, widths))
    # An index column has no name.
    least = max(usual - 1, min(usual, 2)) if is_even else 1
    return next(at for at, width in enumerate(widths) if width >= least)


def _recognise(sheet: Sheet, head: Rows, at: int, columns: Columns) -> str:
    header, body = head[at], [row for row in head[at + 1 :] if any(row)]
    flags = _flag_columns(header, body, columns)
    others = {n for n, name in enumerate(header) if name} - {0, *flags, *columns.at.values()}
    has_names = any(header[n].lower() not in wide.FLAGS for n in flags)
    item = columns.at.get("item")
    if len(flags) > 1 and has_names and not others and (item is None or _are_flags(body, item)):
        return "one-hot"
    if columns.hold_items:
        return "rows"
    if sheet.separator == " " or _numbered_columns(head, at):
        return "baskets"
    if len(columns.at) > 1 or _looks_like_a_table(header, body):
        raise _unrecognised(sheet, header, columns)
    return "baskets"


def _looks_like_a_table(header: list[str], body: Rows) -> bool:
    """Its rows are of one width, and its first row is not made of what the others hold."""
    rows = [[cell for cell in row if cell not in MISSING] for row in (header, *body)]
    width = len(rows[0])
    is_ragged = len({len(row) for row in (header, *body)}) > 1
    if width < 2 or sum(len(row) == width for row in rows) < (0.8 if is_ragged else 0.5) * len(
        rows
    ):
        return False
    if max(map(len, rows)) > width + is_ragged:
        return False
    places: dict[str, set[int]] = defaultdict(set)
    for row in rows[1:]:
        for place, cell in enumerate(row):
            places[cell].add(place)
    if all("=" in cell for cell in rows[0]):
        return False
    is_header = places.keys().isdisjoint(rows[0])
    wander = any(places[cell] - {n} for n, cell in enumerate(rows[0])) or any(
        len(p) > 1 for c, p in places.items() if not c.isdigit()
    )
    is_even = all(len(row) == width for row in rows)
    return (is_header and (is_even or len(rows) > 5)) or (is_even and not wander)


def _unrecognised(sheet: Sheet, header: Sequence[str], columns: Columns) -> InputError:
    role, flags = ("subject or basket", "--subject-col or --basket-col")
    if "item" not in columns.at:
        role, flags = "item", "--item-col"
    return InputError(
        f"{sheet.name}: found no {role} column among {listed(header)}. Name it with {flags}, "
        "or pass --layout baskets or attributes."
    )


def _are_flags(body: Rows, column: int) -> bool:
    return bool(body) and all(
        row[column].lower() in wide.FLAGS for row in body if column < len(row)
    )


def _flag_columns(header: list[str], body: Rows, columns: Columns) -> list[int]:
    context = [n for role, n in columns.at.items() if role in _CONTEXT]
    return [
        n
        for n, name in enumerate(header)
        if plain(name) not in ("", "id", "index", "unnamed0")
        and n not in context
        and _are_flags(body, n)
    ]


def _numbered_columns(head: Rows, at: int) -> list[int]:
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
