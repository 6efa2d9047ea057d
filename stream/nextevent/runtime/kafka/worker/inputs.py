"""The consumer of a worker's inputs, which decides what goes into one round. It is in no group.

In a backlog it takes from every input alike. Count updates are *rationed*: a round takes only so
many bytes of them, and the rest are held for the next. So the erasure of a long history is spread
over many rounds, with other subjects' events between.
"""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from aiokafka import TopicPartition, errors

from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.reading import Fetched, Reader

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


class Inputs(Reader):
    def __init__(self, connection: Connection, rationed_topic: str, allowance: Allowance) -> None:
        super().__init__(
            connection, allowance, auto_offset_reset="none", metadata_max_age_ms=_METADATA_MS
        )
        self.gaps: list[Gap] = []
        """Those met since the caller last emptied this."""
        self._rationed_topic = rationed_topic
        self._held: Fetched = {}
        """Fetched, but past the ration. These sources are paused."""
        self._is_behind = False

    def read_from(self, positions: Mapping[TopicPartition, int]) -> None:
        self.gaps = []
        self._held = {}
        self._is_behind = False
        if positions:
            super().read_from(positions)
        else:
            self.unsubscribe()

    async def take_round(self, seconds: float, most: int) -> Fetched:
        """At most `most` records. Waits about `seconds` if there are none."""
        with self.allowance.fetching():
            fetched = await self._take_evenly(most) if self._is_behind else {}
            fetched = fetched or await self._take_what_comes(seconds, most)
        self._ration(fetched)
        return fetched

    async def progress(self) -> dict[TopicPartition, tuple[int, int]]:
        """For each input that has been fetched: the position after what was taken, and the end.

        Asks nothing of the broker. The end is that of the committed records, at the last fetch.
        """
        progress = {}
        for source in self.assignment():
            if (end := self.last_stable_offset(source)) is not None:
                held = self._held.get(source)
                progress[source] = held[0].offset if held else await self.position(source), end
        return progress

    async def _take_what_comes(self, seconds: float, most: int) -> Fetched:
        records = await self._take(1 if self._held else 1000 * seconds, most)
        # These were fetched a round ago, or are the first of a burst. Fetching once more costs
        # much less than another commit, and spares the newer ones the wait for it.
        room = most - sum(map(len, records.values()))
        if records and room:
            for source, more in (await self._take(_TOP_UP_MS, room)).items():
                records.setdefault(source, []).extend(more)
        self._is_behind = sum(map(len, records.values())) >= most
        return records

    def _ration(self, fetched: Fetched) -> None:
        """Leave in `fetched` this round's share of the rationed records, old and new."""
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
                self.pause(source)
            else:
                self.resume(source)
                del self._held[source]

    async def _take_evenly(self, most: int) -> Fetched:
        """In a backlog: all count updates, and from each input in proportion to its lag.

        The consumer itself would give a whole fetch of one partition before any of the next. The
        partitions would then be weeks apart in event time, and the population further behind.
        """
        progress = await self.progress()
        lags = {source: end - position for source, (position, end) in progress.items()}
        # What was put back may lag far behind, and must not shrink the others' shares.
        for source in self.paused() - self._held.keys():
            lags.pop(source, None)
        whole_lag = sum(lag for source, lag in lags.items() if source.topic != self._rationed_topic)
        self._is_behind = whole_lag > most
        records: Fetched = {}
        for source, lag in lags.items() if self._is_behind else ():
            if lag > 0:
                is_rationed = source.topic == self._rationed_topic
                share = most if is_rationed else max(1, most * lag // whole_lag)
                records |= await self._take(0, share, source)
        return records

    async def _take(self, wait_ms: float, most: int, *sources: TopicPartition) -> Fetched:
        fetched: Fetched = {}
        try:
            fetched = await self.getmany(*sources, timeout_ms=wait_ms, max_records=most)
        except errors.OffsetOutOfRangeError as error:
            (positions,) = error.args
            # If the broker fails meanwhile, the same error comes again.
            with suppress(errors.KafkaError, TimeoutError):
                for source, start in (await self.beginning_offsets(list(positions))).items():
                    self.seek(source, start)
                    self.gaps.append(Gap(source, positions[source], start))
        return fetched
