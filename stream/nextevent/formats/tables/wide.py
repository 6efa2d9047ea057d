"""The layouts that hold a whole basket in each row. Each gives rows with their items."""

import re
from collections.abc import Iterable, Iterator

from nextevent.errors import InputError
from nextevent.formats.tables.sheets import MISSING

_TRUE = {"1", "1.0", "true", "t", "yes", "y"}
FLAGS = _TRUE | {"0", "0.0", "false", "f", "no", "n", "?", "na", "nan", ""}
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.+)")
_LISTED = re.compile(r""" *(?:"([^"]*)"|'([^']*)'(?= *(?:[,;|]|$))|([^,;|]+))""")

Numbered = Iterable[tuple[int, list[str]]]
Baskets = Iterator[tuple[int, list[str], list[str]]]


def _present(cells: Iterable[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell not in MISSING]


def lines(rows: Numbered, columns: slice) -> Baskets:
    for number, row in rows:
        if not "".join(row).startswith(("sep=", "```")):
            yield number, row, _present(row[columns])


def bare_lines(rows: Numbered, head: list[list[str]]) -> tuple[str, Baskets]:
    """Lines without a header, and how they were taken, in words."""
    filled = [row for row in head if any(row) and not _is_comment(row)]
    if all(cell.lstrip("-").isdigit() for row in filled for cell in row):
        return "one basket a line", _spmf(rows)
    firsts = [re.fullmatch(r"(\D*)(\d{1,9})", row[0]) if row[1:] else None for row in filled]
    starts = {found and (found[1], int(found[2]) - place) for place, found in enumerate(firsts)}
    if len(filled) > 2 and len(starts) == 1 and None not in starts:
        return "one basket a line, after an id that counts up", lines(rows, slice(1, None))
    return "one basket a line", lines(rows, slice(None))


def _spmf(rows: Numbered) -> Baskets:
    names: dict[str, str] = {}
    for number, row in rows:
        if _is_comment(row):
            names.update(_SPMF_NAME.findall(" ".join(row)))
        else:  # Negative numbers end an itemset or a sequence.
            yield number, row, [names.get(c, c) for c in _present(row) if not c.startswith("-")]


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(("@", "#", "%"))


def lists(rows: Numbered, column: int) -> Baskets:
    """Such as `a, b`, `a|b` or `["a", "b"]`."""
    for number, row in rows:
        text = "".join(row[column : column + 1]).strip().removeprefix("[").removesuffix("]")
        yield number, row, _present(map("".join, _LISTED.findall(text)))


def one_hot(rows: Numbered, file: str, flags: list[int], header: list[str]) -> Baskets:
    for number, row in rows:
        cells = [(header[n], row[n].strip().lower()) for n in flags if n < len(row)]
        for name, cell in cells:
            if cell not in FLAGS and not cell.isdigit():
                raise InputError(
                    f"{file}:{number}: {name!r} is {cell[:40]!r} in a one-hot matrix. "
                    "Write 0 or 1, or pass --layout attributes."
                )
        yield number, row, [name for name, cell in cells if cell in _TRUE or cell not in FLAGS]


def attributes(rows: Numbered, header: list[str]) -> Baskets:
    for number, row in rows:
        cells = zip(header, map(str.strip, row), strict=False)
        yield number, row, [f"{name}={c}" for name, c in cells if name and c not in MISSING]
