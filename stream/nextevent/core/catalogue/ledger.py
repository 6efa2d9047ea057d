"""What is stored of the catalogue, and how a file, an update or a deletion changes it.

Up to three records are about one item, or one item in one store. Each is a `Listing`:

- The *listing* has the latest word on each field, whoever said it.
- The *filed row* is what the catalogue file said when it was last read. Only a cell that differs
  from it is a new word, so reading the same file again changes nothing.
- The *trace* has the last name, category and `replaces` that were given, and is never deleted. A
  trace without a listing is a product that has left, and a guard on its category still holds.

The runtimes store these records under their keys, in RocksDB or on the catalogue topic.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from nextevent.core.events import Attribute, Listing

# These follow a listing's key. So they sort after it, and a restore writes them after it.
FILED = "\0\0filed"
TRACE = "\0\0trace"
FIELDS = ("name", "category", "price", "available", "group", "replaces")

LedgerRecords: TypeAlias = dict[str, Listing | None]
"""Whole records by key. None deletes."""


class Change(NamedTuple):
    """Sets the fields that `listing` gives and clears those in `unset`. None deletes the record.

    A filed row or a trace is replaced whole.
    """

    key: str
    listing: Listing | None
    unset: tuple[str, ...] = ()

    def applied_to(self, standing: Listing | None) -> Listing | None:
        if self.listing is None or standing is None:
            return self.listing
        return replace(standing, **dict.fromkeys(self.unset)).overlaid(self.listing)


def updates(listings: Iterable[Listing]) -> list[Change]:
    return [Change(each.key, each) for each in listings]


def is_listing_key(key: str) -> bool:
    return not key.endswith((FILED, TRACE))


def listing_key(key: str) -> str:
    """From the key of any of the three records."""
    return key.removesuffix(FILED).removesuffix(TRACE)


def traced(earlier: Listing | None, listing: Listing) -> Listing:
    """The trace once the listing has been seen. A blank takes nothing away."""
    name = listing.name or (earlier.name if earlier else None)
    category = listing.category if has_category(listing) else earlier.category if earlier else None
    return Listing(listing.item, name, category, store=listing.store, replaces=listing.replaces)


def has_category(listing: Listing) -> bool:
    return bool(listing.category and not listing.category.isspace())


class Ledger:
    """The records that have been stored. All three mappings are by the listing's key."""

    def __init__(self) -> None:
        self.listed: dict[str, Listing] = {}
        self.filed: dict[str, Listing] = {}
        self.traces: dict[str, Listing] = {}
        self.store_keys: dict[str, set[str]] = defaultdict(set)
        """By item: the keys of the stores' listings that it has or had."""

    def take(self, records: Mapping[str, Listing | None]) -> set[str]:
        """Returns the keys of the listings that these bear on."""
        touched = set()
        for stored_key, record in records.items():
            key = listing_key(stored_key)
            is_filed = stored_key.endswith(FILED)
            held = self.filed if is_filed else self.listed if key == stored_key else self.traces
            if record is None:
                held.pop(key, None)
            else:
                held[key] = record
                if record.store:
                    self.store_keys[record.item].add(key)
            if not is_filed:
                touched.add(key)
        return touched

    def standing(self, key: str) -> Listing | None:
        """The listing, with its last category if that is blank now. Once deleted, its trace."""
        listing = self.listed.get(key)
        trace = self.traces.get(key)
        if listing and trace and not has_category(listing):
            return replace(listing, category=trace.category)
        return listing or trace

    def has_left(self, item: str) -> bool:
        """Whether its own listing was deleted or, if it never had one, the last store's."""
        if item in self.listed:
            return False
        in_stores = self.store_keys.get(item)
        return item in self.traces or bool(in_stores and self.listed.keys().isdisjoint(in_stores))

    def deletions(self, item: str, store: str | None) -> list[Change]:
        """Of one store's listing, or of all the item's. Empty if there is none."""
        key = Listing(item, store=store).key
        keys = [key] if store else [key, *sorted(self.store_keys.get(item, ()))]
        return [Change(each, None) for each in keys if each in self.listed]

    def changes_by_file(self, rows: Mapping[str, Listing]) -> list[Change]:
        """What is new in the file. If only the first few get stored, the rest are new next time."""
        changes: list[Change] = []
        for key, row in rows.items():
            if row != self.filed.get(key):
                changes += [*self._changes_by_row(key, row), Change(key + FILED, row)]
        for key in sorted(self.filed.keys() - rows.keys()):
            changes += [Change(key, None), Change(key + FILED, None)]
        return changes

    def records_for(self, changes: Iterable[Change]) -> LedgerRecords:
        """What to store for these changes, with the traces that they leave."""
        records: LedgerRecords = {}
        for change in changes:
            key = change.key
            if not is_listing_key(key):
                records[key] = change.listing
                continue
            before = records.get(key, self.listed.get(key))
            after = records[key] = change.applied_to(before)
            trace = earlier = records.get(key + TRACE, self.traces.get(key))
            for listing in filter(None, (before, after)):
                trace = traced(trace, listing)
            if trace != earlier:
                records[key + TRACE] = trace
        return records

    def _changes_by_row(self, key: str, row: Listing) -> Iterator[Change]:
        before = self.filed.get(key)
        listing = self.listed.get(key)
        if before is None:
            # A listing with no trace is an update from before any file was read, and overrides it.
            yield Change(key, row.overlaid(listing) if listing and key not in self.traces else row)
        elif listing is None:
            # It was deleted while its row stayed. A new price is no word on whether it is sold.
            if row.available and not before.available:
                yield Change(key, row)
            elif row.category != before.category:
                yield Change(key + TRACE, traced(self.traces.get(key), row))
        else:
            cells = {f: getattr(row, f) for f in FIELDS if getattr(row, f) != getattr(before, f)}
            # An emptied cell takes back the file's own word, and not an update that followed it.
            emptied = (field for field, value in cells.items() if value is None)
            unset = tuple(f for f in emptied if getattr(listing, f) == getattr(before, f))
            cells["attributes"] = _changed_attributes(before, row, listing)
            yield Change(key, Listing(row.item, store=row.store, **cells), unset)


def _changed_attributes(
    before: Listing, row: Listing, listing: Listing
) -> dict[str, Attribute | None] | None:
    """Each attribute is a cell of the row, and follows the same rules as the others."""
    filed, standing = before.attributes or {}, listing.attributes or {}
    given = row.attributes or {}
    emptied = (name for name in filed if name not in given and standing.get(name) == filed[name])
    changed = {name: value for name, value in given.items() if value != filed.get(name)}
    return changed | dict.fromkeys(emptied) or None
