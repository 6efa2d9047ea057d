"""Finds the items whose attributes pass a `Where`.

An attribute becomes a *column* when it is first tested: a code for each item, and what each code
stands for. A test is worked out once for each code, so a whole catalogue costs one lookup an item.
Names and text are compared without regard to letter case.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from nextevent.core.catalogue.guards import folded, near_match
from nextevent.core.catalogue.where import Limits, Test, Value, Where, each_of
from nextevent.core.events import Attribute, Listing
from nextevent.errors import InputError
from nextevent.kernels.arrays import Bools, Ints, with_room
from nextevent.kernels.vocabulary import Vocabulary

PRICE = "price"
_FIELDS = PRICE, "category", "group"
"""Of a listing, which can be tested like its attributes."""
_ABSENT = 0
_MOST_COLUMNS = 200
_MOST_QUOTED = 64
_NO_SUCH_ATTRIBUTE = (
    "Add it to the catalogue first. A column that was read as the category or the price is tested "
    "as `category` or `price`."
)
_SEPARATORS = re.compile(r"[,;|]")
_KINDS = {bool: "true or false", float: "a number", str: "text"}

_Term = tuple[type, Value]
"""A value as it is compared. With its type, since Python takes True for 1."""


def _term(value: Value) -> _Term:
    if isinstance(value, str):
        return str, folded(value)
    return (bool, value) if isinstance(value, bool) else (float, float(value))


def _terms_in(attribute: Attribute) -> set[_Term]:
    """Text also counts as each of its parts, or "nuts, milk" would pass for having no nuts."""
    values = each_of(attribute)
    parts = (part for each in values if isinstance(each, str) for part in _SEPARATORS.split(each))
    return set(map(_term, (*values, *parts)))


def _value_in(listing: Listing | None, name: str) -> Attribute | None:
    """`name` is folded. An empty text says nothing, as a blank cell in a file does."""
    if listing is None:
        return None
    attributes = listing.attributes or {}
    value: Attribute | None
    if name in _FIELDS:
        value = getattr(listing, name)
    elif name in attributes:
        value = attributes[name]
    else:
        value = next((each for given, each in attributes.items() if folded(given) == name), None)
    return None if value == "" else value


class _Column:
    """A code is never given up, so some may stand for a value that no item has any more."""

    def __init__(self) -> None:
        self.codes: Ints = np.zeros(1, np.int32)
        """By item."""
        self.kinds: set[type] = set()
        self.codes_with: dict[_Term, list[int]] = defaultdict(list)
        self._code_of: dict[tuple[type, Attribute | None], int] = {(type(None), None): _ABSENT}
        self._numbers = array("d")
        self._codes_of_numbers = array("i")
        """Side by side: each number in any value, and that value's code."""

    def codes_for(self, values: Iterable[Attribute | None]) -> list[int]:
        known = self._code_of
        return [known.get((type(each), each)) or self._new_code(each) for each in values]

    def _new_code(self, value: Attribute | None) -> int:
        if value is None:
            return _ABSENT
        code = self._code_of[type(value), value] = len(self._code_of)
        for kind, part in _terms_in(value):
            self.codes_with[kind, part].append(code)
            self.kinds.add(kind)
            if kind is float:
                self._numbers.append(float(part))
                self._codes_of_numbers.append(code)
        return code

    def passing(self, test: Test) -> Bools:
        """By code."""
        if not isinstance(test, Limits):
            return self._having_any(each_of(test))
        passes = ~self._having_any(each_of(test.not_))
        passes[_ABSENT] = False
        if test.min is not None or test.max is not None:
            passes &= self._having_one_between(test.min, test.max)
        return passes

    def _having_one_between(self, least: float | None, most: float | None) -> Bools:
        numbers = np.array(self._numbers)
        is_within = numbers >= (-np.inf if least is None else least)
        is_within &= numbers <= (np.inf if most is None else most)
        has = np.zeros(len(self._code_of), np.bool_)
        has[np.array(self._codes_of_numbers)[is_within]] = True
        return has

    def _having_any(self, values: Iterable[Value]) -> Bools:
        has = np.zeros(len(self._code_of), np.bool_)
        has[[code for each in values for code in self.codes_with.get(_term(each), ())]] = True
        return has


class Attributes:
    def __init__(self, vocabulary: Vocabulary, listings: Mapping[str, Listing]) -> None:
        """`listings` are the catalogue's own. It calls `note` before it changes one."""
        self._vocabulary = vocabulary
        self._listings = listings
        self._names: Counter[str] = Counter()
        """As they are written: how many listings have each."""
        self._columns: dict[str, _Column] = {}
        self._changed: set[str] = set()
        """The items that the columns have yet to follow."""

    def note(self, item: str, listing: Listing | None) -> None:
        for each, step in ((self._listings.get(item), -1), (listing, 1)):
            for name, value in each.attributes.items() if each and each.attributes else ():
                self._names[name] += step * (value is not None)
        if self._columns:
            self._changed.add(item)

    def check(self, where: Where, has_store_prices: bool) -> None:
        """Raises InputError for a test that must be a slip, since it would fail in silence."""
        known = [name for name, listings in self._names.items() if listings]
        has = set(map(folded, known))
        for name, test in where.items():
            is_known = folded(name) in has or folded(name) in _FIELDS
            kinds = self._column(name).kinds if is_known else set()
            if has_store_prices and folded(name) == PRICE:
                kinds = {float}
            if not kinds and folded(name) not in has:
                near = near_match(name, {*known, *_FIELDS} - {folded(name)})
                cure = f"Did you mean {near}?" if near else _NO_SUCH_ATTRIBUTE
                raise InputError(f"`where` tests {name!r}, which no listing has. {cure}")
            if wrong := _kinds_in(test) - kinds if kinds else set():
                held = " or ".join(sorted(_KINDS[kind] for kind in kinds))
                raise InputError(
                    f"`where` tests {name!r} for {_KINDS[wrong.pop()]}, but the catalogue has "
                    f"{held} there. Correct the test, or the catalogue."
                )

    def unmatched(self, where: Where) -> Iterator[str]:
        """Each text that no listing has, after its attribute. As a `not`, it keeps nothing out."""
        for name, test in where.items():
            for value in each_of(test.not_ if isinstance(test, Limits) else test):
                if isinstance(value, str) and _term(value) not in self._column(name).codes_with:
                    yield f"{name}: {value[:_MOST_QUOTED]}"

    def passing(
        self,
        where: Where,
        size: int,
        among: Ints | None = None,
        prices: Mapping[str, float] | None = None,
    ) -> Bools:
        """For so many item numbers, or for each of `among`. `prices` are one store's own."""
        passes = np.ones(size if among is None else len(among), np.bool_)
        for name, test in where.items():
            column = self._column(name)
            codes = column.codes = with_room(column.codes, size)
            if prices and folded(name) == PRICE:
                codes = codes.copy()
                codes[self._vocabulary.numbers(prices)] = column.codes_for(prices.values())
            passes &= column.passing(test).take(codes[:size] if among is None else codes[among])
        return passes

    def _column(self, given: str) -> _Column:
        if self._changed:
            for name, column in self._columns.items():
                self._fill(column, name, list(self._changed))
            self._changed.clear()
        name = folded(given)
        if name not in self._columns:
            if len(self._columns) >= _MOST_COLUMNS:
                del self._columns[next(iter(self._columns))]
            self._columns[name] = _Column()
            self._fill(self._columns[name], name, list(self._listings))
        return self._columns[name]

    def _fill(self, column: _Column, name: str, items: list[str]) -> None:
        numbers = self._vocabulary.numbers(items)
        column.codes = with_room(column.codes, len(self._vocabulary.scratch))
        values = (_value_in(self._listings.get(item), name) for item in items)
        column.codes[numbers] = column.codes_for(values)


def _kinds_in(test: Test) -> set[type]:
    if not isinstance(test, Limits):
        return {_term(each)[0] for each in each_of(test)}
    bounds = [each for each in (test.min, test.max) if each is not None]
    return {_term(each)[0] for each in (*bounds, *each_of(test.not_))}
