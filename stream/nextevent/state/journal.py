"""The population on disk: a snapshot of each row, and a journal of the updates since.

Rewriting a basket's rows would cost those whole rows, and journalling it costs its length. The
journal is also held in memory, as the update log. When it outgrows its budget, a *fold* writes new
snapshots of the rows that it has changed, a few in each commit, and then retires its updates.

An erased subject's baskets must leave the journal too. So an erasure starts a small fold, of only
the rows of those baskets, after which the updates that lie wholly within those rows are retired.
"""

import time

import numpy as np
from msgspec import Struct

from nextevent.core.population.item_sums import SumTotals
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.update_log import NO_HOUR, NO_ROW_HERE, UPDATE, distinct
from nextevent.errors import CorruptStateError
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.state import item_names, sums
from nextevent.state.codec import Codec, Writes, key_number, numbered_key
from nextevent.state.item_names import ItemNames
from nextevent.state.purge import purge_notes
from nextevent.state.rows import StoredRows
from nextevent.state.store import Store

PREFIX = b"q"
HEAD_KEY = PREFIX
_PAGES = b"qj"
_INT = np.dtype("<i4")

_ENTRIES_PER_PAGE = 2**14
# What one entry takes in memory, and what a page costs at start-up, in the same unit.
_BYTES_PER_ENTRY = 18
_BYTES_PER_PAGE = 2048
_FOLD_BYTES_PER_COMMIT = 2**21
_BYTES_PER_SNAPSHOT = 1000
# Between the folds for erasures: at least so many seconds, and so many times the last one's length.
_LEAST_REST = 5.0
_REST_RATIO = 20
# Format 1 did not count mentions, so its names stay unless their own rows show them unused.
_UNKNOWN_MENTIONS = 2**40


class Head(Struct, array_like=True):
    format_1_statistics: list[int] = []
    """The numbers of those that format 1 counted, whose pages do not name them."""
    baskets: int = 0
    format_1_erasures: int = 0
    format_1_folded_erasures: int = 0
    first_page: int = 0
    next_page: int = 0
    has_unpublished: bool = False
    statistics: int | None = None
    """As a mask. None in format 1."""
    unpublished_from: int = 0
    """No page before this has changed a row that is yet to be published."""
    sum_totals: SumTotals | None = None


class _Page(Struct, array_like=True, gc=False):
    items: bytes
    updates: list[tuple[int, int, int]]
    """The length, the sign and the lefts of each."""
    extras: list[tuple[int, bool]] = []
    """The statistics of each, and whether it erases. Format 1 has none."""
    hours: list[int] = []
    """Of each, if any sum with a half-life may need them."""


class _Fold(Struct):
    rows: list[int]
    """Those still to be written, in falling order of their keys."""
    retiring: Bools
    """Of the updates that the log held when it began."""
    is_whole: bool
    seconds: float = 0.0


HEAD = Codec(Head)
_PAGE = Codec(_Page)


def format_1_mask(statistics: list[int]) -> int:
    return sum(1 << number for number in set(statistics)) | SUPPORTS if statistics else 0


class Journal:
    """Fills the population from the store, and then turns its changes into writes."""

    def __init__(self, store: Store, population: PopulationShard, budget: int) -> None:
        """`budget` is for the update log, in bytes."""
        self.budget = budget
        stored = store.get(HEAD_KEY)
        self.head = HEAD.decode(stored) if stored else Head(statistics=0)
        self._population = population
        self._counts = population.counts
        self._log = population.counts.log
        self._sums = population.counts.view.item_sums
        self._names = ItemNames(store, population.vocabulary)
        self._rows = self._counts.snapshots = StoredRows(store, self._names, self._counts)
        self._stored_head = stored or HEAD.encode(self.head)
        self._fold: _Fold | None = None
        self._rest_until = 0.0
        self._pages = 0
        self._owes_whole_fold = self.head.format_1_erasures != self.head.format_1_folded_erasures
        try:
            self._load(store)
        except (IndexError, KeyError, ValueError):
            raise CorruptStateError(
                f"{store.path} holds damaged population counts. A backup and a restore of this "
                "state will count them again."
            ) from None
        self._journalled = self._log.update_count
        self._holds_erased = bool(self._log.updates["erases"].any())

    @property
    def holds_erased(self) -> bool:
        return self._holds_erased or self._owes_whole_fold

    @property
    def has_pending_work(self) -> bool:
        return bool(self._fold) or self._is_long() or self._is_erasure_due()

    def hurry(self) -> None:
        """Start on what has been erased without the usual rest."""
        self._rest_until = 0.0

    def take_writes(self) -> Writes:
        """Store them before the next call."""
        writes: Writes = {}
        head = self.head
        self._rows.begin_commit()
        if head.statistics is None:
            self._rows.write_supports(self._names.item_of[: self._names.count], writes)
        if self._journalled < self._log.update_count:
            self._add_pages(writes)
        if self._fold is None and self.has_pending_work:
            self._fold = self._plan_fold()
        if self._fold:
            self._go_on_folding(self._fold, writes)

        unpublished = self._population.unpublished
        head.baskets = self._counts.view.baskets
        head.statistics = self._counts.mask
        if self._sums.is_in_use:
            head.sum_totals = self._sums.totals
        head.has_unpublished = bool(unpublished)
        head.unpublished_from = next(iter(unpublished.values()), 0)
        if (value := HEAD.encode(head)) != self._stored_head:
            self._stored_head = writes[HEAD_KEY] = value
        return writes

    def _size(self) -> int:
        return self._log.entry_count * _BYTES_PER_ENTRY + self._pages * _BYTES_PER_PAGE

    def _is_long(self) -> bool:
        return self._owes_whole_fold or self._size() > self.budget

    def _is_erasure_due(self) -> bool:
        # Until its rows have been published, an update is what would recall them after a crash.
        is_published = not self._population.lowered
        return self._holds_erased and is_published and time.monotonic() >= self._rest_until

    def _add_pages(self, writes: Writes) -> None:
        new = self._log.updates[self._journalled :]
        first_entry = new["start"].item(0)
        self._names.numbers_for(self._log.items[first_entry:], writes)
        if self._log.entry_count - first_entry > _ENTRIES_PER_PAGE:
            new["page"] += (new["start"] - first_entry) // _ENTRIES_PER_PAGE
            pages = np.split(new, np.flatnonzero(np.diff(new["page"])) + 1)
        else:
            pages = [new]
        for updates in pages:
            self._write_page(updates, writes)
        self._pages += len(pages)
        self._holds_erased = self._holds_erased or bool(new["erases"].any())
        self._journalled = self._log.update_count
        self.head.next_page = self._population.page = new["page"].item(-1) + 1

    def _write_page(self, updates: Records, writes: Writes) -> None:
        rows = updates.tolist()
        number, start = rows[0][:2]
        page = _Page(b"", [])
        end = start
        for _, _, length, lefts, statistics, sign, erases, hour in rows:
            page.updates.append((length, sign, lefts))
            page.extras.append((statistics, erases))
            if self._sums.is_in_use:
                page.hours.append(hour)
            end += length
        page.items = self._names.stored_as[self._log.items[start:end]].astype(_INT).tobytes()
        writes[numbered_key(_PAGES, number)] = _PAGE.encode(page)

    def _plan_fold(self) -> _Fold:
        is_whole = self._is_long()
        retiring = np.ones(self._log.update_count, np.bool_) if is_whole else self._erased_updates()
        numbers = np.sort(self._names.stored_as[self._log.lefts_of(retiring)])
        return _Fold(self._names.item_of[numbers[::-1]].tolist(), retiring, is_whole)

    def _erased_updates(self) -> Bools:
        """The erasing updates, and those that they undo: earlier ones with no other item."""
        log = self._log
        erases = log.updates["erases"]
        is_erased = np.zeros(len(self._population.vocabulary), np.bool_)
        is_erased[log.items[log.entries_of(erases)]] = True
        chosen: Bools = np.logical_and.reduceat(is_erased[log.items], log.updates["start"])
        chosen[np.flatnonzero(erases)[-1] + 1 :] = False
        return chosen

    def _go_on_folding(self, fold: _Fold, writes: Writes) -> None:
        started = time.monotonic()
        # Larger steps when updates are outrunning the fold.
        allowance = _FOLD_BYTES_PER_COMMIT * min(8, max(1, self._size() // max(1, self.budget)))
        while fold.rows and allowance > 0:
            written = self._rows.write_snapshot(fold.rows.pop(), self.head.next_page, writes)
            allowance -= _BYTES_PER_SNAPSHOT + written
            if not fold.is_whole and time.monotonic() - started > 0.03:
                break
        if not fold.rows:
            self._retire(fold, writes)
            self._fold = None
        fold.seconds += time.monotonic() - started
        if not fold.is_whole:
            self._rest_until = time.monotonic() + max(_LEAST_REST, _REST_RATIO * fold.seconds)

    def _retire(self, fold: _Fold, writes: Writes) -> None:
        """Every row that these updates change has a newer snapshot, so they can go."""
        log = self._log
        chosen = np.zeros(log.update_count, np.bool_)
        chosen[: len(fold.retiring)] = fold.retiring
        retired = log.updates[chosen]
        items = distinct(log.items[log.entries_of(chosen)])
        log.remove(chosen)
        self._journalled = log.update_count

        pages = np.ascontiguousarray(log.updates["page"])
        for number in np.unique(retired["page"]).tolist():
            first, last = np.searchsorted(pages, (number, number + 1))
            if first < last:
                self._write_page(log.updates[first:last], writes)
            else:
                writes[numbered_key(_PAGES, number)] = None
                self._pages -= 1
        if fold.is_whole and len(retired):
            self.head.first_page = retired["page"].item(-1) + 1
        self._rows.write_supports(items, writes)
        if self._sums.is_in_use:
            sums.write_sums(self._counts, self._names, items, self.head.next_page, writes)
        self._forget_unused(items, writes)

        if retired["erases"].any() or self._owes_whole_fold:
            writes |= purge_notes([_PAGES, item_names.PREFIX, sums.PREFIX])
        self._holds_erased = bool(log.updates["erases"].any())
        if fold.is_whole:
            self._owes_whole_fold = False
            self.head.format_1_folded_erasures = self.head.format_1_erasures

    def _forget_unused(self, items: Ints, writes: Writes) -> None:
        is_used = self._counts.view.popularity.support != 0
        is_used[self._log.items] = True
        is_used[list(self._population.unpublished)] = True
        unused = items[~is_used[items]]
        if self._population.shard_id:
            unused = unused[self._counts.mentions[unused] == 0]
        self._rows.delete(unused, writes)
        self._names.forget(unused, writes)

    def _load(self, store: Store) -> None:
        head = self.head
        counts = self._counts
        item_of = self._names.item_of[: self._names.count]
        format_1 = format_1_mask(head.format_1_statistics)
        counts.include(format_1 | (head.statistics or 0))
        self._population.page = head.next_page
        if self._names.count == 1:
            return
        counts.make_stale(item_of)

        updates: list[tuple[int, ...]] = []
        numbers = []
        for key, value in store.scan(_PAGES):
            page = _PAGE.decode(value)
            number = key_number(key)
            extras = page.extras or [(format_1, False)] * len(page.updates)
            hours = page.hours or [NO_HOUR] * len(page.updates)
            for shape, (mask, erases), hour in zip(page.updates, extras, hours, strict=True):
                length, sign, lefts = shape
                updates.append((number, 0, length, lefts, mask, sign, erases, hour))
            numbers.append(page.items)
            self._pages += 1
        records = np.array(updates, UPDATE)
        items = item_of[np.frombuffer(b"".join(numbers), _INT)]
        lengths = records["length"]
        if lengths.sum() != len(items) or np.any(
            (records["lefts"] < 0) | (records["lefts"] > lengths) | (lengths < 1)
        ):
            raise ValueError("a page does not add up")
        if updates:
            counts.count(records, items)

        if head.statistics is None:
            supports = self._format_1_supports()
            counts.mentions[item_of] += _UNKNOWN_MENTIONS
        else:
            supports, mentions = self._rows.read_supports()
            counts.mentions[item_of] += mentions
        counts.view.set_supports(item_of, counts.view.popularity.support[item_of] + supports, 0)
        counts.view.baskets = head.baskets
        if head.sum_totals:
            sums.load_sums(store, counts, self._names, head.sum_totals)
        if head.has_unpublished:
            self._recall_unpublished()

    def _format_1_supports(self) -> Ints:
        """By stored number, before the log.

        Each snapshot already held some of the log's updates.
        """
        log = self._log
        supports, next_pages = self._rows.read_format_1_supports()
        of_entry = log.updates[log.arrays.update_of[: log.entry_count]]
        numbers = self._names.stored_as[log.items]
        is_held = (
            (log.arrays.previous[: log.entry_count] != NO_ROW_HERE)
            & ((of_entry["lefts"] == 0) | (of_entry["lefts"] == of_entry["length"]))
            & (of_entry["page"] < next_pages[numbers])
        )
        np.subtract.at(supports, numbers[is_held], of_entry["sign"][is_held])
        return supports

    def _recall_unpublished(self) -> None:
        population = self._population
        page = self.head.unpublished_from
        updates = self._log.updates
        if page < self.head.first_page and population.shard_id:
            # The updates that changed them have been retired, so it could be any of this shard's.
            number, partitions = population.shard_id
            named = np.flatnonzero(self._names.stored_as).astype(np.int32)
            is_own = population.vocabulary.row_hashes[named] % partitions == number
            population.note_changed(named[is_own], page)
        population.note_changed(self._log.lefts_of(updates["page"] >= page), page)
        lowered = self._log.lefts_of((updates["page"] >= page) & updates["erases"])
        population.lowered = dict.fromkeys(lowered.tolist())
