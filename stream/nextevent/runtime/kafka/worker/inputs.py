"""Reads a worker's input records, with a consumer that belongs to no group.

The group decides only who owns which partition of the state. Partition p of an input topic goes
with partition p mod N of the state, so an input may have any number, and may gain more. Reading
starts at the positions in the checkpoints, never at the group's offsets.

Count updates are *rationed*: a round takes only so many bytes of them, and the rest are held for
the next. So the erasure of a long history is spread over many rounds, with other subjects' events
between.
"""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection, consumer_options
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.internals import Progress, Record

_TOP_UP_MS = 4
_METADATA_MS = 2000
# A round's ration. Each partition's grows with the round's events, to keep up with their updates.
_RATION_BYTES = 2**17
_RATION_PER_EVENT_BYTE = 2


class Gap(NamedTuple):
    """A position that the topic no longer has. Reading goes on from `start`."""

    source: TopicPartition
    position: int
    start: int


class Inputs:
    def __init__(self, connection: Connection, rationed_topic: str, allowance: Allowance) -> None:
        self._allowance = allowance
        self._connection = connection
        self._rationed_topic = rationed_topic
        self._held: dict[TopicPartition, list[Record]] = {}
        """Fetched, but past the ration. These sources are paused."""
        self._is_behind = False
        self._consumer: AIOKafkaConsumer | None = None
        self._sources: list[TopicPartition] = []
        self.gaps: list[Gap] = []
        """Those met since the caller last emptied this."""

    async def start(self) -> None:
        options = {"auto_offset_reset": "none", "metadata_max_age_ms": _METADATA_MS}
        self._consumer = AIOKafkaConsumer(**consumer_options(self._connection) | options)
        await self._consumer.start()

    async def close(self) -> None:
        if self._consumer:
            await self._consumer.stop()

    def partition_count(self, topic: str) -> int:
        """As of a few seconds ago, for a topic that is being read. Else 0."""
        assert self._consumer
        return len(self._consumer.partitions_for_topic(topic) or ())

    def read_from(self, positions: Mapping[TopicPartition, int]) -> None:
        """Read these and no others. What has been fetched and not yet taken is dropped."""
        assert self._consumer
        self._sources = list(positions)
        self._held = {}
        self._is_behind = False
        self.gaps = []
        self._allowance.forget_open_batches()
        if not positions:
            self._consumer.unsubscribe()
            return
        self._consumer.assign(self._sources)
        for source, position in positions.items():
            self._consumer.seek(source, position)

    @property
    def is_reading(self) -> bool:
        return bool(self._sources)

    async def fetch(self, seconds: float, most: int) -> dict[TopicPartition, list[Record]]:
        """At most `most` records. Waits about `seconds` if there are none."""
        with self._allowance.fetching():
            return await self._fetch(seconds, most)

    async def _fetch(self, seconds: float, most: int) -> dict[TopicPartition, list[Record]]:
        if self._is_behind and (records := await self._take_evenly(most)):
            self._ration(records)
            return records
        records = await self._take(1 if self._held else 1000 * seconds, most)
        # These were fetched a round ago, or are the first of a burst. Fetching once more costs
        # much less than another commit, and spares the newer ones the wait for it.
        room = most - sum(map(len, records.values()))
        if records and room:
            for source, more in (await self._take(_TOP_UP_MS, room)).items():
                records.setdefault(source, []).extend(more)
        self._is_behind = sum(map(len, records.values())) >= most
        self._ration(records)
        return records

    def put_back(self, source: TopicPartition, offset: int) -> None:
        """Fetch nothing of this source until `resume`, and then go on from `offset`."""
        assert self._consumer
        self._allowance.forget_open_batches()
        self._consumer.seek(source, offset)
        self._consumer.pause(source)

    def resume(self, sources: set[TopicPartition]) -> None:
        assert self._consumer
        self._consumer.resume(*sources.intersection(self._sources))

    def progress(self) -> dict[TopicPartition, Progress]:
        """For each input that has been fetched: the position after what was taken, and the end."""
        found = ((each, internals.progress_of(self._consumer, each)) for each in self._sources)
        progress = {source: progress for source, progress in found if progress}
        for source in self._held.keys() & progress.keys():
            progress[source] = progress[source]._replace(position=self._held[source][0].offset)
        return progress

    def _ration(self, fetched: dict[TopicPartition, list[Record]]) -> None:
        """Leave in `fetched` this round's share of the rationed records, old and new."""
        assert self._consumer
        for source in [each for each in fetched if each.topic == self._rationed_topic]:
            self._held.setdefault(source, []).extend(fetched.pop(source))
        if not self._held:
            return
        event_bytes = sum(
            len(each.value or b"") for records in fetched.values() for each in records
        )
        share = _RATION_BYTES // len(self._held) + _RATION_PER_EVENT_BYTE * event_bytes
        for source, held in list(self._held.items()):
            sizes = list(accumulate(len(record.value or b"") for record in held))
            taken = max(1, bisect_right(sizes, share))
            fetched[source] = held[:taken]
            del held[:taken]
            if held:
                self._consumer.pause(source)
            else:
                self._consumer.resume(source)
                del self._held[source]

    async def _take_evenly(self, most: int) -> dict[TopicPartition, list[Record]]:
        """In a backlog: all count updates, and from each input in proportion to its lag.

        The consumer itself would give a whole fetch of one partition before any of the next. The
        partitions would then be weeks apart in event time, and the population further behind.
        """
        lags = {source: end - position for source, (position, end) in self.progress().items()}
        assert self._consumer
        # What was put back may lag far behind, and must not shrink the others' shares.
        for source in self._consumer.paused() - self._held.keys():
            lags.pop(source, None)
        whole_lag = sum(lag for source, lag in lags.items() if source.topic != self._rationed_topic)
        self._is_behind = whole_lag > most
        records: dict[TopicPartition, list[Record]] = {}
        for source, lag in lags.items() if self._is_behind else ():
            if lag > 0:
                is_rationed = source.topic == self._rationed_topic
                share = most if is_rationed else max(1, most * lag // whole_lag)
                records |= await self._take(0, share, source)
        return records

    async def _take(
        self, milliseconds: float, most: int, *sources: TopicPartition
    ) -> dict[TopicPartition, list[Record]]:
        assert self._consumer
        try:
            records: dict[TopicPartition, list[Record]]
            records = await self._consumer.getmany(
                *sources, timeout_ms=milliseconds, max_records=most
            )
        except errors.OffsetOutOfRangeError as error:
            (positions,) = error.args
            self._allowance.forget_open_batches()
            # If the broker fails meanwhile, the same error comes again.
            with suppress(errors.KafkaError, TimeoutError):
                for source, start in (
                    await self._consumer.beginning_offsets(list(positions))
                ).items():
                    self._consumer.seek(source, start)
                    self.gaps.append(Gap(source, positions[source], start))
            return {}
        return records
