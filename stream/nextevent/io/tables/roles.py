"""Chooses the subject, the basket and the item together, by how their columns behave.

Names propose a few columns for each role (names.py). Every way to combine them is a reading, with
a cost: a little for a less likely name, and more for values that do not behave as the role does.
An item recurs across baskets, and a basket has several rows, one subject and one day. The cheapest
reading wins. If another costs about as much and groups the rows differently, neither is trusted.
"""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import compress, product

from nextevent.io.tables import values
from nextevent.io.tables.actions import are_actions, is_flag
from nextevent.io.tables.names import LISTS, code_slot, folded, is_usual, ranked
from nextevent.io.tables.values import Cells, mostly, variety, varying

ID_ROLES = "subject", "basket", "item"
# Costs are counted in places down the list of names. A column that costs more than none is left
# out, and a basket is the easiest role to do without.
_ABSENT = {"subject": 30.0, "basket": 5.0, "item": 30.0}
_LACKING = 4.5
_CLOSE = 0.25
_MOST_RIVALS = 6
# Fewer rows can count up, or be all alike, by chance.
_ENOUGH_ROWS = 8
_ID_NAME = re.compile(r"(?i).*(id|no|nr|num|number|ref|reference|#)\W*")
# A session holds several orders, and namesakes share a name, so neither outdoes an id.
_COARSE_NAME = re.compile("session|(?<!user)name$")
_MEASURE_NAME = re.compile("price|preis|prix|amount|total|cost|qty|quantity|rating|score|status")
_NO_ITEMS = values.is_measure, values.is_clock, values.is_count, values.is_time_in_digits, is_flag

Costs = dict[int | None, float]
"""For each column that may have a role. None is no column."""


class Chooser:
    """`settled` are the roles that flags gave."""

    def __init__(
        self, header: Sequence[str], columns: Sequence[Cells], settled: dict[str, int]
    ) -> None:
        self._header = header
        self._names = list(map(folded, header))
        self._free = [at for at in range(len(header)) if at not in settled.values()]
        self._named = {role: self._named_for(role, columns) for role in ID_ROLES}
        for first in list(self._named["item"])[:1]:  # Beside a SKU, a product may be just "Name".
            bare = (at for at in self._free if self._names[at] in ("name", "title"))
            fuller = (at for at in bare if values.fills_in(columns[at], columns[first]))
            self._named["item"] |= dict.fromkeys(fuller, (3,))
        self._named |= {role: {at: ()} for role, at in settled.items()}
        # A row without any item, such as an order's own or a total, shows nothing about lines.
        items = zip(*(columns[at] for at in self._named["item"]), strict=True)
        is_line = [any(row) and not any(map(values.is_total, row)) for row in items]
        lines = [list(compress(each, is_line)) for each in columns] if any(is_line) else columns
        self._cells: dict[int | None, Cells] = {
            None: [""] * len(lines[0]),
            **dict(enumerate(lines)),
        }
        dates = next((each for each in lines if mostly(values.is_date, each)), self._cells[None])
        self._days = [re.sub(r"[T ]\d\d?:.*", "", date[:64]) for date in dates]
        self.refuted: list[str] = []
        """Why columns that are named like the item are not it."""
        self.codes: dict[int, str] = {}
        """The category of each column of clinical codes, if the table has several."""
        self.doubt = ""
        """Empty, unless two readings are close."""

    def choose(self, known: Container[str], guesses: bool) -> dict[str, int]:
        """A column of `known` items is likelier. If it `guesses`, a column needs no apt name."""
        named = self._named
        for at in [at for at in named["item"] if at in self._free]:
            if fault := self._why_no_item(at):
                self.refuted.append(f"{self._header[at]!r} {fault}")
                del named["item"][at]
        costs = {role: self._costs(role, known) for role in ID_ROLES}
        if not named["basket"]:
            costs["basket"] |= self._unnamed_baskets(guesses and not named["subject"])
        if guesses and not named["item"]:
            costs["item"] |= self._unnamed_items()
        readings = {
            reading: sum(map(dict.__getitem__, costs.values(), reading)) + self._misfit(*reading)
            for reading in product(*costs.values())
            if all(at is None or reading.count(at) == 1 for at in reading)
        }
        best = min(readings, key=readings.__getitem__)
        self._find_codes(sorted(named["item"], key=costs["item"].__getitem__))
        close = (each for each, cost in readings.items() if cost < readings[best] + _CLOSE)
        self._find_doubt(best[:2] if self.codes else best, close)
        return {role: at for role, at in zip(ID_ROLES, best, strict=True) if at is not None}

    def _named_for(self, role: str, columns: Sequence[Cells]) -> dict[int, tuple[int, ...]]:
        """Less those of dates or amounts, unless the name is one that codes such as 401.9 have."""
        named = [
            (at, rank)
            for at, rank in ranked(role, self._header).items()
            if at in self._free
            if is_usual(role, name := self._header[at])
            or code_slot(name)
            or not mostly(values.is_measure, columns[at])
        ]
        return dict(named if role == "item" else named[:_MOST_RIVALS])

    def _likeliest(self, *roles: str) -> Cells:
        """By name, for the first of the roles that has any column. Otherwise blanks."""
        return self._cells[next((at for role in roles for at in self._named[role]), None)]

    def _why_no_item(self, at: int) -> str:
        cells = self._cells[at]
        has_rival = len(self._named["item"]) > 1
        is_long = len(cells) >= _ENOUGH_ROWS
        are_counts = self._names[at] in LISTS.split() and mostly(values.is_count, cells, 1)
        if are_counts and variety(self._likeliest("basket")) == 1:
            return "only counts the items"
        if has_rival and self._names[at] == "event" and are_actions("event", cells):
            return "holds actions"
        # With nothing beside them, ids that count up are all that the table can mean.
        if len(self._header) <= sum(bool(self._named[role]) for role in ID_ROLES):
            return ""
        baskets = [self._cells[n] for n in self._named["basket"] or self._named["subject"]]
        may_be_line = self._may_be_line(at) and (is_long or has_rival)
        if may_be_line and any(values.are_line_numbers(cells, each) for each in baskets):
            return "only numbers the lines of each basket"
        is_long &= any(len(set(each)) > 1 for each in baskets)
        return "only numbers the rows" if is_long and values.counts_up(cells) else ""

    def _may_be_line(self, at: int) -> bool:
        """A line of an order is called an item or a transaction, but not a product or a SKU."""
        return "item" in self._names[at] or not is_usual("item", self._header[at])

    def _costs(self, role: str, known: Container[str]) -> Costs:
        """What each column costs in the role, whichever columns have the others."""
        named = self._named[role]
        ranks = sorted(set(named.values()))
        fine = [at for at in named if role == "item" or not _COARSE_NAME.search(self._names[at])]
        rivals = [self._cells[at] for at in fine[:_MOST_RIVALS]]
        recurring = max((1 - variety(each) for each in rivals if len(set(each)) > 1), default=0)
        # In a table of orders, or of lists, no basket's id need come twice.
        items = self._likeliest("item")
        are_lines = any(items) and not mostly(re.compile("[,|]").search, items, 0.3)
        costs: Costs = {None: _ABSENT[role]} if named.keys() <= set(self._free) else {}
        for at, rank in named.items():
            cells = self._cells[at]
            # One address for all who gave none is no better than a blank.
            fuller = (values.fills_in(each, cells, 1 + (role == "subject")) for each in rivals)
            costs[at] = ranks.index(rank) + _LACKING * (not any(cells) or any(fuller))
            # What never recurs is the key of the row, if a rival shows that there is recurrence.
            if variety(cells) == 1 and (role == "item" or (role == "basket" and are_lines)):
                costs[at] += min(4, recurring * (200 if self._may_be_line(at) else 7)) * all(cells)
            if role == "item":
                is_constant = len(cells) >= _ENOUGH_ROWS and len(set(cells)) == 1
                is_known = mostly(known.__contains__, cells, 0.5)
                costs[at] += 5 * (is_constant - is_known) + 10 * (cells.count("") / len(cells)) ** 2
        return costs

    def _misfit(self, subject: int | None, basket: int | None, item: int | None) -> float:
        """What the three cost together. A basket's number may be reused on another day."""
        if basket is None:
            return 0
        baskets = self._cells[basket]
        subjects = self._cells[subject]
        if len(set(subjects)) < 2:  # It would hide a basket that subjects share.
            subjects = self._likeliest("subject")
        days = [cell and (cell, day) for cell, day in zip(baskets, self._days, strict=True)]
        # Visits may well be numbered for each patient, but a code or an amount is no basket.
        shared = varying(subjects, days) * (2 if is_usual("basket", self._header[basket]) else 20)
        alike = 1 - varying(self._cells[item], baskets, least=2)
        return shared + 2 * varying(self._days, baskets) + 2 * alike

    def _unnamed_baskets(self, under_any_id: bool) -> Costs:
        """Each id repeats within one subject. Some subject has several, or they come in runs."""
        subjects = self._likeliest("subject")
        costs: Costs = {}
        for at in self._free:
            cells = self._cells[at]
            is_named = self._names[at] in ("id", "number")
            if under_any_id and _ID_NAME.fullmatch(self._header[at]):
                is_named |= 2 < values.runs(cells) == len(set(cells)) >= len(set(self._days))
            is_finer = len(set(cells)) > len(set(subjects) - {""})
            if is_named and is_finer and variety(cells) < 1 and not varying(subjects, cells):
                costs[at] = -variety(cells)
        return costs

    def _unnamed_items(self) -> Costs:
        """Columns that vary within baskets and recur across them. The finest is likeliest."""
        owners = self._likeliest("basket", "subject")
        return {
            at: -_CLOSE * variety(cells)
            for at in self._free
            if variety(cells := self._cells[at]) < 1 and len(set(cells)) > 2
            if varying(cells, owners, least=2) > 0.6 and cells.count("") < len(cells) / 5
            if not any(mostly(test, cells) for test in _NO_ITEMS)
            if not (_MEASURE_NAME.search(self._names[at]) or are_actions(self._names[at], cells))
        }

    def _find_codes(self, best_first: list[int]) -> None:
        """The best column of diagnoses, of procedures and of drugs, and of each second or third."""
        best: dict[tuple[str, str], int] = {}
        for at in best_first:
            is_row_key = self._names[at].endswith("id") and variety(self._cells[at]) == 1
            if (slot := code_slot(self._header[at])) and not is_row_key:
                best.setdefault(slot, at)
        self.codes = {at: category for (category, _), at in best.items() if len(best) > 1}

    def _find_doubt(
        self, best: Sequence[int | None], close: Iterable[Sequence[int | None]]
    ) -> None:
        """Columns that only name the same things, or finer ones, give no cause for doubt."""
        for reading in close:
            for role, *both in zip(ID_ROLES, best, reading, strict=False):
                if not values.are_nested(*(self._cells[at] for at in both)):
                    counts = ((self._header[at or 0], len(set(self._cells[at]))) for at in both)
                    shown = " or ".join(f"{name!r} ({count} {role}s)" for name, count in counts)
                    self.doubt = f"{shown} in the first rows. Choose with --{role}-col."
