"""The catalogue topic: how its records add up to listings, and how those outlive compaction.

A record sets only the fields that it gives, and a tombstone deletes the listing under its key.
Compaction keeps only a key's last record, so one that is not the whole listing is followed by an
*underlay*: the whole listing, with a header that names the last offset that went into it.

An underlay stands for the records up to that offset, and lies under all later ones. So one that
arrives late undoes no update and no withdrawal. It is then not whole, and another follows it.

The topic also holds the filed rows and the traces of `ledger`, each whole under a key of its
own. Their values are wrapped, so that no other reader takes one for a listing. A trace is written
as soon as its listing is seen, since after a tombstone compaction leaves nothing to make it from.
"""

import asyncio
import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import astuple

from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.ledger import (
    FIELDS,
    FILED,
    TRACE,
    Change,
    LedgerRecords,
    is_listing_key,
    listing_key,
    traced,
)
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Attribute, Listing
from nextevent.errors import UNREADABLE, InputError
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import read_topic
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.topics import campaigns
from nextevent.settings import RecordSettings
from nextevent.state import codec

log = logging.getLogger(__name__)

_UNDERLAY = "nextevent-underlay"
_UNSET = "nextevent-unset"
"""The header of an update that also clears some fields, which it names with spaces between."""
_NEVER = -1
_PLAIN_FIELDS = Listing.__struct_fields__[:-1]
"""All but `attributes`, of which each is set apart."""
_NEVER_SET = (_NEVER,) * len(_PLAIN_FIELDS)
_NO_VALUES = (None,) * len(_PLAIN_FIELDS)
# Only the workers know their limits, so other readers must not drop a listing for its size.
_ANY_SIZE = RecordSettings(max_event_bytes=2**30, max_id_bytes=2**30)

_Attributes = dict[str, Attribute | None]


class _Wrapped(msgspec.Struct, gc=False):
    nextevent: Listing


_unwrap = msgspec.json.Decoder(_Wrapped).decode


class _Entry(msgspec.Struct, gc=False):
    """What has been read about one key."""

    partition: int
    offset: int = _NEVER
    """Of the last record that bore on it."""
    listing: Listing | None = None
    set_at: tuple[int, ...] = _NEVER_SET
    """For each field of a listing, the offset as of which its value holds."""
    attributes_set_at: dict[str, int] | None = None
    deleted_at: int = _NEVER
    """The offset of its last tombstone, as of which any attribute not set since is absent."""
    outdated_at: int = _NEVER
    """The offset of an underlay that came too late, until a newer one stands for it.

    Compaction can take what outdated it and leave it, and an update would not unset its fields.
    """

    def take_update(self, listing: Listing | None, unset: Container[str]) -> None:
        """The record at `offset`. A tombstone unsets every field."""
        fields = zip(_PLAIN_FIELDS, _values_of(listing), strict=True)
        taken = [listing is None or value is not None or name in unset for name, value in fields]
        if listing is None:
            self.attributes_set_at = None
            self.deleted_at = self.offset
        attributes = _attributes_of(listing)
        kept = _attributes_of(self.listing) if listing else {}
        self._take(listing, taken, self.offset, kept, attributes)

    def take_underlay(self, listing: Listing | None, as_of: int) -> None:
        set_at = self.attributes_set_at or {}
        held, given = _attributes_of(self.listing), _attributes_of(listing)
        newer = {name for name in (*held, *given) if set_at.get(name, self.deleted_at) > as_of}
        kept = {name: value for name, value in held.items() if name in newer}
        attributes = {name: value for name, value in given.items() if name not in newer}
        self._take(listing, [offset <= as_of for offset in self.set_at], as_of, kept, attributes)
        if listing != self.listing:
            self.outdated_at = self.offset
        elif as_of >= self.outdated_at:
            self.outdated_at = _NEVER

    def _take(
        self,
        listing: Listing | None,
        taken: list[bool],
        offset: int,
        kept: _Attributes,
        attributes: _Attributes,
    ) -> None:
        """The fields that are `taken`, and these `attributes` beside those that are `kept`."""
        if attributes:
            self.attributes_set_at = self.attributes_set_at or {}
            self.attributes_set_at |= dict.fromkeys(attributes, offset)
        values = list(_values_of(self.listing))
        set_at = list(self.set_at)
        for field, value in enumerate(_values_of(listing)):
            if taken[field]:
                values[field] = value
                set_at[field] = offset
        values.append(kept | attributes or None)
        self.listing = Listing(*values) if any(values) else None
        self.set_at = tuple(set_at)


class CatalogueTopic:
    """The ledger that the records so far add up to."""

    def __init__(self, name: str, decoder: EventDecoder) -> None:
        self.read_to: dict[int, int] = {}
        """By partition: the offset after the last record taken."""
        self.campaigns: dict[str, Campaign | None] = {}
        """By id, with None for one that was deleted. A change replaces the whole mapping."""
        self._has_read = asyncio.Event()
        self.name = name
        self._decoder = decoder
        self._entries: dict[str, _Entry] = {}
        self._written: dict[str, Listing] = {}
        """The filed rows and traces that the topic holds, by their own keys."""
        self._traces: dict[str, Listing] = {}
        """By the listing's key. One may be ahead of what is written."""
        self._lacking: dict[str, int] = {}
        """The keys that compaction would harm, with their entries' offsets."""

    def listings(self) -> Iterator[Listing]:
        return (entry.listing for entry in self._entries.values() if entry.listing)

    def ledger(self) -> dict[str, Listing]:
        """All its records, by key."""
        traces = {key + TRACE: self._trace_to_show(key) for key in self._traces}
        whole = self._written | traces | {each.key: each for each in self.listings()}
        return {key: record for key, record in whole.items() if record}

    async def until_read(self, partition: int, offset: int) -> None:
        while self.read_to.get(partition, 0) <= offset:
            self._has_read.clear()
            await self._has_read.wait()

    def take(self, partition: int, records: Iterable[Record]) -> LedgerRecords:
        """Returns the ledger's records that these bear on."""
        touched: LedgerRecords = {}
        self._has_read.set()
        for record in records:
            self.read_to[partition] = record.offset + 1
            if (record.key or b"").startswith(campaigns.PREFIX):
                self.campaigns = self.campaigns | campaigns.campaigns_in([record])
                continue
            own_key = (record.key or b"").decode(errors="replace")
            if not is_listing_key(own_key):
                touched |= self._take_written(own_key, record)
                continue
            given = self._given_in(record, own_key)
            as_of = _underlay_offset(record)
            for key, listing in given:
                entry = self._entry_at(key, partition, record.offset)
                if as_of is None:
                    entry.take_update(listing, _unset_by(record))
                else:
                    entry.take_underlay(listing, as_of)
                touched[key] = entry.listing
                touched |= self._retrace(key, record.offset)
                if key == own_key and listing == entry.listing and entry.outdated_at == _NEVER:
                    self._lacking.pop(key, None)
                else:
                    self._lacking[key] = record.offset
            # A bad record, or one about something else, would also outlast the key's listing.
            if as_of is None and own_key in self._entries and own_key not in dict(given):
                self._entry_at(own_key, partition, record.offset)
                self._lacking[own_key] = record.offset
        return touched

    def write(self, outbox: Outbox, changes: Iterable[Change]) -> None:
        """Each change, an underlay where the listing has more, and the trace if that is news.

        Sending only the whole listing would undo an update that has not been read yet.
        """
        sent: LedgerRecords = {}
        for change in changes:
            key = change.key
            if not is_listing_key(key):
                _add(outbox, self.name, 0, key, change.listing)
                continue
            entry = self._entries.get(key) or _Entry(partition=0)
            whole = sent[key] = change.applied_to(sent.get(key, entry.listing))
            _add(outbox, self.name, entry.partition, key, change.listing, unset=change.unset)
            if whole != change.listing:
                _add(outbox, self.name, entry.partition, key, whole, as_of=entry.offset)
            trace = sent.get(key + TRACE, self._traces.get(key))
            trace = traced(trace, whole) if whole else trace
            if trace != sent.get(key + TRACE, self._written.get(key + TRACE)):
                sent[key + TRACE] = trace
                _add(outbox, self.name, 0, key + TRACE, trace)

    def lacking_underlays(self, most: int) -> dict[str, int]:
        """Some of the keys that need one, or a trace, for `write_underlays` and `note_sent`."""
        return dict(islice(self._lacking.items(), most))

    def write_underlays(self, outbox: Outbox, keys: Iterable[str]) -> None:
        for key in keys:
            if key.endswith(TRACE):
                _add(outbox, self.name, 0, key, self._traces[listing_key(key)])
            else:
                entry = self._entries[key]
                _add(outbox, self.name, entry.partition, key, entry.listing, as_of=entry.offset)

    def note_sent(self, lacking: Mapping[str, int]) -> None:
        """A key that has had another record meanwhile still lacks its underlay."""
        for key, offset in lacking.items():
            if self._lacking.get(key) == offset:
                del self._lacking[key]

    def _take_written(self, own_key: str, record: Record) -> LedgerRecords:
        """A filed row or a trace."""
        try:
            written = _unwrap(record.value).nextevent if record.value else None
        except UNREADABLE:
            log.warning("passed over a bad catalogue record", extra={"offset": record.offset})
            return {}
        if written:
            self._written[own_key] = written
        else:
            self._written.pop(own_key, None)
        if own_key.endswith(FILED):
            return {own_key: written}
        key = listing_key(own_key)
        if written:
            self._traces[key] = traced(self._traces.get(key), written)
        return self._retrace(key, record.offset)

    def _retrace(self, key: str, offset: int) -> LedgerRecords:
        """Bring the trace up to its listing, and note whether it has yet to be written."""
        if (entry := self._entries.get(key)) and entry.listing:
            self._traces[key] = traced(self._traces.get(key), entry.listing)
        if self._traces.get(key) == self._written.get(key + TRACE):
            self._lacking.pop(key + TRACE, None)
        else:
            self._lacking[key + TRACE] = offset
        return {key + TRACE: self._trace_to_show(key)}

    def _trace_to_show(self, key: str) -> Listing | None:
        """None if it is unwritten and adds nothing. Its listing then overrides a file's row."""
        trace = self._traces.get(key)
        if key + TRACE in self._written or not (entry := self._entries.get(key)):
            return trace
        return None if entry.listing and trace == traced(None, entry.listing) else trace

    def _given_in(self, record: Record, own_key: str) -> list[tuple[str, Listing | None]]:
        if record.value is None:
            return [(own_key, None)]
        try:
            return [(each.key, each) for each in self._decoder.decode_listings(record.value)]
        except InputError:
            log.warning("passed over a bad catalogue record", extra={"offset": record.offset})
            return []

    def _entry_at(self, key: str, partition: int, offset: int) -> _Entry:
        entry = self._entries.setdefault(key, _Entry(partition))
        if entry.partition != partition:
            # Two partitions' offsets cannot be compared, so what was read first counts as older.
            entry.partition = partition
            entry.set_at = _NEVER_SET
            entry.attributes_set_at = None
            entry.outdated_at = entry.deleted_at = _NEVER
        entry.offset = offset
        return entry


async def read_catalogue_topic(connection: Connection, name: str) -> CatalogueTopic:
    """All that it holds now. It is empty if there is no such topic."""
    topic = CatalogueTopic(name, EventDecoder(_ANY_SIZE))
    # In order, so that a key which has moved to an added partition ends with what is there.
    for source in await connection.partitions_of(name):
        async for number, records in read_topic(connection, name, only=source):
            topic.take(number, records)
    return topic


def write_restored(
    outbox: Outbox, name: str, stored: codec.Writes, present: Container[bytes | None]
) -> None:
    """A backup's ledger and campaigns, less what the keys `present` show a newer word on.

    A trace shows that too: the listing beside it may have been deleted, and compacted away.
    """
    kept = codec.campaigns_in(stored.items()).items()
    absent = {each: campaign for each, campaign in kept if campaigns.key_of(each) not in present}
    campaigns.write_campaigns(outbox, name, absent)
    for stored_key, value in stored.items():
        if stored_key.startswith(codec.LISTINGS):
            key = stored_key.removeprefix(codec.LISTINGS).decode()
            if key.encode() not in present and (listing_key(key) + TRACE).encode() not in present:
                _add(outbox, name, 0, key, codec.LISTING.decode(value))


def _add(
    outbox: Outbox,
    topic: str,
    partition: int,
    key: str,
    listing: Listing | None,
    as_of: int | None = None,
    unset: tuple[str, ...] = (),
) -> None:
    """With `as_of` it is an underlay."""
    value = None
    if listing:
        value = msgspec.json.encode(listing if is_listing_key(key) else _Wrapped(listing))
    headers = [] if as_of is None else [(_UNDERLAY, b"%d" % as_of)]
    if unset:
        headers.append((_UNSET, " ".join(unset).encode()))
    outbox.add_one(topic, partition, key.encode(), value, headers)


def _unset_by(record: Record) -> list[str]:
    named = (value for name, value in record.headers if name == _UNSET and value)
    # Without its item and store, a listing would be about something else.
    return [field for value in named for field in FIELDS if field.encode() in value.split()]


def _values_of(listing: Listing | None) -> tuple[Any, ...]:
    return astuple(listing)[:-1] if listing else _NO_VALUES


def _attributes_of(listing: Listing | None) -> _Attributes:
    return (listing.attributes if listing else None) or {}


def _underlay_offset(record: Record) -> int | None:
    """None unless it is an underlay."""
    for name, value in record.headers:
        if name == _UNDERLAY and value and value[:20].isdigit():
            # In a mirrored topic the header may name an offset that is yet to come.
            return min(int(value[:20]), record.offset)
    return None
