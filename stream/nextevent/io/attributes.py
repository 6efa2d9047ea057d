"""The further columns of a catalogue file, as the attributes of its listings.

A column's values decide its kind, so that one attribute is never a number in one row and text in
the next. A cell that says nothing gives no attribute, and an item without one fails every test of
it. So whatever cannot be read safely is left out.
"""

import ast
import re
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress

import msgspec

from nextevent.core.events import LONGEST_ATTRIBUTE_NAME, MOST_ATTRIBUTES, Attribute
from nextevent.errors import InputError
from nextevent.io.tables.numbers import plain_numbers
from nextevent.io.tables.small import SmallTable
from nextevent.settings import InputSettings

_YES = dict.fromkeys(["true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "si", "sí"], True)
_YES_OR_NO = _YES | dict.fromkeys(["false", "f", "no", "n", "falsch", "nein", "faux", "non"], False)
# "None" is not among these: as a product's allergens, it says that there are none.
_UNKNOWN = re.compile(r"|n/?a|nan|null|unknown|tb[cd]|<na>|\\n|#.+[!?]|#n/a|[-?.]+", re.IGNORECASE)
# With a leading zero or very many digits, it is a code.
_NUMBER = re.compile(r"-?(?!0\d)\d(?:[\d.,]|[\s'\u2019](?=\d{3})){0,14}")


def read_attributes(
    table: SmallTable,
    rows: Mapping[int, list[str]],
    taken: Container[int],
    settings: InputSettings,
    tell: Callable[[str], None],
) -> dict[int, dict[str, Attribute | None]]:
    """By the number of each row that has any. `taken` are the columns that have a role."""
    further = [at for at, name in enumerate(table.header) if at not in taken and name.strip()]
    if len(further) > MOST_ATTRIBUTES:
        tell(f"{table.name}: only the first {MOST_ATTRIBUTES} further columns are attributes.")
    by_row: dict[int, dict[str, Attribute | None]] = {}
    for at in further[:MOST_ATTRIBUTES]:
        name = table.header[at].strip()[:LONGEST_ATTRIBUTE_NAME]
        cells = {
            cell for cell in {row[at] for row in rows.values()} if not _UNKNOWN.fullmatch(cell)
        }
        meanings = _meanings(name, cells, table, settings)
        for number, row in rows.items():
            if row[at] in meanings:
                by_row.setdefault(number, {})[name] = meanings[row[at]]
    return by_row


def _meanings(
    name: str, cells: set[str], table: SmallTable, settings: InputSettings
) -> Mapping[str, Attribute]:
    if all(cell.casefold() in _YES_OR_NO for cell in cells):
        return {cell: _YES_OR_NO[cell.casefold()] for cell in cells}
    if all(map(_NUMBER.fullmatch, cells)):
        # A column that nobody filters on must not stop the catalogue. In doubt, it is text.
        with suppress(InputError, ValueError, KeyError):
            plain = plain_numbers({name: cells}, table, settings.files.decimal)[name]
            return {cell: float(plain[cell]) for cell in cells}
    is_of_lists = any("|" in cell or cell.startswith("[") for cell in cells)
    return _within_limits((cell, _as_list(cell) if is_of_lists else cell) for cell in cells)


def _as_list(cell: str) -> object:
    """
    >>> _as_list("nuts | milk"), _as_list("['nuts', 'milk']"), _as_list("[nuts, milk]")
    (['nuts', 'milk'], ['nuts', 'milk'], ['nuts', 'milk'])
    """
    parts = cell.split("|")
    if cell.startswith("[") and cell.endswith("]"):
        # Python reads "['a' 'b']", as NumPy writes an array, as the one text "ab".
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(re.sub(r"'\s+'", "', '", cell[:10_000]))
        parts = cell[1:-1].split(",")
    return [part.strip() for part in parts if part.strip()]


def _within_limits(meanings: Iterable[tuple[str, object]]) -> dict[str, Attribute]:
    """A long description is no attribute. Cut short, it might hide what a filter looks for."""
    kept = {}
    for cell, meaning in meanings:
        with suppress(msgspec.ValidationError, UnicodeEncodeError):
            attribute = msgspec.convert(meaning, Attribute)
            msgspec.json.encode(attribute)  # An escape in a list may be half of a surrogate pair.
            kept[cell] = attribute
    return kept
