"""Finds what each column of an input table holds.

What a column holds is its role: subject, basket, item, time and so on. Names propose (names.py),
and the first rows decide (roles.py). A flag such as `--item-col` outranks both.
"""

import re
from collections.abc import Container, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from nextevent.core.domain import domain_of
from nextevent.io.tables import values
from nextevent.io.tables.actions import is_flag
from nextevent.io.tables.names import folded, is_usual, plain, proposed
from nextevent.io.tables.roles import ID_ROLES, Chooser
from nextevent.io.tables.values import Cells, mostly, varying
from nextevent.settings import FileSettings, InputSettings

_ROLES = *ID_ROLES, "time", "clock", "position", "quantity", "turn"
_SETTABLE = "subject", "basket", "item", "time", "position", "quantity"
# Dates that are about a person, a product or what came afterwards.
_OTHER_DATE = re.compile(
    "birth|dob$|geburt|naissance|nacimiento|death|expir|cancel|void|refund|return|signup|regist|"
    "since|joined|release|valid|export|enddate|endtime|stop"
)
_LATER_DATE = re.compile("ship|deliver|due|updat|modif|fulfil|liefer|disch|store|sched")
_TIME_WORD = re.compile("date|time|datum|fecha|epoch|unix|when|created|(dt|ts|at|on)$")
# Time since some start, which is not the row before. eICU's offsets are in minutes.
_ELAPSED = re.compile(
    r"(?!.*(prior|prev|last|utc|tz|zone|stop|end|disch))"
    r"(.*(offset|elapsed).*|(sec|min|hour|day|week)[a-z]*(since|from|after).*|(study|rel[a-z]*)?day)"
)
_SECONDS = {"milli|ms$": 0.001, "sec": 1, "hour|hrs": 3600, "day": 86_400, "week": 604_800, "": 60}
_FLAG_NAME = re.compile(
    r"(is|was|line|item|(drug)?order)?(void|cancel|storn|annul|anulad|deleted|notgiven|negat)"
    r"(ed|led|lation|o|iert|e|a)?(flag|ind|yn|at|on|date|time)?|is(return|refund)"
)
# Under the name "day", a larger number is a date.
_OFFSET = re.compile(r"-?\d{1,4}([.,]\d+)?|-\d+")
# Each column's values are looked at only in a table of no more.
_MOST_COLUMNS = 1000


class Columns(NamedTuple):
    at: dict[str, int]
    """By role."""
    standard: str = ""
    """What the domain's `Sources` know the table as, if a standard says what it holds."""
    is_summary: bool = False
    """It only sums up other tables of its export, so it is passed over beside them."""
    refuted: tuple[str, ...] = ()
    """Why columns that are named like the item are not it."""
    codes: Mapping[int, str] = {}
    """The category of each column of codes, if the items are in several."""
    unit: int = 0
    """The milliseconds in each unit of the role `elapsed`."""
    doubt: str = ""
    """Empty, unless two readings are close."""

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
    guesses: bool = False,
) -> Columns:
    """By names alone without a `body`. A role whose flag names no column here is left out.

    Of several columns that may be the item, one with `known_items` in it is preferred. If it
    `guesses`, the item or the basket may be a column whose name says nothing.
    """
    names = list(map(plain, header))
    sources = domain_of(settings.subjects).sources()
    chosen = chosen_columns(settings.files)
    flagged = {role: names.index(plain(n)) for role, n in chosen.items() if plain(n) in names}
    roles = dict.fromkeys((*_ROLES, *sources.fields))
    index = _by_names(header, flagged, [role for role in roles if role not in chosen])
    # Under a standard, a name proposes only these. Its quantity of 0, for one, is no return.
    proposals = {r: at for r, at in index.items() if r in (*ID_ROLES, "time") or r in chosen}
    if standard := sources.standard_columns(names, proposals):
        return standard
    if not (body and 0 < len(header) <= _MOST_COLUMNS):
        return Columns(index)
    # With rows to go by: first the ids, then the time, then the lesser roles by their names.
    cells: list[Cells] = [values.column_of(body, at) for at in range(len(header))]
    chooser = Chooser(header, cells, flagged)
    ids = chooser.choose(known_items, guesses and sources.guesses)
    index = flagged | {role: at for role, at in ids.items() if role not in chosen}
    if "time" not in chosen and (time := _time_among(header, cells, index)) is not None:
        index["time"] = time
    skipped = {*chosen, *ID_ROLES, "time"}
    # A clock column only completes a date.
    time = index.get("time")
    if time is None or not ("date" in names[time] or mostly(values.is_date, cells[time])):
        skipped.add("clock")
    index = _by_names(header, index, [role for role in roles if role not in skipped])
    unit = _find_elapsed(header, cells, index, adds_to_dates=sources.merges_files)
    # A column such as "type" may be named like a category, and still say what became of the row.
    taken = {at for role, at in index.items() if role != "category"}
    for at, name in enumerate(map(folded, header)) if "item" in index else ():
        if at in taken:
            continue
        if _FLAG_NAME.fullmatch(name) and (not any(cells[at]) or mostly(is_flag, cells[at])):
            index[f"void {at + 1}"] = at
        elif role := sources.mark_of(name, at, cells, index):
            index.setdefault(role, at)
    refuted = tuple(chooser.refuted)
    return Columns(index, refuted=refuted, codes=chooser.codes, unit=unit, doubt=chooser.doubt)


def _by_names(header: Sequence[str], given: dict[str, int], roles: list[str]) -> dict[str, int]:
    """Give each role in turn to the free column with the likeliest name."""
    index = dict(given)
    for role in roles:
        free = (at for at in proposed(role, header) if at not in index.values())
        if (at := next(free, None)) is not None:
            index[role] = at
    return index


def _time_among(header: Sequence[str], cells: list[Cells], taken: dict[str, int]) -> int | None:
    """A column of dates is the time whatever its name, unless it is about something else."""
    names = list(map(folded, header))
    named = proposed("time", header)
    free = [at for at in dict.fromkeys([*named, *range(len(header))]) if at not in taken.values()]
    blank = [""] * len(cells[0])
    subjects, baskets = (cells[taken[r]] if r in taken else blank for r in ("subject", "basket"))
    returning = sum(len(set(each)) > 1 for each in values.grouped(baskets, subjects))

    def holds_times(at: int) -> bool:
        is_offset = _ELAPSED.fullmatch(names[at]) and mostly(_OFFSET.fullmatch, cells[at], 0.5)
        if is_offset or _OTHER_DATE.search(names[at]):
            return False
        if at in named:
            return mostly(values.is_time, cells[at], 0.5)
        if _TIME_WORD.search(names[at]):
            return mostly(values.is_date, cells[at]) or mostly(values.is_time_in_digits, cells[at])
        # One that never changes from a subject's basket to the next is about the subject.
        changes = returning < 3 or varying(cells[at], subjects) > 0
        return changes and mostly(values.is_date, cells[at])

    filled = {at: sum(map(bool, cells[at])) for at in free if holds_times(at)}
    most = 0.9 * max(filled.values(), default=0)
    times = sorted(filled, key=lambda at: (bool(_LATER_DATE.search(names[at])), filled[at] < most))
    # Rows are refused under a name that promises a time. "Day" may well hold "Monday".
    promised = (at for at in free if is_usual("time", header[at]) and names[at] != "day")
    return next(chain(times, (n for n in promised if not mostly(values.is_clock, cells[n]))), None)


def _find_elapsed(
    header: Sequence[str], cells: list[Cells], index: dict[str, int], adds_to_dates: bool
) -> int:
    """Offsets count from a start that is not given, or from a visit's date. Returns their unit."""
    owners = cells[index.get("basket", index.get("subject", 0))]
    if "time" in index and (not adds_to_dates or varying(cells[index["time"]], owners)):
        return 0
    names = {at: folded(name) for at, name in enumerate(header) if at not in index.values()}
    for at in sorted(names, key=lambda at: "start" not in names[at]):
        is_offset = _ELAPSED.fullmatch(names[at]) and mostly(values.is_number, cells[at])
        if is_offset and ("time" not in index or varying(cells[at], owners)):
            index["elapsed"] = at
            return round(1000 * next(n for u, n in _SECONDS.items() if re.search(u, names[at])))
    return 0


def listed(header: Sequence[str]) -> str:
    """The first few names, quoted for a message."""
    return ", ".join(repr(column[:40]) for column in header[:12])


def chosen_columns(files: FileSettings) -> dict[str, str]:
    """The column names that flags give, by role."""
    return {role: name for role in _SETTABLE if (name := getattr(files, f"{role}_col"))}
