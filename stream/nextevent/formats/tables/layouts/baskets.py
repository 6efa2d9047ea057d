"""One basket a line: ragged, padded under "Item 1, Item 2", or numbered as FIMI and SPMF files are.

Almost any text can be read this way, so the data must show it: no place in the lines holds dates or
prices, and the lines differ in length or their items change places. Tables are seldom written with
spaces or called .dat or .basket, so such files need to show less.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby, pairwise

from nextevent.formats.scratch import Scratch
from nextevent.formats.tables import values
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
from nextevent.formats.tables.lists import splitter_for
from nextevent.formats.tables.names import LISTS, plain
from nextevent.formats.tables.values import MISSING

_NUMBERED = re.compile(r"(item|product|produkt|produit|artikel|sku|v|x|col|column|unnamed)?\d{1,9}")
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.+)")
# Items, and perhaps after colons the basket's utility and each item's.
_SPMF_LINE = re.compile(r"[-\d ]+(:[-\d.]+:[-\d. ]+(:\d+)?)?")
_PADDING = {"None", "NA", "N/A", "-", "?"}
_COMMENT_MARKS = "@", "#", "%"
_BASKET_FILE = re.compile(r".*\.(dat|baskets?)(\.gz)?", re.IGNORECASE | re.DOTALL)
_LABEL = re.compile(r"^[^\d:]{0,20}\d{1,18}:\s+")
_WORDS = re.compile(r"[\w '.%&/()-]+")
_WANDERING = 0.2
# So few lines show nothing by repeating, so their differing lengths are enough.
_FEW_LINES = 8


class BasketPerLine(Layout):
    def recognises(self, preview: Preview) -> bool:
        if _numbered_columns(preview.head, preview.header_index):
            return True
        lines = _Lines(preview.head)
        has_header = len(preview.columns.at) > 1 and preview.sheet.separator != " "
        is_named = has_header and not preview.header_is_basket
        # A single column under a name such as "product" is a table, unless that name comes again.
        if is_named or (preview.columns.at and lines.are_single and not lines.has_first_again):
            return False
        is_declared = bool(_BASKET_FILE.fullmatch(preview.sheet.name))
        return lines.are_baskets(preview.sheet.separator == " ", is_declared)

    def read(self, preview: Preview, scratch: Scratch) -> ItemTable:
        sheet = preview.sheet
        if numbered := _numbered_columns(preview.head, preview.header_index):
            columns = slice(numbered[0], numbered[-1] + 1)
            padding = _padding([row[columns] for row in preview.body])
            baskets = _baskets(
                preview.all_rows_below_header(), lambda row: _items(row[columns], padding)
            )
            return unpivot(
                sheet,
                baskets,
                scratch,
                context=preview.context,
                description="one basket a row",
                tag=content_tag(preview.body),
            )
        lines = _Lines(preview.head)
        rows = enumerate(sheet.rows(), 1)
        return unpivot(
            sheet,
            _spmf(rows) if lines.are_numbers else _baskets(rows, lines.items_in),
            scratch,
            context={} if lines.time is None else {"time": lines.time},
            description=lines.description,
            tag=content_tag(preview.head),
        )


class _Lines:
    """The first lines of a sheet that has no header, and what they show."""

    def __init__(self, head: list[list[str]]) -> None:
        rows = [row for row in head if any(row) and not _is_aside(row)]
        rows = [row for row in rows if not _is_comment(row)] or rows
        self._rows = rows
        self.are_numbers = all(_SPMF_LINE.fullmatch(" ".join(row)) for row in rows) and not any(
            values.is_date(cell) for row in rows[:3] for cell in row[:10]
        )
        self._is_one_cell = all(len(present(row)) < 2 for row in rows)
        self._heading = rows[0] if rows and self._is_heading(rows[0], head) else None
        rows = rows[1:] if self._heading else rows
        firsts = values.column_of(rows, 0)
        self._split = splitter_for(firsts, False, True) if self._is_one_cell else None
        self._padding = _padding(rows)
        self._has_labels = values.mostly(_LABEL.match, firsts, 1) and values.counts_up(
            [re.sub(r"\D", "", cell.partition(":")[0]) for cell in firsts]
        )
        self._start = 0
        self.time: int | None = None
        self.description = "one basket a line"
        is_ragged = len({len(present(row)) for row in rows}) > 1
        if self.are_numbers and is_ragged and len(rows) >= _FEW_LINES and values.counts_up(firsts):
            self.are_numbers = False  # They are baskets after their ids.
        if not self.are_numbers and not self._is_one_cell:
            if _are_ids(firsts, rows):
                self._start = 1
                self.description += ", after its id"
            if values.mostly(values.is_date, values.column_of(rows, self._start), 1):
                self.time = self._start
                self._start += 1
                self.description += ", after its time"
        self._baskets = [self.items_in(row) for row in rows]

    @property
    def are_single(self) -> bool:
        return all(len(basket) == 1 for basket in self._baskets)

    @property
    def has_first_again(self) -> bool:
        return any(basket in self._baskets[1:] for basket in self._baskets[:1])

    def _is_heading(self, row: list[str], head: list[list[str]]) -> bool:
        """A column's name, or a title: words that come once, above the only blank line."""
        if self._is_one_cell:
            return plain(row[0]) in (*LISTS.split(), "basket", "transaction")
        gaps = [n for n, (a, b) in enumerate(pairwise(head)) if any(b) and not any(a)]
        is_once = sum(row[0] in each for each in head) == 1
        return gaps == [1] and present(row) == row[:1] and " " in row[0] and is_once

    def items_in(self, row: list[str]) -> list[str]:
        if row == self._heading:
            return []
        if self._split:
            return [item for cell in row for item in self._split(cell.strip())]
        if self._has_labels and row:
            row = [_LABEL.sub("", row[0]), *row[1:]]
        return _items(row[self._start :], self._padding)

    def are_baskets(self, is_spaced: bool, is_declared: bool) -> bool:
        """`is_declared` is whether the file's ending is one that baskets have."""
        baskets = self._baskets
        lengths = Counter(map(len, baskets))
        if self._split or all("=" in item for basket in baskets for item in basket):
            return bool(baskets)
        is_short = len(baskets) < _FEW_LINES
        distinct = len(set(map(tuple, baskets)))
        if self.are_single:
            # A line that is split by some other mark looks like one item, but is no word.
            are_words = values.mostly(_WORDS.fullmatch, values.column_of(baskets, 0), 0.5)
            is_likely = is_declared or is_short or distinct < len(baskets)
            return are_words and is_likely and not self._has_typed_place()
        if distinct == 1 < len(baskets):
            return True
        # A table's rows come again whole only once its columns' values have met in many ways.
        items = [item for basket in baskets for item in basket]
        has_repeats = 2 * distinct <= len(baskets) and (
            len(lengths) > 1 or distinct < len(set(items))
        )
        is_likely = (is_spaced or is_declared) and (is_short or has_repeats)
        if self.are_numbers:
            return self._are_numbered_baskets(is_spaced, is_declared, is_likely)
        if self._has_typed_place():
            return False
        # Names beside numbers are a table's.
        is_plain = is_spaced and len({any(map(str.isdigit, item)) for item in items}) == 1
        if self._has_header():
            return is_plain and is_short and (is_declared or values.variety(items) == 1)
        if len(lengths) == 1:  # A small number may well be in two columns of a table.
            words = [[n if _is_small(i) else i for n, i in enumerate(b)] for b in baskets]
            return (is_plain and is_likely) or values.wandering(words) > _WANDERING or distinct == 1
        if is_spaced and (is_likely or is_declared):
            return True
        wandering = values.wandering(baskets)
        has_gaps = sum(_has_gap(row[self._start :]) for row in self._rows) > len(baskets) / 5
        if has_gaps:
            # Items in columns of their own are a matrix. Values in them are a table.
            places = (set(values.column_of(self._rows, n)) for n in range(max(lengths)))
            return all(len(each - {""}) < 2 for each in places) or self._wanders_in_place()
        is_ragged = max(lengths.values()) < 0.8 * len(baskets) or has_repeats
        is_padded = len(set(map(len, self._rows))) == 1
        is_free = is_short or not (is_padded or is_spaced)
        return wandering > _WANDERING / 4 or (is_ragged and is_free)

    def _wanders_in_place(self) -> bool:
        rows = [[c or f"\0{n}" for n, c in enumerate(row)] for row in self._rows]
        return values.wandering(rows) > _WANDERING

    def _are_numbered_baskets(self, is_spaced: bool, is_declared: bool, is_likely: bool) -> bool:
        """Lines of one length may be a table of ids, such as user, item and rating."""
        baskets = [basket for _, _, basket in _spmf(enumerate(self._rows))]
        if len(set(map(len, baskets))) > 1 or len(baskets) < 3:
            return True
        places = list(zip(*baskets, strict=True))
        if 0 < sum(values.mostly(values.is_time_in_digits, c) for c in places) < len(places):
            return False
        wandering = values.wandering(baskets)
        firsts = [first for first, _ in groupby(places[0])]
        if not wandering and 2 < len(firsts) < len(baskets) and values.counts_up(firsts):
            return False  # Each basket's id, beside each of its items.
        if is_declared and is_likely:
            return True
        if any(len(set(basket)) < len(basket) for basket in baskets):
            return False
        has_repeats = len(set(map(frozenset, baskets))) < 0.7 * len(baskets)
        if wandering > _WANDERING and (has_repeats or len(baskets) < _FEW_LINES):
            return True
        runs = sum(a[0] == b[0] for a, b in pairwise(baskets)) / len(baskets)
        is_sorted = all(b == sorted(b, key=lambda item: (len(item), item)) for b in baskets)
        is_wide = is_spaced and len(places) > (2 if is_likely else 3)
        if is_sorted and (is_wide or wandering > _WANDERING):
            return True
        return runs < 0.3 and (wandering > 0.5 or (is_spaced and is_sorted))

    def _has_typed_place(self) -> bool:
        """Whether one place in the lines holds what no other does: dates, prices or ids."""
        baskets = self._baskets
        if not self.are_single and _start_with_codes(values.column_of(baskets, 0), baskets):
            return True
        items = [item for basket in baskets for item in basket]
        tests = [values.is_amount, values.is_clock, _is_address]
        # Item numbers such as 71053 change places, which the ids in a column do not.
        codes = [[i if _is_long_number(i) else n for n, i in enumerate(b)] for b in baskets]
        if values.wandering(codes) <= _WANDERING / 2:
            tests.append(_is_number_or_code)
        for place in range(min(40, max(map(len, baskets)))):
            cells = [basket[place] for basket in baskets if place < len(basket)]
            if 2 * len(cells) < len(baskets) or len(cells) < 2:
                break
            for test in tests:
                if values.mostly(test, cells, 0.75) and not values.mostly(test, items, 0.6):
                    return True
            if values.mostly(values.is_date, cells, 0.75):
                return True
        return False

    def _has_header(self) -> bool:
        """Whether the first line is as wide as the grid, and is not made of what the rest hold."""
        first, *rest = self._baskets
        widths = Counter(map(len, self._rows))
        is_grid = widths[len(self._rows[0])] > 0.8 * len(self._rows) and len(rest) > 1
        others = {item for basket in rest for item in basket}
        is_widest = len(first) >= max(map(len, self._baskets))
        return is_grid and is_widest and others.isdisjoint(first)


def _are_ids(firsts: list[str], rows: list[list[str]]) -> bool:
    """Whether each line starts with a code of its own, unlike the items that follow."""
    if values.variety(firsts) < 1 or not all(row[1:] for row in rows):
        return False
    numbers = [re.sub(r"^\D*|:$", "", cell) for cell in firsts]
    # Items such as p1, p2 and p3 may count up too, but they come again.
    words = {cell for row in rows for cell in row[1:] if not cell.isdigit()}
    prefixes = {cell.rstrip("0123456789") for cell in firsts}
    is_counting = len(firsts) > 2 and len(prefixes) == 1 and values.counts_up(numbers)
    return _start_with_codes(firsts, rows) or (is_counting and words.isdisjoint(firsts))


def _start_with_codes(firsts: list[str], rows: list[list[str]]) -> bool:
    """Whether the lines start with codes of one kind, such as C1 and C2, and hold no others."""
    found = [re.fullmatch(r"(\D*)\d{1,18}:?", cell) for cell in firsts]
    prefixes = {each and each[1] for each in found}
    if len(firsts) < 3 or len(prefixes) > 1 or None in prefixes:
        return False
    alike = re.compile(re.escape(prefixes.pop() or "") + r"\d+")
    return not any(alike.fullmatch(cell) for row in rows for cell in row[1:])


def _is_long_number(cell: str) -> bool:
    return cell.isdigit() and len(cell) > 3


def _is_small(cell: str) -> bool:
    return values.is_number(cell) and not _is_long_number(cell)


def _is_number_or_code(cell: str) -> bool:
    return values.is_number(cell) or bool(re.fullmatch(r"\d{4,18}[A-Za-z]{1,2}", cell))


def _is_address(cell: str) -> bool:
    return "@" in cell[1:]


def _has_gap(row: list[str]) -> bool:
    return any(a in MISSING and b not in MISSING for a, b in pairwise(row))


def _padding(rows: list[list[str]]) -> set[str]:
    """Words for nothing that only ever fill lines up to the same length."""
    words = _PADDING if len(set(map(len, rows))) == 1 else set()
    before_items = {a for row in rows for a, b in pairwise(row) if b not in MISSING | words}
    return words - before_items


def _items(cells: list[str], padding: set[str]) -> list[str]:
    items = present(cells)
    while items and items[-1] in padding:
        items.pop()
    return items


def _baskets(rows: NumberedRows, items_in: Callable[[list[str]], list[str]]) -> BasketRows:
    return ((number, row, items_in(row)) for number, row in rows if not _is_aside(row))


def _spmf(rows: NumberedRows) -> BasketRows:
    """Baskets of item numbers, which `@ITEM=7=tea` comments may name."""
    names: dict[str, str] = {}
    for number, row in rows:
        if _is_comment(row):
            names.update(_SPMF_NAME.findall(" ".join(row)))
        elif not _is_aside(row):
            text = " ".join(row)
            cells = text.partition(":")[0].split() if ":" in text else present(row)
            # Negative numbers end an itemset or a sequence.
            yield number, row, [names.get(c, c) for c in cells if not c.startswith("-")]


def _is_aside(row: list[str]) -> bool:
    return bool(row) and (row[0] == "#" or row[0].startswith(("sep=", "```", "# ")))


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(_COMMENT_MARKS)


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
