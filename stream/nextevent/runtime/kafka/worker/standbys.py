"""A worker's standbys: open stores that follow the changelogs of partitions that others own.

A standby writes nothing to Kafka, so it can harm no count. It first catches up alone, one standby
at a time. From then on one reader brings them all to the end, once a second. The takeover that gets
such a store has only that second to read.
"""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aiokafka import TopicPartition, errors

from nextevent.errors import BrokerError, CorruptStateError
from nextevent.runtime.kafka.client.reading import Reader
from nextevent.runtime.kafka.commits.changelog import (
    MOST_RECORDS_AT_ONCE,
    ChangelogCopy,
    changelog_reader,
)
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.purging import Purging
from nextevent.state.purge import Purger
from nextevent.state.store import Store, StoreMemory

log = logging.getLogger(__name__)

_REST_SECONDS = 1.0
_BROKER_FAILURES = errors.KafkaError, TimeoutError, BrokerError


class _Standby:
    """One that has caught up."""

    def __init__(self, store: Store, copy: ChangelogCopy) -> None:
        self.store = store
        self.copy = copy
        self.purging = Purging(Purger(store))
        self.lineage = copy.checkpoint.lineage if copy.checkpoint else None
        self.synced_at = time.time()
        self.is_damaged = False

    @contextmanager
    def containing_damage(self) -> Iterator[None]:
        """Only this standby starts again. The worker's partitions go on."""
        try:
            yield
        except CorruptStateError:
            self.is_damaged = True


class Standbys:
    """Only `arrange`, `release` and `close` open or close a store. Call them from one task."""

    def __init__(
        self,
        topology: Topology,
        memory: StoreMemory,
        folder_of: Callable[[int], Path],
        on_warm: Callable[[int], None],
    ) -> None:
        """`on_warm` is told of a partition each time that its standby reaches the end."""
        self._topology = topology
        self._memory = memory
        self._folder_of = folder_of
        self._on_warm = on_warm
        self._following: dict[int, _Standby] = {}
        self._coming: dict[int, asyncio.Task[_Standby]] = {}
        """At most one, so that the partitions that this worker serves get their turns."""

    @property
    def numbers(self) -> set[int]:
        return self._following.keys() | self._coming.keys()

    async def arrange(self, wanted: list[int]) -> None:
        """Take one step towards having these, the first first. Raises if the disk fails."""
        for number, task in list(self._coming.items()):
            if task.done():
                del self._coming[number]
                self._following[number] = task.result()
        unsound = {number for number, each in self._following.items() if not self._is_sound(each)}
        for number in self.numbers.difference(wanted) | unsound:
            await self._drop(number)
        if not self._coming and (missing := [n for n in wanted if n not in self._following]):
            self._coming[missing[0]] = asyncio.create_task(self._catch_up(missing[0]))

    async def release(self, number: int) -> Store | None:
        """Stop following. Returns the open store, if it had caught up. The caller must close it."""
        standby: object = self._following.pop(number, None)
        if task := self._coming.pop(number, None):
            task.cancel()
            (standby,) = await asyncio.gather(task, return_exceptions=True)
        if not isinstance(standby, _Standby):
            return None
        await standby.purging.wait()
        if standby.is_damaged:
            standby.store.close()
            self._delete_damaged(number)
            return None
        return standby.store

    async def purge_all(self) -> None:
        """Before a clean stop, and once `follow` has ended."""
        await asyncio.gather(*(each.purging.finish() for each in self._following.values()))

    async def close(self) -> None:
        for number in self.numbers:
            await self._drop(number)

    async def follow(self) -> None:
        """Runs until it is cancelled. After a failure of the broker it goes on where it was."""
        while True:
            await asyncio.sleep(_REST_SECONDS / 10)
            if self._following:
                with suppress(*_BROKER_FAILURES):
                    async with changelog_reader(self._topology.connection) as reader:
                        while self._following:
                            await self._copy_to_ends(reader)
                            await asyncio.sleep(_REST_SECONDS)

    async def _drop(self, number: int) -> None:
        if store := await self.release(number):
            store.close()

    async def _copy_to_ends(self, reader: Reader) -> None:
        standbys = {each.copy.source: each for each in self._following.values()}

        def is_followed(source: TopicPartition) -> bool:
            """Any wait may have outlasted a standby, whose store is then no longer ours."""
            standby = standbys[source]
            return self._following.get(source.partition) is standby and self._is_sound(standby)

        ends = await reader.end_offsets(list(standbys))
        behind = {
            s: each.copy.position for s, each in standbys.items() if each.copy.position < ends[s]
        }
        if behind:
            reader.read_from(behind)
            async for fetched in reader.up_to({s: ends[s] for s in behind}, MOST_RECORDS_AT_ONCE):
                if not any(map(is_followed, behind)):
                    reader.pause(*behind)
                    return
                for source in filter(is_followed, fetched):
                    with (standby := standbys[source]).containing_damage():
                        standby.purging.note_written(standby.copy.write(fetched[source]))
            reader.pause(*behind)
        for source in filter(is_followed, standbys):
            with (standby := standbys[source]).containing_damage():
                standby.copy.position = max(standby.copy.position, ends[source])
                standby.copy.note_synced()
                standby.synced_at = time.time()
                standby.purging.tick()
                self._on_warm(source.partition)

    def _is_sound(self, standby: _Standby) -> bool:
        """If not, it starts again, and `ChangelogCopy.catch_up` decides what can be kept."""
        checkpoint = standby.copy.checkpoint
        lineage = checkpoint.lineage if checkpoint else None
        standby.lineage = standby.lineage or lineage
        silent_ms = 1000 * (time.time() - standby.synced_at)
        may_miss_deletions = silent_ms > self._topology.tombstone_retention_ms / 2
        return lineage == standby.lineage and not (may_miss_deletions or standby.is_damaged)

    async def _catch_up(self, number: int) -> _Standby:
        while True:
            try:
                return await self._open(number)
            except CorruptStateError:
                self._delete_damaged(number)
            except _BROKER_FAILURES:
                pass
            await asyncio.sleep(_REST_SECONDS)

    async def _open(self, number: int) -> _Standby:
        started = time.monotonic()
        source = TopicPartition(self._topology.names.changelog, number)
        store = Store(self._folder_of(number), self._memory, witnessed=False)
        try:
            async with changelog_reader(self._topology.connection) as reader:
                copy = ChangelogCopy(reader, source, store, lambda: None)
                reason = await copy.catch_up(self._topology.tombstone_retention_ms)
            copy.note_synced()
            standby = _Standby(store, copy)
        except BaseException:
            store.close()
            raise
        facts = {"records": copy.records, "seconds": round(time.monotonic() - started, 3)}
        log.info("standing by", extra={"partition": number, **facts, "rebuilt_because": reason})
        return standby

    def _delete_damaged(self, number: int) -> None:
        log.warning("the local store is damaged; rebuilding", extra={"partition": number})
        shutil.rmtree(self._folder_of(number))
