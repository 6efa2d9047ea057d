"""The interface of a table layout: whether a sheet is laid out its way, and the items in it.

Every layout gives an `ItemTable`, with one row per item, so that cleaning and sorting are written
once. A layout is recognised from the sheet's first rows alone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias

from nextevent.errors import InputError
from nextevent.io.tables.columns import Columns, listed
from nextevent.io.tables.sheets import Sheet
from nextevent.io.tables.values import MISSING

CONTEXT_ROLES = "subject", "basket", "time"
"""The columns that describe a basket, rather than an item in it."""

Lines: TypeAlias = Iterable[tuple[str, ...]]
"""A basket's items, each with whatever else is its own, such as a quantity."""


class Preview(NamedTuple):
    """A sheet's first rows, and what its header seems to say."""

    sheet: Sheet
    head: list[list[str]]
    header_index: int
    header: list[str]
    body: list[list[str]]
    """The first rows below the header, less blank ones."""
    columns: Columns

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """All those below the header, each with its number as a spreadsheet would show it."""
        return islice(enumerate(self.sheet.rows(), 1), self.header_index + 1, None)

    def with_roles(self, at: dict[str, int]) -> "Preview":
        return self._replace(columns=Columns(at))

    @property
    def context(self) -> dict[str, int]:
        """The columns that describe a basket, by role."""
        return {role: at for role, at in self.columns.at.items() if role in CONTEXT_ROLES}

    @property
    def header_is_basket(self) -> bool:
        """Whether half of its cells come again in other rows, as items do and names do not."""
        names = set(self.header) - MISSING
        others = {cell for row in self.head if present(row) != present(self.header) for cell in row}
        return 2 * len(names & others) >= len(names)


class ItemTable(NamedTuple):
    """A sheet with one row per item, from row `first` on, counting from 0."""

    sheet: Sheet
    first: int
    width: int
    columns: Columns
    description: str
    """The layout, in words for the user."""
    tag: str
    """Stands for the file in made-up ids. It comes from the cells, so that twins agree."""
    header: Sequence[str] = ()
    """Empty if the sheet was rewritten. Then its first column is the row that each came from."""

    def run(self, query: str) -> list[Any]:
        return self.sheet.reading.scratch.run(query)

    def stream(self, query: str) -> Iterator[Any]:
        return self.sheet.reading.scratch.stream(query)


class Layout(Protocol):
    def recognises(self, preview: Preview) -> bool:
        """Whether the sheet is laid out this way, given that no earlier layout claimed it."""

    def read(self, preview: Preview) -> ItemTable:
        """Under `--layout` it also gets sheets that it does not recognise. Raises `InputError`."""


def unpivot(
    preview: Preview,
    description: str,
    lines_in: Callable[[int, list[str]], Lines],
    own: Sequence[str] = ("item",),
) -> ItemTable:
    """Rewrite a basket a row as an item a row, repeating the preview's other columns on each.

    `lines_in` takes a row's number and cells. `own` are the roles of the cells that it gives.
    """
    clipped = preview.sheet.clipped
    context = {role: at for role, at in preview.columns.at.items() if role not in own}
    tag = content_tag(preview)
    # A subject outlives the file, so a row's number alone would repeat a basket of another file.
    needs_id = "subject" in context and "basket" not in context

    def item_rows() -> Iterator[tuple[object, ...]]:
        for number, row in preview.rows():
            shared = [clipped(row[n]) if n < len(row) else "" for n in context.values()]
            shared += [f"{tag}-{number}"] * needs_id
            for line in lines_in(number, row):
                yield number, clipped(line[0]), *line[1:], *shared

    # The row's number stands for its basket, unless a column names one.
    written = *own, *context, *["basket"] * needs_id
    roles = {"basket": 0} | {role: n for n, role in enumerate(written, 1)}
    copy = preview.sheet.rewritten(item_rows())
    columns = preview.columns._replace(at=roles)
    return ItemTable(copy, 0, max(roles.values()) + 1, columns, description, tag)


def content_tag(preview: Preview) -> str:
    """A short hash of the first rows, whatever the order of their columns."""
    cells = sorted(cell for row in preview.body[:20] for cell in row if cell not in MISSING)
    return blake2b("\n".join(cells).encode(), digest_size=4).hexdigest()


def present(cells: Iterable[str]) -> list[str]:
    """The cells that hold a value, trimmed."""
    return [cell for cell in map(str.strip, cells) if cell not in MISSING]


def unrecognised(preview: Preview) -> InputError:
    """The error for a table that lacks a column, with the flag that would name it."""
    role, flags = "item", "--item-col"
    if "item" in preview.columns.at:
        role, flags = "subject or basket", "--subject-col or --basket-col"
    refuted = "".join(f" {each}." for each in preview.columns.refuted)
    guessed = "".join(f" Note: {n}." for n in preview.sheet.notes if "--encoding" in n)
    return InputError(
        f"{preview.sheet.name}: found no {role} column among {listed(preview.header)}, and its "
        f"lines do not look like baskets.{refuted}{guessed} Name it with {flags} (by number, if "
        "there is no header), or pass --layout baskets, one-hot or attributes."
    )
