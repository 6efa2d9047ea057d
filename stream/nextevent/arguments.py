"""From what a Python program has in hand to the JSON that the decoders check.

Values from pandas and numpy mean what they would in a file: `10.0` is the id 10, and NaN is a
blank. Where a container could be read in two ways, it is refused, with the way to say either.
Neither library is imported here.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Real
from pathlib import PurePath
from typing import Any

import msgspec

from nextevent.errors import InputError

# A larger float has lost some of its digits, so it is left for the decoder to refuse as an id.
_EXACT_FLOATS = 2**53
_PLAIN = {str, int, bool, type(None)}
_MISSING = ("NAType", "NaTType")


def as_json(record: object) -> bytes:
    """Text and bytes are taken to be JSON already."""
    if isinstance(record, str):
        return record.encode(errors="surrogatepass")
    if isinstance(record, bytes):
        return record
    try:
        return msgspec.json.encode(plain(record))
    except UnicodeError:
        raise InputError("An event holds text that is not valid Unicode. Mend it.") from None
    except RecursionError:
        raise InputError("An event is nested too deeply, or holds itself. Flatten it.") from None
    except TypeError as error:
        raise InputError(f"{error}. Use text, numbers and lists in an event.") from None


def plain(value: Any) -> Any:
    """The same value, of Python's own types. What is missing is None, or left out of a list."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return [each for each in map(plain, value) if each is not None]
    if isinstance(value, dict | Mapping):  # Asking for a dict first is several times quicker.
        return {key: plain(each) for key, each in value.items()}
    if type(value).__name__ in _MISSING:
        return None
    if isinstance(value, float):
        if value != value:
            return None
        return int(value) if value.is_integer() and abs(value) < _EXACT_FLOATS else float(value)
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if isinstance(value, date):
        return (
            value if isinstance(value, datetime) else datetime.combine(value, time())
        ).isoformat()
    if type(value).__name__ == "datetime64":  # In nanoseconds it would turn into a number.
        value = value.astype("datetime64[us]")
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def time_in(value: object) -> object:
    """Text may also be a day, or have a space before the hour, as `str` writes a time."""
    if isinstance(value, str) and not (value.isdecimal() and len(value) > len("20260301")):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return value


def items_in(items: Any) -> list[object]:
    """A mapping is from each item to its quantity."""
    if items is None:
        return []
    if isinstance(items, str | bytes):
        raise InputError(f"Items must be a list, not the text {items!r}. Write [{items!r}].")
    if hasattr(items, "columns"):
        raise InputError('Items must be a list, not a table. Pass its column: frame["item"].')
    if isinstance(items, Mapping):
        return [item for item, quantity in items.items() if _is_bought(item, plain(quantity))]
    if not isinstance(items, Iterable):
        raise InputError(f"Items must be a list, not {items!r}. Write [{items!r}].")
    if _is_labelled_numbers(items):
        raise InputError(
            "This Series of numbers may hold items, or the quantities of those in its index. "
            "Pass its tolist() for the first, or its to_dict() for the second."
        )
    return list(items)


def _is_bought(item: object, quantity: object) -> bool:
    if quantity is not None and not isinstance(quantity, Real | Decimal):
        raise InputError(
            f"{item!r} has {quantity!r} for its quantity. Give a number, or pass a list of items."
        )
    return quantity is not None and float(quantity) > 0


def quantities_in(items: Any) -> list[float] | None:
    """Of the `items_in` a mapping."""
    if not isinstance(items, Mapping):
        return None
    return [float(items[item]) for item in items_in(items) if plain(item) is not None]


def _is_labelled_numbers(items: Any) -> bool:
    """Whether it is a Series whose index may be the items: names, or counts or flags of them."""
    if not getattr(getattr(items, "index", None), "is_unique", False):
        return False
    values = plain(items)
    are_flags = len(values) > 1 and set(values) <= {0, 1} and list(items.index[:2]) != [0, 1]
    is_labelled = are_flags or items.name == "count" or any(type(i) is str for i in items.index)
    return is_labelled and all(isinstance(each, Real) for each in values)
