"""Fetches a round's records from where the partitions' checkpoints say, and keeps those true.

Partition p of an input topic goes with partition p mod N of the state, so an input may have any
number, and may gain more. A position means something only in the topic that it was taken in, and
only while that holds the record. So a topic that is made anew is read from its start, and records
that expire unread are counted.
"""

import asyncio
import logging
import time
from collections import Counter

from aiokafka import errors

from nextevent.io.feeds.serialised import Schemas
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.reading import Fetched, Positions
from nextevent.runtime.kafka.client.topic_ids import TopicIds
from nextevent.runtime.kafka.commits.checkpoint import position_key, source_of
from nextevent.runtime.kafka.worker.context import WorkerContext
from nextevent.runtime.kafka.worker.inputs import Gap, Inputs
from nextevent.runtime.kafka.worker.ownership import Ownership
from nextevent.runtime.kafka.worker.schema_wait import SchemaWait

log = logging.getLogger(__name__)

_FETCH_SECONDS = 0.1
_SECONDS_BETWEEN_ID_CHECKS = 2.0


class Fetcher:
    def __init__(self, context: WorkerContext, owned: Ownership, schemas: Schemas | None) -> None:
        topology = self._topology = context.topology
        allowance = Allowance(topology.names.events, context.engine.settings.records)
        self.inputs = Inputs(topology.connection, topology.names.learned, allowance)
        self.topic_ids = TopicIds(topology.connection)
        self._health = context.health
        self._owned = owned
        self._schema_wait = SchemaWait(schemas, context) if schemas else None
        self._ids_checked_at = 0.0
        self._reading_for: object = None
        """What decided which inputs are being read. When it changes, so must they."""

    def positions(self) -> Positions:
        """Where each input of the active partitions is to be read. Events wait for a model."""
        names = self._topology.names
        return {
            source: owner.checkpoint.positions.get(position_key(source), 0)
            for source in self._topology.sources(*names.inputs)
            if (owner := self._owned.active.get(self._topology.owner_of(source)))
            and (owner.shard.can_serve or source.topic == names.learned)
        }

    async def fetch(self, most: int, may_wait: bool) -> Fetched:
        """At most `most` records, all of which can be handled now."""
        serving = [(each, each.shard.can_serve) for each in self._owned.active.values()]
        reading_for = serving, dict(self._topology.partitions_of)
        if reading_for != self._reading_for:
            self._reading_for = reading_for
            self._ids_checked_at = 0.0
            self.inputs.read_from(self.positions())
        if not serving:
            await asyncio.sleep(0.02)
            return {}
        fetched = await self.inputs.take_round(_FETCH_SECONDS if may_wait else 0.001, most)
        if not await self._are_topics_the_same(fetched):
            self.inputs.read_from(self.positions())
            return {}
        while self.inputs.gaps:
            self._skip(self.inputs.gaps.pop())
        if self._schema_wait:
            await self._schema_wait.hold_back(fetched, self.inputs)
        return fetched

    async def tick(self) -> None:
        """Note the inputs' partitions, and each owner's positions and lag."""
        counts = self._topology.partitions_of
        for topic in self._topology.names.events:
            # As of a few seconds ago. One that has been made anew may have fewer.
            count = len(self.inputs.partitions_for_topic(topic) or ())
            if count not in (0, counts[topic]):
                change = "gained" if count > counts[topic] else "lost"
                facts = {"topic": topic, "partitions": count}
                log.info(f"an input has {change} partitions", extra=facts)
                counts[topic] = count
        lags: Counter[int] = Counter()
        for source, (position, end) in (await self.inputs.progress()).items():
            owner = self._owned.owner_of(source)
            # Past transaction markers, so that their expiry is not taken for that of records.
            owner.move_to(source, position)
            lags[owner.number] += max(0, end - position)
        for number, lag in lags.items():
            self._owned.active[number].figures.note_lag(lag)
            if not lag:
                self._health.note_progress(number)

    async def _are_topics_the_same(self, fetched: Fetched) -> bool:
        """False if what was fetched may be from another topic than the positions are in.

        It is asked after the fetch, so no record of a new topic is taken at an old position.
        Quiet topics are checked too, since a new one may end just where the old one did.
        """
        topics = {source.topic for source in fetched}
        now = time.monotonic()
        checks_all = self.inputs.gaps or now - self._ids_checked_at >= _SECONDS_BETWEEN_ID_CHECKS
        if not topics and not checks_all:
            return True
        try:
            ids = await self.topic_ids.of(self._topology.names.inputs if checks_all else topics)
        except errors.KafkaError:
            await asyncio.sleep(_FETCH_SECONDS)
            return False
        if checks_all:
            self._ids_checked_at = now
        return not self._rewind_remade_topics(ids)

    def _rewind_remade_topics(self, ids: dict[str, str]) -> bool:
        """Returns whether there are any. A position with no id is taken to be in today's topic."""
        has_any = False
        for partition in self._owned.active.values():
            known = partition.checkpoint.topic_ids
            if ids.items() <= known.items():
                continue
            remade = {topic for topic in ids.keys() & known.keys() if ids[topic] != known[topic]}
            for source in map(source_of, partition.checkpoint.positions):
                if source.topic in remade:
                    partition.move_to(source, 0)
                    log.warning(
                        "an input has been made anew; reading it all", extra=source._asdict()
                    )
            known.update(ids)
            partition.must_commit = True
            has_any |= bool(remade)
        return has_any

    def _skip(self, gap: Gap) -> None:
        """A position that was never stored is no loss: a new pipeline starts at what there is."""
        owner = self._owned.owner_of(gap.source)
        if position_key(gap.source) in owner.checkpoint.positions:
            facts = gap.source._asdict()
            if (lost := gap.start - gap.position) > 0:
                expired = owner.shard.totals.expired
                expired[gap.source.topic] = expired.get(gap.source.topic, 0) + lost
                log.error("records expired before they were read", extra=facts | {"records": lost})
                owner.figures.status.note_news()
            else:
                log.warning("an input is shorter than it was; reading it all", extra=facts)
        owner.move_to(gap.source, gap.start)
