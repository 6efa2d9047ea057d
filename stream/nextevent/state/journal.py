"""The population's pair tables on disk: a snapshot of each row, and a journal of baskets since.

Rewriting a basket's rows costs its items' whole rows, and journalling it costs its length. When
replaying the journal would take longer than reading the rows, a fold rewrites the changed rows, a
few in each commit, and then drops the pages that they cover.

Items are stored as numbers that only this store uses, with their names in pages of their own.
"""

import time
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from nextevent.errors import CorruptStateError
from nextevent.kernels.arrays import Ints, Longs, with_room
from nextevent.population.shard import PopulationShard
from nextevent.population.statistics import STATISTICS
from nextevent.state.codec import Codec, Writes
from nextevent.state.store import Store

PREFIX = b"q"
HEAD_KEY = PREFIX
_NAMES = PREFIX + b"n"
_PAGE = PREFIX + b"j"
_ROW = PREFIX + b"r"
_NAMES_PER_PAGE = 128
_INT = np.dtype("<i4")
# Work is measured in pairs counted.
_LEAST_WORK = 2**23
_WORK_PER_PAGE = 500
_WORK_PER_PAIR_HELD = 4
_FOLD_BYTES_PER_COMMIT = 2**22
_LEAST_REST, _REST_RATIO = 5.0, 20


class Head(Struct, array_like=True):
    statistics: list[int]
    baskets: int = 0
    erasures: int = 0
    folded_erasures: int = 0
    """Those that have left no trace in the journal or the names."""
    first_page: int = 0
    next_page: int = 0
    has_unpublished: bool = False


class _Page(Struct, array_like=True):
    items: bytes
    baskets: list[tuple[int, int, int]]
    """The length, the sign and the lefts of each."""


class _Row(Struct, array_like=True):
    next_page: int
    """The first page that it does not cover."""
    support: int
    pairs: dict[int, tuple[bytes, bytes]]
    """By statistic: the right-hand items, and their counts."""


class _Fold(Struct):
    rows: list[int]
    next_page: int
    erasures: int
    seconds: float = 0.0


HEAD = Codec(Head)
_PAGES, _ROWS, _NAME_PAGES = Codec(_Page), Codec(_Row), Codec(list[str])


def _key(kind: bytes, number: int) -> bytes:
    return kind + number.to_bytes(5)


def _numbered(store: Store, kind: bytes) -> Iterator[tuple[int, bytes]]:
    return ((int.from_bytes(key[len(kind) :]), value) for key, value in store.scan(kind))


class Journal:
    """Fills the population from the store, and then turns its changes into writes."""

    def __init__(self, store: Store, population: PopulationShard) -> None:
        stored = store.get(HEAD_KEY)
        self._population = population
        self._counts = population.counts
        self._vocabulary = population.vocabulary
        self.head = (
            HEAD.decode(stored) if stored else Head([each.number for each in self._counts.stores])
        )
        self._names = [""]
        """By stored number. Number 0 is not used, and an erased name is empty."""
        self._stored_as: Ints = np.zeros(1, np.int32)
        self._last_page_of: Longs = np.zeros(1, np.int64)
        self._changed_rows: set[int] = set()
        self._work, self._rest_until = 0, 0.0
        self._fold: _Fold | None = None
        self._vocabulary.size_along(self)
        if stored:
            try:
                self._load(store)
            except (IndexError, KeyError, ValueError):
                raise CorruptStateError(
                    f"{store.path} holds damaged population counts. Restore it from a backup."
                ) from None

    def fit(self, items: int) -> None:
        self._stored_as = with_room(self._stored_as, items)
        self._last_page_of = with_room(self._last_page_of, items)

    @property
    def holds_erased(self) -> bool:
        return self._population.erasures != self.head.folded_erasures

    @property
    def has_pending_work(self) -> bool:
        return bool(self._fold) or (self.holds_erased and time.monotonic() >= self._rest_until)

    def hurry(self) -> None:
        self._rest_until = 0.0

    def take_writes(self) -> Writes:
        writes: Writes = {}
        if self._population.unjournalled:
            self._add_page(writes)
        if self._fold is None and (self.has_pending_work or self._is_long()):
            self._fold = _Fold(
                sorted(self._changed_rows), self.head.next_page, self._population.erasures
            )
            self._changed_rows, self._work = set(), 0
        if self._fold:
            self._go_on_folding(self._fold, writes)
        self.head.baskets, self.head.erasures = (
            self._counts.view.baskets,
            self._population.erasures,
        )
        self.head.has_unpublished = bool(self._population.unpublished)
        return writes | {HEAD_KEY: HEAD.encode(self.head)}

    def _is_long(self) -> bool:
        work = self._work
        return work > _LEAST_WORK and work > _WORK_PER_PAIR_HELD * self._counts.pair_count()

    def _add_page(self, writes: Writes) -> None:
        changes, self._population.unjournalled = self._population.unjournalled, []
        items = np.concatenate([basket for basket, _, _ in changes])
        if new := list(dict.fromkeys(items[self._stored_as[items] == 0].tolist())):
            first = len(self._names)
            self._stored_as[new] = range(first, first + len(new))
            self._names += map(self._vocabulary.names.__getitem__, new)
            self._write_names(range(first, len(self._names)), writes)
        baskets = [(len(basket), sign, lefts) for basket, sign, lefts in changes]
        page = _Page(self._stored_as[items].astype(_INT).tobytes(), baskets)
        writes[_key(_PAGE, self.head.next_page)] = _PAGES.encode(page)
        self._note_page(self.head.next_page, items, page)
        self.head.next_page += 1

    def _note_page(self, number: int, items: Ints, page: _Page) -> None:
        own = self._population.own(items)
        self._last_page_of[items] = number
        self._changed_rows.update(own.tolist())
        pairs = sum((lefts or length) * (length - lefts) for length, _, lefts in page.baskets)
        self._work += _WORK_PER_PAGE + pairs * len(own) // len(items)

    def _write_names(self, numbers: range | list[int], writes: Writes) -> None:
        for page in {number // _NAMES_PER_PAGE for number in numbers}:
            names = self._names[page * _NAMES_PER_PAGE : (page + 1) * _NAMES_PER_PAGE]
            writes[_key(_NAMES, page)] = _NAME_PAGES.encode(names)

    def _go_on_folding(self, fold: _Fold, writes: Writes) -> None:
        started, size = time.monotonic(), 0
        while fold.rows and size < _FOLD_BYTES_PER_COMMIT:
            value = self._snapshot(left := fold.rows.pop())
            writes[_key(_ROW, self._stored_as.item(left))] = value
            size += 1000 + len(value or b"")
        fold.seconds += time.monotonic() - started
        if not fold.rows:
            writes.update(
                (_key(_PAGE, n), None) for n in range(self.head.first_page, fold.next_page)
            )
            self.head.first_page, self._fold = fold.next_page, None
            if fold.erasures != self.head.folded_erasures:
                self._erase_unused_names(writes)
                self.head.folded_erasures = fold.erasures
                self._rest_until = time.monotonic() + max(_LEAST_REST, _REST_RATIO * fold.seconds)

    def _snapshot(self, left: int) -> bytes | None:
        support, pairs = self._counts.view.popularity.support.item(left), {}
        # An empty row must stay while the journal could still be replayed into it.
        if not support and self._last_page_of[left] < self.head.first_page:
            return None
        for statistic, store in self._counts.stores.items():
            items, counts = store.row(left)
            stored_items = self._stored_as[items].astype(_INT)
            pairs[statistic.number] = stored_items.tobytes(), counts.astype(_INT).tobytes()
        return _ROWS.encode(_Row(self.head.next_page, support, pairs))

    def _erase_unused_names(self, writes: Writes) -> None:
        named = np.flatnonzero(self._stored_as)
        unused = named[~self._counts.are_counted(named)]
        unused = unused[self._last_page_of[unused] < self.head.first_page]
        numbers = self._stored_as[unused].tolist()
        self._stored_as[unused] = 0
        for number in numbers:
            self._names[number], writes[_key(_ROW, number)] = "", None
        self._write_names(numbers, writes)

    def _load(self, store: Store) -> None:
        pages = (_NAME_PAGES.decode(value) for _, value in _numbered(store, _NAMES))
        self._names = [name for page in pages for name in page] or [""]
        item_of = self._vocabulary.numbers(self._names)
        in_use = np.flatnonzero([bool(name) for name in self._names])
        self._stored_as[item_of[in_use]] = in_use
        self._population.place_new_items()
        population, supports = self._counts.view, np.zeros(len(self._names), np.int64)
        for number, value in _numbered(store, _ROW):
            row, left = _ROWS.decode(value), item_of.item(number)
            supports[number], self._counts.first_page[left] = row.support, row.next_page
            for statistic, (items, counts) in row.pairs.items():
                rights = item_of[np.frombuffer(items, _INT)]
                tallies = np.frombuffer(counts, _INT).astype(np.int32)
                self._counts.stores[STATISTICS[statistic]].load_row(left, rights, tallies)
        population.set_supports(item_of, supports, 0)
        for number, value in _numbered(store, _PAGE):
            page, start = _PAGES.decode(value), 0
            bought = item_of[np.frombuffer(page.items, _INT)]
            for length, sign, lefts in page.baskets:
                self._counts.count(bought[start : start + length], sign, lefts, number)
                start += length
            self._note_page(number, bought, page)
        population.baskets, self._population.erasures = self.head.baskets, self.head.erasures
        if self.head.has_unpublished:
            held = np.flatnonzero(population.popularity.support)
            self._population.unpublished = dict.fromkeys(held.tolist())
