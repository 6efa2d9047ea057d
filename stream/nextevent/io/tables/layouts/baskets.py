"""One basket a line: ragged, padded under "Item 1, Item 2", or numbered as FIMI and SPMF files are.

Almost any text can be read this way, so the data must show it: no place in the lines holds dates,
prices or keys, and the lines differ in length or their items change places. Tables are seldom
written with spaces or called .dat or .basket, so a short or sorted file of that kind needs only the
first.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from nextevent.io.tables import values
from nextevent.io.tables.layouts.layout import ItemTable, Preview, present, unpivot
from nextevent.io.tables.lists import splitter_for
from nextevent.io.tables.names import LISTS, plain
from nextevent.io.tables.values import MISSING

_NUMBERED = re.compile(r"(item|product|produkt|produit|artikel|sku|v|x|col|column|unnamed)?\d{1,9}")
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.+)")
# Items, and perhaps after colons the basket's utility and each item's.
_SPMF_LINE = re.compile(r"[-\d ]+(:[-\d.]+:[-\d. ]+(:\d+)?)?")
_PADDING = {"None", "NA", "N/A", "-", "?"}
_COMMENT_MARKS = "@", "#", "%"
_BASKET_FILE = re.compile(r".*\.(dat|baskets?)(\.gz)?", re.IGNORECASE | re.DOTALL)
_LABEL = re.compile(r"^[^\d:]{0,20}\d{1,18}:\s+")
_WORDS = re.compile(r"[\w '.%&/()-]+")
_NUMBER_OR_CODE = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?|\d{4,18}[A-Za-z]{1,2}")
_WANDERING = 0.2
# So few lines show nothing by repeating, so their differing lengths are enough.
_FEW_LINES = 8


def recognises(preview: Preview) -> bool:
    if _numbered_columns(preview.head, preview.header_index):
        return True
    lines = _Lines(preview.head)
    is_spaced = preview.sheet.separator == " "
    roles = preview.columns.at
    # A single column under a name such as "product" is a table, unless that name comes again.
    is_named = (len(roles) > 1 and not is_spaced) or (roles and lines.are_single)
    if is_named and not preview.header_is_basket and not lines.has_first_again:
        return False
    return lines.are_baskets(is_spaced, bool(_BASKET_FILE.fullmatch(preview.sheet.name)))


def read(preview: Preview) -> ItemTable:
    if numbered := _numbered_columns(preview.head, preview.header_index):
        at = slice(numbered[0], numbered[-1] + 1)
        padding = _padding([row[at] for row in preview.body])
        padded = preview.with_roles(preview.context)
        return unpivot(padded, "one basket a row", lambda _, row: zip(_items(row[at], padding)))
    lines = _Lines(preview.head)
    whole = preview._replace(header_index=-1, body=preview.head).with_roles(lines.roles)
    return unpivot(whole, lines.description, lambda _, row: zip(lines.items_in(row)))


class _Lines:
    """The first lines of a sheet that has no header, and what they show."""

    def __init__(self, head: list[list[str]]) -> None:
        rows = [row for row in head if any(row) and not _is_aside(row)]
        rows = [row for row in rows if not row[0].startswith(_COMMENT_MARKS)] or rows
        self._rows = rows
        has_dates = any(values.is_date(cell) for row in rows[:3] for cell in row[:10])
        self.are_numbers = not has_dates and all(map(_SPMF_LINE.fullmatch, map(" ".join, rows)))
        self._is_one_cell = all(len(present(row)) < 2 for row in rows)
        self._heading = rows[0] if rows and self._is_heading(rows[0], head) else None
        rows = rows[1:] if self._heading else rows
        firsts = values.column_of(rows, 0)
        self._split = splitter_for(firsts, False, True) if self._is_one_cell else None
        self._padding = _padding(rows)
        # Lines may be labelled, as in "Basket 1: tea, milk".
        labels = [re.sub(r"\D", "", cell.partition(":")[0]) for cell in firsts]
        self._has_labels = values.mostly(_LABEL.match, firsts, 1) and values.counts_up(labels)
        self._start = 0
        self._names: dict[str, str] = {}
        self.roles: dict[str, int] = {}
        self.description = "one basket a line"
        is_ragged = len({len(present(row)) for row in rows}) > 1
        if self.are_numbers and is_ragged and len(rows) >= _FEW_LINES and values.counts_up(firsts):
            self.are_numbers = False  # They are baskets after their ids.
        # The items may come after an id, a time or both.
        if not self.are_numbers and not self._is_one_cell:
            if _are_ids(firsts, rows):
                self._start = 1
                self.description += ", after its id"
            if values.mostly(values.is_date, values.column_of(rows, self._start), 1):
                self.roles["time"] = self._start
                self._start += 1
                self.description += ", after its time"
        self._baskets = [self.items_in(row) for row in rows]
        self.are_single = all(len(basket) == 1 for basket in self._baskets)
        self.has_first_again = any(each in self._baskets[1:] for each in self._baskets[:1])

    def _is_heading(self, row: list[str], head: list[list[str]]) -> bool:
        """A column's name, or a title: words that come once, above the only blank line."""
        if self._is_one_cell:
            return plain(row[0]) in (*LISTS.split(), "basket", "transaction")
        gaps = [n for n, (a, b) in enumerate(pairwise(head)) if any(b) and not any(a)]
        is_once = sum(row[0] in each for each in head) == 1
        return gaps == [1] and present(row) == row[:1] and " " in row[0] and is_once

    def items_in(self, row: list[str]) -> list[str]:
        if row == self._heading or _is_aside(row):
            return []
        if self.are_numbers:
            if (text := " ".join(row)).startswith(_COMMENT_MARKS):
                self._names.update(_SPMF_NAME.findall(text))  # @ITEM=7=tea names a number.
                return []
            cells = text.partition(":")[0].split() if ":" in text else present(row)
            # Negative numbers end an itemset or a sequence.
            return [self._names.get(cell, cell) for cell in cells if not cell.startswith("-")]
        if self._split:
            return [item for cell in row for item, _ in self._split(cell.strip())]
        if self._has_labels and row:
            row = [_LABEL.sub("", row[0]), *row[1:]]
        return _items(row[self._start :], self._padding)

    def are_baskets(self, is_spaced: bool, is_declared: bool) -> bool:
        """`is_declared` is whether the file's ending is one that baskets have."""
        is_vouched = is_spaced or is_declared
        baskets = self._baskets
        items = [item for basket in baskets for item in basket]
        if self._split or all("=" in item for item in items):
            return bool(baskets)
        distinct = len(set(map(tuple, baskets)))
        is_short = len(baskets) < _FEW_LINES
        if self._has_typed_place(items):
            return False
        if self.are_single:
            # A line that is split by some other mark looks like one item, but is no word.
            are_words = values.mostly(_WORDS.fullmatch, items, 0.5)
            return are_words and (is_vouched or is_short or distinct < len(baskets))
        if distinct == 1 and len(baskets) > 1:
            return True
        if not self.are_numbers and self._has_header():
            return is_vouched and is_short and values.variety(items) == 1
        if sum(_has_gap(row[self._start :]) for row in self._rows) > len(baskets) / 5:
            # Items in columns of their own are a matrix. Values in them are a table.
            places = (set(values.column_of(self._rows, n)) for n in range(len(self._rows[0])))
            in_place = [[c or n for n, c in enumerate(row)] for row in self._rows]
            is_matrix = all(len(each - {""}) < 2 for each in places)
            return is_matrix or values.wandering(in_place) > _WANDERING
        # A table's rows come again whole only once its columns' values have met in many ways.
        has_repeats = 2 * distinct <= len(baskets)
        lengths = Counter(map(len, baskets))
        if len(lengths) == 1:
            is_small = is_short or (has_repeats and distinct < len(set(items)))
            is_plain = len({any(map(str.isdigit, item)) for item in items}) == 1  # Not name and id.
            return self._is_grid_of_baskets(is_vouched and is_plain, is_small, is_declared)
        # Lengths differ. But so do those of a table whose last columns are partly blank.
        is_ragged = has_repeats or max(lengths.values()) < 0.8 * len(baskets)
        is_padded = len(set(map(len, self._rows))) == 1
        is_free = is_short or has_repeats or is_declared or not (is_padded or is_spaced)
        is_moving = values.wandering(baskets) > _WANDERING / 4
        return self.are_numbers or is_moving or (is_free and (is_ragged or is_vouched))

    def _is_grid_of_baskets(self, is_vouched: bool, is_small: bool, is_declared: bool) -> bool:
        """Lines of one length are more often a table, such as of user, item and rating."""
        baskets = self._baskets
        firsts, seconds = (values.column_of(baskets, n) for n in (0, 1))
        # A small number may well be in two columns of a table.
        words = [[n if values.is_count(i) else i for n, i in enumerate(b)] for b in baskets]
        wandering = values.wandering(baskets if self.are_numbers else words)
        is_moving = wandering > _WANDERING
        # Keys keep to their place, and each has its rows together, with different items.
        are_keys = not is_moving and 1 < values.runs(firsts) == len(set(firsts))
        if are_keys and len(baskets[0]) < 4 and values.varying(seconds, firsts) > 0.5:
            return False
        if not self.are_numbers:
            return is_moving or len(baskets) == 1 or (is_vouched and is_small)
        # Users' and items' numbers overlap, so there moving shows less.
        is_shuffled = values.runs(firsts) > 0.7 * len(firsts)
        if len(baskets) < 3 or any(len(set(basket)) < len(basket) for basket in baskets):
            return len(baskets) < 3
        if all(map(values.is_ascending, baskets)):
            return is_vouched or is_moving
        return (is_small and (is_moving or is_declared)) or (is_shuffled and wandering > 0.5)

    def _has_typed_place(self, items: list[str]) -> bool:
        """Whether one place in the lines holds what no other does: dates, prices or ids."""
        baskets = self._baskets
        tests: list[Callable[[str], object]] = [values.is_time_in_digits]
        if not self.are_numbers:
            if not self.are_single and _start_with_codes(values.column_of(baskets, 0), baskets):
                return True
            tests += [values.is_amount, values.is_clock, lambda cell: "@" in cell[1:]]
            # Item numbers such as 71053 change places, which the ids in a column do not.
            codes = [[i if i.isdigit() and i[3:] else n for n, i in enumerate(b)] for b in baskets]
            if values.wandering(codes) <= _WANDERING / 2:
                tests.append(_NUMBER_OR_CODE.fullmatch)
        tests = [test for test in tests if not values.mostly(test, items, 0.75)]
        places = (values.column_of(baskets, n) for n in range(min(40, max(map(len, baskets)))))
        return any(
            values.mostly(test, cells, 0.75)
            for cells in places
            if sum(map(bool, cells)) >= max(2, len(baskets) / 2)
            for test in (*tests, values.is_date)
        )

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
    # Items such as p1, p2 and p3 may count up too, but they come again.
    words = {cell for row in rows for cell in row[1:] if not cell.isdigit()}
    is_counting = values.counts_up([re.sub(r"^\D*|:$", "", cell) for cell in firsts])
    is_own = _start_with_codes(firsts, [] if is_counting and words.isdisjoint(firsts) else rows)
    return is_own and values.variety(firsts) == 1 and all(row[1:] for row in rows)


def _start_with_codes(firsts: list[str], rows: list[list[str]]) -> bool:
    """Whether the lines start with codes of one kind, such as C1 and C2, and hold no others."""
    if len(firsts) < 3:
        return False
    is_alike = re.compile(re.escape(re.split(r"\d", firsts[0])[0]) + r"\d{1,18}:?").fullmatch
    return all(map(is_alike, firsts)) and not any(is_alike(c) for row in rows for c in row[1:])


def _has_gap(row: list[str]) -> bool:
    return any(a in MISSING and b not in MISSING for a, b in pairwise(row))


def _padding(rows: list[list[str]]) -> set[str]:
    """Words for nothing that only ever fill lines up to the same length."""
    words = _PADDING if len(set(map(len, rows))) == 1 else set()
    before_items = {a for row in rows for a, b in pairwise(row) if b not in MISSING | words}
    return words - before_items


def _items(cells: list[str], padding: set[str]) -> list[str]:
    items = [] if _is_aside(cells) else present(cells)
    while items and items[-1] in padding:
        items.pop()
    return items


def _is_aside(row: list[str]) -> bool:
    return bool(row) and (row[0] == "#" or row[0].startswith(("sep=", "```", "# ")))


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
