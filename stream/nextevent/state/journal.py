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
from nextevent.core.population.update_log import UPDATE, distinct
from nextevent.errors import CorruptStateError
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.state import item_names, item_pages
from nextevent.state.codec import Codec, Writes, key_number, numbered_key
from nextevent.state.item_names import ItemNames
from nextevent.state.migrations import upgraded_population
from nextevent.state.purge import purge_notes
from nextevent.state.rows import StoredRows
from nextevent.state.store import Store

PREFIX = b"q"
_PAGES = b"qj"
_INT = np.dtype("<i4")

_ENTRIES_PER_PAGE = 2**14
# What one entry takes in memory, and what a page costs at start-up, in the same unit.
_BYTES_PER_ENTRY = 18
_BYTES_PER_PAGE = 2048
_FOLD_BYTES_PER_COMMIT = 2**21
_BYTES_PER_SNAPSHOT = 1000
_WHOLE_FOLD_SECONDS = 0.1
_ERASURE_FOLD_SECONDS = 0.03
# Between the folds for erasures: at least so many seconds, and so many times the last one's length.
_LEAST_REST = 5.0
_REST_RATIO = 20


class _Head(Struct, array_like=True):
    statistics: int = 0
    """A mask of all that any update has named."""
    baskets: int = 0
    first_page: int = 0
    """No page before this is left."""
    next_page: int = 0
    unpublished_from: int | None = None
    """The first page that has changed a row that is yet to be published."""
    sum_totals: SumTotals | None = None


class _Page(Struct, array_like=True, gc=False):
    items: bytes
    """The stored numbers of the updates' items, end to end."""
    updates: list[tuple[int, int, int, int, bool, int, int]]
    """The fields of `UPDATE`, without `page` and `start`."""


class _Fold(Struct):
    """One that is under way. It is not stored: after a crash it starts again."""

    rows: list[int]
    """Those still to be written, in falling order of their keys."""
    retiring: Bools
    """Of the updates that the log held when it began."""
    is_whole: bool
    seconds: float = 0.0


_HEAD = Codec(_Head)
_PAGE = Codec(_Page)


class Journal:
    """Fills the population from the store, and then turns its changes into writes."""

    def __init__(self, store: Store, population: PopulationShard, budget: int) -> None:
        """`budget` is for the update log, in bytes."""
        self.budget = budget
        self._population = population
        self._counts = population.counts
        self._log = population.counts.log
        self._sums = population.counts.view.item_sums
        self._names = ItemNames(store, population.vocabulary)
        self._rows = self._counts.snapshots = StoredRows(store, self._names, self._counts)
        self._fold: _Fold | None = None
        self._rest_until = 0.0
        self._pages = 0
        try:
            self._upgraded = upgraded_population(store)
            """Records that stand in for the store's until the first commit has stored them."""
            stored = self._upgraded.get(PREFIX) or store.get(PREFIX)
            self._stored_head = stored or _HEAD.encode(_Head())
            self._head = _HEAD.decode(self._stored_head)
            self._load(store)
        except (LookupError, OverflowError, TypeError, ValueError):
            raise CorruptStateError(
                f"{store.path} holds damaged population counts. A backup and a restore of this "
                "state will count them again."
            ) from None
        self._journalled = self._log.update_count
        self.holds_erased = bool(self._log.updates["erases"].any())
        """Whether updates of an erased subject have yet to leave the journal."""

    @property
    def has_pending_work(self) -> bool:
        return bool(self._fold) or self.is_long or self._is_erasure_due()

    @property
    def is_long(self) -> bool:
        return self._size() > self.budget

    def hurry(self) -> None:
        """Start on what has been erased without the usual rest."""
        self._rest_until = 0.0

    def take_writes(self) -> Writes:
        """Store them before the next call."""
        writes: Writes = dict(self._upgraded)
        self._upgraded = {}
        head = self._head
        self._rows.begin_commit()
        if self._journalled < self._log.update_count:
            self._add_pages(writes)
        if self._fold is None and self.has_pending_work:
            self._fold = self._plan_fold()
        if self._fold:
            self._go_on_folding(self._fold, writes)

        head.baskets = self._counts.view.baskets
        head.statistics = self._counts.mask
        if self._sums.is_in_use:
            head.sum_totals = self._sums.totals
        head.unpublished_from = next(iter(self._population.unpublished.values()), None)
        if (value := _HEAD.encode(head)) != self._stored_head:
            self._stored_head = writes[PREFIX] = value
        return writes

    def _size(self) -> int:
        return self._log.entry_count * _BYTES_PER_ENTRY + self._pages * _BYTES_PER_PAGE

    def _is_erasure_due(self) -> bool:
        # Until its rows have been published, an update is what would recall them after a crash.
        is_published = not self._population.lowered
        return self.holds_erased and is_published and time.monotonic() >= self._rest_until

    def _add_pages(self, writes: Writes) -> None:
        new = self._log.updates[self._journalled :]
        first_entry = new["start"].item(0)
        self._names.admit(self._log.items[first_entry:], writes)
        if self._log.entry_count - first_entry > _ENTRIES_PER_PAGE:
            new["page"] += (new["start"] - first_entry) // _ENTRIES_PER_PAGE
            pages = np.split(new, np.flatnonzero(np.diff(new["page"])) + 1)
        else:
            pages = [new]
        for updates in pages:
            self._write_page(updates, writes)
        self._pages += len(pages)
        self.holds_erased = self.holds_erased or bool(new["erases"].any())
        self._journalled = self._log.update_count
        self._head.next_page = self._population.page = new["page"].item(-1) + 1

    def _write_page(self, updates: Records, writes: Writes) -> None:
        rows = updates.tolist()
        number, start = rows[0][:2]
        end = start + sum(row[2] for row in rows)
        items = self._names.stored_as[self._log.items[start:end]].astype(_INT)
        page = _Page(items.tobytes(), [row[2:] for row in rows])
        writes[numbered_key(_PAGES, number)] = _PAGE.encode(page)

    def _plan_fold(self) -> _Fold:
        is_whole = self.is_long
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
        haste = min(8, max(1, self._size() // max(1, self.budget)))
        allowance = _FOLD_BYTES_PER_COMMIT * haste
        # A clinic's rows are few and small, but each has many updates to go through.
        seconds = _WHOLE_FOLD_SECONDS * haste if fold.is_whole else _ERASURE_FOLD_SECONDS
        while fold.rows and allowance > 0:
            written = self._rows.write_snapshot(fold.rows.pop(), self._head.next_page, writes)
            allowance -= _BYTES_PER_SNAPSHOT + written
            if time.monotonic() - started > seconds:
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
            self._head.first_page = retired["page"].item(-1) + 1
        item_pages.write_pages(self._counts, self._names, items, self._head.next_page, writes)
        self._forget_unused(items, writes)

        if retired["erases"].any():
            writes |= purge_notes([_PAGES, item_names.PREFIX, item_pages.SUMS])
        self.holds_erased = bool(log.updates["erases"].any())

    def _forget_unused(self, items: Ints, writes: Writes) -> None:
        """Delete the rows and names of those that nothing here counts any more."""
        is_used = self._counts.view.popularity.support != 0
        is_used[self._log.items] = True
        is_used[list(self._population.unpublished)] = True
        unused = items[~(is_used[items] | self._sums.has_any(items))]
        if self._population.publishes:
            # Other shards have the supports of the right-hand items in this one's rows.
            unused = unused[self._counts.mentions[unused] == 0]
        self._rows.delete(unused, writes)
        self._names.forget(unused, writes)

    def _load(self, store: Store) -> None:
        upgraded = self._upgraded

        def stored(prefix: bytes) -> list[tuple[bytes, bytes]]:
            newer = {key: value for key, value in upgraded.items() if key.startswith(prefix)}
            return sorted((dict(store.scan(prefix)) | newer).items())

        head = self._head
        counts = self._counts
        counts.include(head.statistics)
        self._population.page = head.next_page
        if self._names.count == 1:
            return
        counts.make_stale(self._names.item_of[: self._names.count])
        self._count_pages(stored(_PAGES))
        item_pages.load_supports(stored(item_pages.SUPPORTS), counts, self._names)
        counts.view.set_totals(head.baskets)
        # A shard's part of the total may well be below the support of one of its items.
        counts.view.baskets = head.baskets
        if head.sum_totals:
            item_pages.load_sums(store.scan(item_pages.SUMS), counts, self._names, head.sum_totals)
        if head.unpublished_from is not None:
            self._recall_unpublished(head.unpublished_from)

    def _count_pages(self, stored: list[tuple[bytes, bytes]]) -> None:
        """Raises ValueError or IndexError for damage, which kernels would not notice."""
        pages = {key_number(key): _PAGE.decode(value) for key, value in stored}
        self._pages = len(pages)
        updates = [(number, 0, *each) for number, page in pages.items() for each in page.updates]
        records = np.array(updates, UPDATE)
        numbers = np.frombuffer(b"".join(page.items for page in pages.values()), _INT)
        lengths = records["length"]
        is_misshapen = (records["lefts"] < 0) | (records["lefts"] > lengths) | (lengths < 1)
        if lengths.sum() != len(numbers) or is_misshapen.any():
            raise ValueError("a page does not add up")
        if updates:
            self._counts.count(records, self._names.item_of[numbers])

    def _recall_unpublished(self, page: int) -> None:
        """Note again the rows that this page and later ones have changed."""
        population = self._population
        updates = self._log.updates
        if page < self._head.first_page:
            # The updates that changed them have been retired, so it could be any of this shard's.
            named = np.flatnonzero(self._names.stored_as).astype(np.int32)
            population.note_changed(
                population.shard_id.own_among(named, population.vocabulary), page
            )
        population.note_changed(self._log.lefts_of(updates["page"] >= page), page)
        lowered = self._log.lefts_of((updates["page"] >= page) & updates["erases"])
        population.lowered = dict.fromkeys(lowered.tolist())
