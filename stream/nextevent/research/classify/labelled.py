"""A file of examples to classify: a table with one a row, or baskets with one row per item.

The file is held whole. Rows without a label are left out and counted, and the label's column is
never a feature.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nextevent.errors import InputError
from nextevent.io.tables.columns import find_columns, listed
from nextevent.io.tables.names import plain
from nextevent.io.tables.numbers import plain_numbers, readings_of
from nextevent.io.tables.sheets import HEAD_ROWS
from nextevent.io.tables.small import SmallTable, is_total, open_small_table
from nextevent.io.tables.values import mostly
from nextevent.research.classify.examples import (
    BasketExamples,
    Examples,
    TableExamples,
    column_from_cells,
    strays_among_numbers,
    text_column,
)
from nextevent.settings import InputSettings


class Labelled(NamedTuple):
    examples: Examples
    labels: list[str]
    """Empty if no label was asked for."""
    ids: list[str]
    """Each example's row number or basket."""


class Wanted(NamedTuple):
    """What the command asks of the file."""

    label: str | None
    dropped: Collection[str] = ()
    as_baskets: bool | None = None
    """None to go by the columns."""
    as_text: bool = False
    """A saved model knows which of its columns are numbers."""


def read_examples(
    path: Path, wanted: Wanted, settings: InputSettings, tell: Callable[[str], None]
) -> Labelled:

    def has_label(row: list[str]) -> bool:
        return len(row) > 1 and plain(wanted.label or "") in filter(None, map(plain, row))

    with open_small_table(path, settings, has_label, tell) as table:
        rows = dict(table.rows)
    name, header, *_ = table
    totals = [number for number, row in rows.items() if is_total(row)]
    if totals and totals == [max(rows)]:
        tell(f"{name}: left out row {totals[0]}, as a total")
        del rows[totals[0]]
    label = None if wanted.label is None else _column(wanted.label, header, name, "--label")
    if blank := [n for n, row in rows.items() if label is not None and not row[label]]:
        tell(f"{name}: left out {len(blank):,} rows with no label, from row {blank[0]}")
        rows = {number: rows[number] for number in sorted(rows.keys() - blank)}
    if not rows:
        raise InputError(f"{name} has no rows below its header. Check the file.")
    features = ["" if n == label else each for n, each in enumerate(header)]
    roles = find_columns(features, settings, list(islice(rows.values(), HEAD_ROWS))).at
    owner = [roles[role] for role in ("subject", "basket") if role in roles]
    as_baskets = wanted.as_baskets
    if as_baskets is None:
        repeat = len({tuple(row[n] for n in owner) for row in rows.values()}) < len(rows)
        as_baskets = {"basket", "item"} <= roles.keys() and repeat
    if not as_baskets:
        dropped = {label, *(_column(each, header, name, "--drop") for each in wanted.dropped)}
        kept = [n for n, heading in enumerate(header) if heading and n not in dropped]
        cells = list(zip(*rows.values(), strict=True))
        columns = _features(table, {n: cells[n] for n in kept}, wanted.as_text, settings, tell)
        labels = [] if label is None else list(cells[label])
        return Labelled(TableExamples(columns, len(rows)), labels, list(map(str, rows)))
    if "item" not in roles or not owner:
        raise InputError(f"{name}: found no baskets. Name --basket-col and --item-col.")
    tell(f"{name}: baskets by {header[owner[-1]]!r}, of the items in {header[roles['item']]!r}")
    return _baskets(name, rows, owner, roles["item"], label)


def _column(wanted: str, header: list[str], name: str, flag: str) -> int:
    """The index of the column that a flag names: exactly, or else but for case and separators."""
    for names, key in ((header, wanted), (list(map(plain, header)), plain(wanted))):
        if key in names:
            return names.index(key)
    raise InputError(
        f"{name}: no column is called {wanted!r}. Give {flag} one of {listed(header[::-1])}."
    )


def _features(
    table: SmallTable,
    cells: dict[int, tuple[str, ...]],
    as_text: bool,
    settings: InputSettings,
    tell: Callable[[str], None],
) -> dict[str, np.ndarray]:
    """One for each column. Where most cells are numbers, 1.250,50 is 1250.50."""
    name, header, *_ = table
    heading, count = Counter(header[n] for n in cells).most_common(1)[0] if cells else ("", 0)
    if count != 1:
        cause = f"two columns are called {heading!r}" if count else "the label is its only column"
        raise InputError(f"{name}: {cause}. Give each feature a column and a name of its own.")
    numeric = {
        header[n]: sorted(set(each))
        for n, each in cells.items()
        if mostly(readings_of, [cell for cell in set(each) if re.search(r"\w\w\w|\d", cell)])
    }
    numbers = plain_numbers(numeric, table, settings.files.decimal)
    features = {}
    for n, written in cells.items():
        own = list(map(numbers.get(header[n], {}).get, written, written))
        if not as_text and (strays := strays_among_numbers(own)):
            tell(f"{name}: {header[n]!r} is read as text, for {listed(strays)}. Blank those cells.")
        column = text_column(cell or None for cell in own) if as_text else column_from_cells(own)
        features[header[n]] = column
    return features


def _baskets(
    name: str, rows: dict[int, list[str]], owner: list[int], item: int, label: int | None
) -> Labelled:
    """One example for each value of the `owner` columns, whose rows must agree on the label."""
    items: dict[tuple[str, ...], set[str]] = {}
    labels: dict[tuple[str, ...], str] = {}
    for number, row in rows.items():
        key = tuple(row[n] for n in owner)
        items.setdefault(key, set()).update(filter(None, [row[item]]))
        if label is not None and labels.setdefault(key, row[label]) != row[label]:
            raise InputError(
                f"{name}:{number}: basket {key[-1]!r} has two labels. Give it one or, if "
                "each row is an example, pass --layout attributes."
            )
    ids = [key[-1] for key in items]
    return Labelled(BasketExamples(items.values()), list(labels.values()), ids)


def two_labels(
    labels: list[str], positive: str | None, column: str
) -> tuple[tuple[str, str], np.ndarray]:
    """The negative and the positive, by default the last in order; and the rows of the latter."""
    names = sorted(set(labels))
    if len(names) != 2:
        count = f"{len(names):,} values" if names[1:] else "only one value"
        raise InputError(
            f"The label {column!r} has {count} ({listed(names)}). Give --label a column with two."
        )
    if positive is not None and positive not in names:
        raise InputError(f"--positive cannot be {positive!r}. Give one of {listed(names)}.")
    negative, positive = sorted(names, key=lambda each: each == positive)
    return (negative, positive), np.array(labels) == positive
