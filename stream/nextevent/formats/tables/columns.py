"""Finds what each column holds.

What a column holds is its role: subject, basket, item, time and so on. Names propose (names.py),
and the first rows confirm or refute (values.py). A flag such as `--item-col` outranks both.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from nextevent.errors import InputError
from nextevent.events import Skipped
from nextevent.formats.profile import reading_profile
from nextevent.formats.qualifiers import HISTORY
from nextevent.formats.tables import values
from nextevent.formats.tables.actions import find_marks, is_on_first_rows
from nextevent.formats.tables.names import LISTS, TURN, folded, is_usual, plain, proposed
from nextevent.settings import FileSettings, InputSettings

__all__ = [
    "NOT_OCCURRED",
    "UNCODED",
    "Columns",
    "by_usual_names",
    "check_chosen",
    "chosen_columns",
    "find_columns",
    "listed",
    "plain",
]

_ROLES = "subject", "basket", "item", "time", "clock", "position", "quantity", "name", "category"
# What OMOP and SDTM tables hold, by their item's column; and the column that stands in for it.
_STANDARD = {
    "conditionconceptid": ("condition", "conditionsourcevalue"),
    "drugconceptid": ("medication", "drugsourcevalue"),
    "procedureconceptid": ("procedure", "proceduresourcevalue"),
    "aedecod": ("condition", "aeterm"),
    "aeterm": ("condition", ""),
    "mhdecod": ("history", "mhterm"),
    "mhterm": ("history", ""),
    "cmdecod": ("medication", "cmtrt"),
    "cmtrt": ("medication", ""),
}
UNCODED = "UNCODED"
"""What some trials write as the decoded term of one that no dictionary had."""
NOT_OCCURRED = Skipped("other-event", "SDTM row: did not occur")
_SETTABLE = "subject", "basket", "item", "time", "position", "quantity"
# Dates that are about a person, a product or what came afterwards.
_OTHER_DATE = re.compile(
    "birth|dob$|geburt|naissance|nacimiento|death|expir|cancel|void|refund|return|signup|regist|"
    "since|joined|release|valid|export|enddate|stop"
)
_LATER_DATE = re.compile("ship|deliver|due|updat|modif|fulfil|liefer")
_TIME_WORD = re.compile("date|time|datum|fecha|epoch|created|(dt|ts|at|on)$")
# Fewer rows can count up by chance.
_ENOUGH_ROWS = 8
# Each column's values are looked at only in a table of no more.
_MOST_COLUMNS = 1000


class Columns(NamedTuple):
    at: dict[str, int]
    """By role."""
    category: str | None = None
    """Of every item, in a standard table."""
    is_omop: bool = False
    refuted: tuple[str, ...] = ()
    """Why columns that are named like the item are not it."""
    marks_first_rows: bool = False
    """An order's status is on its first row only."""

    @property
    def qualifier(self) -> str:
        """Goes before each item, since a term in a patient's history is not an adverse event."""
        return HISTORY if self.category == "history" else ""

    @property
    def hold_items(self) -> bool:
        """Whether there is an item, and a subject or a basket to put it in."""
        return "item" in self.at and not self.at.keys().isdisjoint(("subject", "basket"))


def by_usual_names(header: Sequence[str], usual: Mapping[str, str]) -> dict[str, int]:
    """No column gets two roles."""
    free = {folded(name): at for at, name in reversed(list(enumerate(header)))}
    found = {}
    for role, names in usual.items():
        if name := next((name for name in names.split() if name in free), None):
            found[role] = free.pop(name)
    return found


def find_columns(
    header: Sequence[str],
    settings: InputSettings,
    body: Sequence[Sequence[str]] = (),
    known_items: Container[str] = (),
) -> Columns:
    """By names alone without a `body`. A role whose flag names no column here is left out.

    Of several columns that may be the item, one with `known_items` in it is preferred.
    """
    names = list(map(plain, header))
    chosen = chosen_columns(settings.files)
    index = {
        role: names.index(plain(name)) for role, name in chosen.items() if plain(name) in names
    }
    evidence = _Evidence(header, body, index, known_items)
    for role in _ROLES:
        if role not in chosen and (at := evidence.column_for(role)) is not None:
            index[role] = at
    item, time = (names[index[role]] if role in index else "" for role in ("item", "time"))
    category, stand_in = _STANDARD.get(item, (None, ""))
    if stand_in and stand_in in names:
        index["stand_in"] = names.index(stand_in)
    if category and f"{time}time" in names:
        index["exact_time"] = names.index(f"{time}time")
    # A trial asks about some terms by name, and records the answer "no" as a row too.
    if category and f"{item[:2]}occur" in names:
        index["occurred"] = names.index(f"{item[:2]}occur")
    # History often has no start, but was there by the day on which it was taken.
    if category == "history" and "mhdtc" in names:
        index["noted" if time not in ("", "mhdtc") else "time"] = names.index("mhdtc")
    if TURN in header:
        index["turn"] = header.index(TURN)
    profile = reading_profile(settings.subjects)
    unused = set() if profile.describes_items and not category else {"name", "category"}
    if category and "quantity" not in chosen:  # A drug is never returned.
        unused.add("quantity")
    # A clock column only completes a date.
    if "date" not in time and time != "day" and not values.mostly(values.is_date, evidence["time"]):
        unused.add("clock")
    index = {role: at for role, at in index.items() if role not in unused}
    columns = Columns(index, category, item.endswith("conceptid"), tuple(evidence.refuted))
    if body and columns.hold_items and profile.rows_are_sales and not category:
        index |= find_marks(header[:_MOST_COLUMNS], body, index)
        statuses = (values.column_of(body, at) for r, at in index.items() if r.startswith("status"))
        on_first = "basket" in index and any(
            is_on_first_rows(each, evidence["basket"]) for each in statuses
        )
        return columns._replace(marks_first_rows=on_first)
    return columns


class _Evidence:
    """Chooses among the columns that names propose. `index` is the roles that are settled."""

    def __init__(
        self,
        header: Sequence[str],
        body: Sequence[Sequence[str]],
        index: dict[str, int],
        known_items: Container[str],
    ) -> None:
        self._header = header
        self._body = body
        self._index = index
        self._known_items = known_items
        self.refuted: list[str] = []

    def __getitem__(self, role: str) -> list[str]:
        """The cells of the column that has the role, or none."""
        return values.column_of(self._body, self._index[role]) if role in self._index else []

    def column_for(self, role: str) -> int | None:
        candidates = proposed(role, self._header)
        names = list(map(plain, self._header)) if role == "basket" else []
        if "lineitemname" in names and "name" in names:  # Shopify calls the order its name.
            usual = sum(is_usual(role, self._header[at]) for at in candidates)
            candidates.insert(usual, names.index("name"))
        cells = self._free(candidates)
        if self._body and role == "subject":
            cells = self._subjects(cells)
        elif self._body and role == "basket":
            cells = self._baskets(cells)
        elif self._body and role == "item":
            cells = self._items(cells)
        elif self._body and role == "time":
            cells = self._times(cells)
        return next(iter(cells), None)

    def _free(self, candidates: Sequence[int]) -> dict[int, list[str]]:
        free = [at for at in candidates if at not in self._index.values()]
        return {at: values.column_of(self._body, at) for at in free[:_MOST_COLUMNS]}

    def _ids(self, role: str, columns: dict[int, list[str]]) -> dict[int, list[str]]:
        """Less those of dates, and of amounts unless the name is a usual one, as codes have."""
        return {
            at: cells
            for at, cells in columns.items()
            if is_usual(role, self._header[at])
            or not values.mostly(lambda cell: values.is_date(cell) or _is_price(cell), cells)
        }

    def _subjects(self, columns: dict[int, list[str]]) -> dict[int, list[str]]:
        columns = self._ids("subject", columns)
        return {at: cells for at, cells in columns.items() if any(cells)} or columns

    def _baskets(self, columns: dict[int, list[str]]) -> dict[int, list[str]]:
        """A basket's id repeats, unless each row is a whole basket."""
        columns = {
            at: cells
            for at, cells in self._ids("basket", columns).items()
            if is_usual("basket", self._header[at]) or not self._has_many_owners(cells)
        }
        if not columns:
            bare = [at for at, name in enumerate(self._header) if plain(name) in ("id", "number")]
            return {at: c for at, c in self._free(bare).items() if self._may_be_baskets(c)}
        filled = {at: cells for at, cells in columns.items() if any(cells)}
        # A key of the row may be called a transaction. But a session holds several orders.
        repeating = {
            at: cells
            for at, cells in filled.items()
            if 1 < len(set(cells)) < sum(map(bool, cells))
            and "session" not in plain(self._header[at])
        }
        first = next(iter(filled.values()), [])
        is_row_key = len(first) >= _ENOUGH_ROWS and all(first) and values.variety(first) == 1
        has_lists = any("," in cell or "|" in cell for cell in self._first_proposed("item"))
        return (repeating if is_row_key and not has_lists else {}) or filled or columns

    def _has_many_owners(self, cells: list[str]) -> bool:
        """Whether its values are shared by subjects even on one day, as a code or an amount is."""
        if not self["subject"]:
            return False
        times = self._first_proposed("time") or [""] * len(cells)
        keys = [cell and (cell, time[:10]) for cell, time in zip(cells, times, strict=True)]
        owners = values.grouped(self["subject"], keys)
        return 4 * sum(len(set(each)) > 1 for each in owners) > len(owners)

    def _may_be_baskets(self, cells: list[str]) -> bool:
        """Each id repeats within one subject, and some subject has several."""
        subjects = self["subject"]
        if not subjects or values.variety(cells) == 1:
            return values.variety(cells) < 1
        has_one_owner = all(len(set(each)) == 1 for each in values.grouped(subjects, cells))
        return has_one_owner and len(set(cells)) > len(set(subjects))

    def _first_proposed(self, role: str) -> list[str]:
        return next(iter(self._free(proposed(role, self._header)).values()), [])

    def _items(self, columns: dict[int, list[str]]) -> dict[int, list[str]]:
        """An item is on most rows, and recurs in other baskets."""
        columns = self._ids("item", columns)
        if columns and plain(self._header[next(iter(columns))]) in _STANDARD:
            return columns
        for at, cells in list(columns.items()):
            if fault := self._why_no_item(self._header[at], cells, has_rival=len(columns) > 1):
                self.refuted.append(f"{self._header[at]!r} {fault}")
                del columns[at]
        most = max((sum(map(bool, cells)) for cells in columns.values()), default=0)
        columns = {at: c for at, c in columns.items() if 2 * sum(map(bool, c)) >= most}
        known = {
            at: cells
            for at, cells in columns.items()
            if sum(map(bool, cells)) == most
            and values.mostly(self._known_items.__contains__, cells, 0.5)
        }
        recurring = {
            at: cells
            for at, cells in columns.items()
            if len(set(cells)) > 1
            and values.variety(cells) < 1
            and plain(self._header[at]) != "event"
        }
        first = next(iter(columns.values()), [])
        is_doubtful = len(first) >= _ENOUGH_ROWS and values.variety(first) in (1, 1 / len(first))
        # Where the rival hardly repeats either, the shop simply has many items.
        has_better = any(values.variety(cells) <= 0.8 for cells in recurring.values())
        return known or (recurring if is_doubtful and has_better else columns)

    def _why_no_item(self, name: str, cells: list[str], has_rival: bool) -> str:
        baskets = self["basket"] or self["subject"]
        are_counts = values.mostly(lambda cell: cell.isdigit() and len(cell) < 3, cells, 1)
        if are_counts and plain(name) in LISTS.split() and values.variety(self["basket"]) == 1:
            return "only counts the items"
        if not baskets or not (has_rival or len(cells) >= _ENOUGH_ROWS):
            return ""
        # With nothing beside them, ids that count up are all that the table can mean.
        has_others = len(self._header) > len(self._index) + 1
        # A line of an order is called an item, but not a product or a SKU.
        may_be_line = "item" in plain(name) or not is_usual("item", name)
        if has_others and may_be_line and values.are_line_numbers(cells, baskets):
            return "only numbers the lines of each basket"
        is_long = len(cells) >= _ENOUGH_ROWS and len(set(baskets)) > 1
        return "only numbers the rows" if has_others and is_long and values.counts_up(cells) else ""

    def _times(self, columns: dict[int, list[str]]) -> dict[int, list[str]]:
        """A column of dates is the time whatever its name, unless it is about something else."""
        usual = {at: c for at, c in columns.items() if is_usual("time", self._header[at])}
        if "item" in self._index and plain(self._header[self._index["item"]]) in _STANDARD:
            return usual
        if parsed := {at: c for at, c in usual.items() if values.mostly(values.is_time, c, 0.5)}:
            return parsed
        others = sorted(
            range(min(len(self._header), _MOST_COLUMNS)),
            key=lambda at: (bool(_LATER_DATE.search(folded(self._header[at]))), at not in columns),
        )
        for at, cells in self._free(others).items():
            if self._are_event_times(folded(self._header[at]), cells, at in columns):
                return {at: cells}
        # Rows are refused under a name that promises a time. "Day" may well hold "Monday".
        return {
            at: cells
            for at, cells in usual.items()
            if plain(self._header[at]) != "day" and not values.mostly(values.is_clock, cells)
        }

    def _are_event_times(self, name: str, cells: list[str], is_proposed: bool) -> bool:
        in_digits = bool(_TIME_WORD.search(name)) and values.mostly(values.is_time_in_digits, cells)
        is_named = is_proposed and values.mostly(values.is_time, cells)
        if _OTHER_DATE.search(name) or not (
            is_named or in_digits or values.mostly(values.is_date, cells)
        ):
            return False
        if is_proposed or _TIME_WORD.search(name) or not (self["subject"] and self["basket"]):
            return True
        # One that never changes from a subject's basket to the next is about the subject.
        baskets = values.grouped(self["basket"], self["subject"])
        dates = values.grouped(cells, self["subject"])
        returning = sum(len(set(each)) > 1 for each in baskets)
        return returning < 3 or any(len(set(each)) > 1 for each in dates)


def _is_price(cell: str) -> bool:
    """17850.0 is an id that has been through a data frame."""
    return values.is_amount(cell) and not cell.endswith(".0")


def check_chosen(columns: Columns, header: Sequence[str], name: str, files: FileSettings) -> None:
    """Raise if a flag names a column that the header lacks."""
    for role, chosen in chosen_columns(files).items():
        if role not in columns.at:
            raise InputError(
                f"{name}: no column is called {chosen!r}. "
                f"Give --{role}-col one of {listed(header)}."
            )


def listed(header: Sequence[str]) -> str:
    """The first few names, quoted for a message."""
    return ", ".join(repr(column[:40]) for column in header[:12])


def chosen_columns(files: FileSettings) -> dict[str, str]:
    """The column names that flags give, by role."""
    return {role: name for role in _SETTABLE if (name := getattr(files, f"{role}_col"))}
