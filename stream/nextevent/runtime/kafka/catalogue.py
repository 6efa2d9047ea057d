"""The catalogue topic: how its records add up to listings, and how those outlive compaction.

A record sets only the fields that it gives, and a tombstone withdraws the listing under its key.
Compaction keeps only a key's last record, so one that is not the whole listing is followed by an
*underlay*: the whole listing, with a header that names the last offset that went into it.

An underlay stands for the records up to that offset, and lies under all later ones. So one that
arrives late undoes no update and no withdrawal. It is then not whole, and another follows it.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import astuple

from nextevent.decoding import EventDecoder
from nextevent.errors import InputError
from nextevent.events import Listing
from nextevent.runtime.kafka.connection import Connection, admin_client
from nextevent.runtime.kafka.internals import Headers, Message, Record
from nextevent.runtime.kafka.outbox import OutgoingRecords
from nextevent.runtime.kafka.tail import read_partitions
from nextevent.runtime.kafka.topics import partition_counts
from nextevent.settings import RecordSettings

log = logging.getLogger(__name__)

_UNDERLAY = "nextevent-underlay"
_NEVER = -1
_NEVER_SET = (_NEVER,) * len(Listing.__struct_fields__)
_NO_VALUES = (None,) * len(Listing.__struct_fields__)
# Only the workers know their limits, so other readers must not drop a listing for its size.
_ANY_SIZE = RecordSettings(max_event_bytes=2**30, max_id_bytes=2**30)


class _Entry(msgspec.Struct, gc=False):
    """What has been read about one key."""

    partition: int
    offset: int = _NEVER
    """Of the last record that bore on it."""
    listing: Listing | None = None
    set_at: tuple[int, ...] = _NEVER_SET
    """For each field of a listing, the offset as of which its value holds."""
    outdated_at: int = _NEVER
    """The offset of an underlay that came too late, until a newer one stands for it.

    Compaction can take what outdated it and leave it, and an update would not unset its fields.
    """

    def take_update(self, listing: Listing | None) -> None:
        """The record at `offset`. A tombstone unsets every field."""
        taken = [listing is None or value is not None for value in _values_of(listing)]
        self._take(listing, taken, self.offset)

    def take_underlay(self, listing: Listing | None, as_of: int) -> None:
        self._take(listing, [offset <= as_of for offset in self.set_at], as_of)
        if listing != self.listing:
            self.outdated_at = self.offset
        elif as_of >= self.outdated_at:
            self.outdated_at = _NEVER

    def _take(self, listing: Listing | None, taken: list[bool], offset: int) -> None:
        values = list(_values_of(self.listing))
        set_at = list(self.set_at)
        for field, value in enumerate(_values_of(listing)):
            if taken[field]:
                values[field] = value
                set_at[field] = offset
        self.listing = Listing(*values) if any(values) else None
        self.set_at = tuple(set_at)


class CatalogueTopic:
    """The listings that the records so far add up to."""

    def __init__(self, name: str, decoder: EventDecoder) -> None:
        self._name = name
        self._decoder = decoder
        self._entries: dict[str, _Entry] = {}
        self._lacking: dict[str, int] = {}
        """The keys that compaction would harm, with their entries' offsets."""

    def listings(self) -> Iterator[Listing]:
        return (entry.listing for entry in self._entries.values() if entry.listing)

    def take(self, partition: int, records: Iterable[Record]) -> dict[str, Listing | None]:
        """Returns the whole listings that these records bear on, by key. None if withdrawn."""
        touched: dict[str, Listing | None] = {}
        for record in records:
            own_key = (record.key or b"").decode(errors="replace")
            given = self._given_in(record, own_key)
            as_of = _underlay_offset(record)
            for key, listing in given:
                entry = self._entry_at(key, partition, record.offset)
                if as_of is None:
                    entry.take_update(listing)
                else:
                    entry.take_underlay(listing, as_of)
                touched[key] = entry.listing
                if key == own_key and listing == entry.listing and entry.outdated_at == _NEVER:
                    self._lacking.pop(key, None)
                else:
                    self._lacking[key] = record.offset
            # A bad record, or one about something else, would also outlast the key's listing.
            if as_of is None and own_key in self._entries and own_key not in dict(given):
                self._entry_at(own_key, partition, record.offset)
                self._lacking[own_key] = record.offset
        return touched

    def records_for(self, changes: Iterable[Listing]) -> list[OutgoingRecords]:
        """Each change, and an underlay where the listing has more.

        Sending only the whole listing would undo an update that has not been read yet.
        """
        outgoing = _Outgoing(self._name)
        merged: dict[str, Listing] = {}
        for change in changes:
            entry = self._entries.get(change.key) or _Entry(partition=0)
            standing = merged.get(change.key) or entry.listing or change
            whole = merged[change.key] = standing.overlaid(change)
            outgoing.add(entry.partition, change.key, change)
            if whole != change:
                outgoing.add(entry.partition, change.key, whole, as_of=entry.offset)
        return outgoing.records()

    def lacking_underlays(self, most: int) -> dict[str, int]:
        """Some of the keys that need one, for `underlays_for` and then `note_sent`."""
        return dict(islice(self._lacking.items(), most))

    def underlays_for(self, keys: Iterable[str]) -> list[OutgoingRecords]:
        outgoing = _Outgoing(self._name)
        for key in keys:
            entry = self._entries[key]
            outgoing.add(entry.partition, key, entry.listing, as_of=entry.offset)
        return outgoing.records()

    def note_sent(self, lacking: Mapping[str, int]) -> None:
        """A key that has had another record meanwhile still lacks its underlay."""
        for key, offset in lacking.items():
            if self._lacking.get(key) == offset:
                del self._lacking[key]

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
            entry.outdated_at = _NEVER
        entry.offset = offset
        return entry


class _Outgoing:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._messages: dict[int, list[Message]] = defaultdict(list)
        self._headers: dict[int, list[Headers]] = defaultdict(list)

    def add(
        self, partition: int, key: str, listing: Listing | None, as_of: int | None = None
    ) -> None:
        """With `as_of` it is an underlay."""
        value = msgspec.json.encode(listing) if listing else None
        self._messages[partition].append((key.encode(), value))
        self._headers[partition].append([] if as_of is None else [(_UNDERLAY, b"%d" % as_of)])

    def records(self) -> list[OutgoingRecords]:
        return [
            OutgoingRecords(self._topic, partition, messages, self._headers[partition])
            for partition, messages in self._messages.items()
        ]


async def read_catalogue_topic(connection: Connection, name: str) -> CatalogueTopic:
    """All that it holds now. It is empty if there is no such topic."""
    topic = CatalogueTopic(name, EventDecoder(_ANY_SIZE))
    async with admin_client(connection) as admin:
        partitions = (await partition_counts(admin, {name})).get(name, 0)
    for number in range(partitions):
        async for records in read_partitions(connection, [TopicPartition(name, number)]):
            topic.take(number, records)
    return topic


def _values_of(listing: Listing | None) -> tuple[Any, ...]:
    return astuple(listing) if listing else _NO_VALUES


def _underlay_offset(record: Record) -> int | None:
    """None unless it is an underlay."""
    for name, value in record.headers:
        if name == _UNDERLAY and value and value[:20].isdigit():
            # In a mirrored topic the header may name an offset that is yet to come.
            return min(int(value[:20]), record.offset)
    return None
