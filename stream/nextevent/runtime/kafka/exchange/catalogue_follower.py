"""Keeps a worker's catalogue equal to the topic, and puts the changes of its file there.

A worker knows only what it has read from the topic, even of its own file. It compares that file
with the filed rows once it has read to the topic's end, so of several workers with one file the
first stores a change, and the others find nothing new. The owner of partition 0 also writes the
underlays and traces that other producers leave out: see `topics.catalogue`.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing

from aiokafka import errors

from nextevent.core.decoding import EventDecoder
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.reading import Fetched, Reader
from nextevent.runtime.kafka.client.sending import Outbox, Sender
from nextevent.runtime.kafka.topics.catalogue import CatalogueTopic
from nextevent.runtime.kafka.topics.topology import Topology

log = logging.getLogger(__name__)

_MOST_RECORDS = 2048
_MOST_SENT = 8192
_FETCH_MS = 250
_SECONDS_BETWEEN_UNDERLAYS = 0.5
_SEND_SECONDS = 10


class CatalogueFollower:
    def __init__(self, engine: Engine, topology: Topology, on_progress: Callable[[], None]) -> None:
        """`on_progress` is called whenever it moves on while catching up."""
        self.topic = CatalogueTopic(topology.names.catalogue, EventDecoder(engine.settings.records))
        self.caught_up = asyncio.Event()
        """Set once it has all that the topic and the file held when it started."""
        self._engine = engine
        self._topology = topology
        self._on_progress = on_progress

    async def follow(self) -> None:
        """Runs until it is cancelled. After a failure it goes on from where it was.

        Raises if a guard matches nothing, or if it has a file and may not write to the topic.
        """
        while True:
            try:
                await self._read_on()
            except errors.TopicAuthorizationFailedError:
                raise
            except (errors.KafkaError, TimeoutError) as error:
                log.warning("lost the catalogue topic", extra={"cause": type(error).__name__})
            await asyncio.sleep(1)

    async def send_underlays(self, is_responsible: Callable[[], bool]) -> None:
        """Runs until it is cancelled.

        They need no transaction, since one that is late or repeated does no harm.
        """
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_UNDERLAYS)
            is_due = self.caught_up.is_set() and is_responsible()
            if is_due and (lacking := self.topic.lacking_underlays(_MOST_SENT)):
                self.topic.write_underlays(outbox := Outbox(), lacking)
                try:
                    await self._send(outbox)
                except (errors.KafkaError, TimeoutError) as error:
                    cause = type(error).__name__
                    log.warning("cannot write to the catalogue topic", extra={"cause": cause})
                    await asyncio.sleep(_SEND_SECONDS)
                else:
                    self.topic.note_sent(lacking)

    async def _read_on(self) -> None:
        file = self._engine.catalogue_file
        sources = self._topology.sources(self.topic.name)
        allowance = Allowance([self.topic.name])
        async with Reader(self._topology.connection, allowance, fetch_max_wait_ms=1000) as reader:
            reader.read_from({each: self.topic.read_to.get(each.partition, 0) for each in sources})
            while True:
                if file.has_news or not self.caught_up.is_set():
                    await self._read_to_the_end(reader)
                    await self._store_the_file()
                    await self._read_to_the_end(reader)
                    self.caught_up.set()
                self._take(await reader.fetch(_FETCH_MS, _MOST_RECORDS))
                # Records that are already at hand come without a pause for other tasks.
                await asyncio.sleep(0)
                file.look()

    async def _read_to_the_end(self, reader: Reader) -> None:
        async for fetched in reader.up_to(most=_MOST_RECORDS):
            self._take(fetched)

    def _take(self, fetched: Fetched) -> None:
        catalogue = self._engine.catalogue
        for source, records in fetched.items():
            campaigns = self.topic.campaigns
            catalogue.take(self.topic.take(source.partition, records))
            if self.topic.campaigns is not campaigns:
                catalogue.take_campaigns(self.topic.campaigns)
            self._note_progress()

    async def _store_the_file(self) -> None:
        with self._engine.catalogue_file.storing() as changes:
            for start in range(0, len(changes), _MOST_SENT):
                self.topic.write(outbox := Outbox(), changes[start : start + _MOST_SENT])
                await self._send(outbox)
                self._note_progress()

    async def _send(self, outbox: Outbox) -> None:
        async with aclosing(Sender(self._topology.connection)) as sender:
            await sender.send(outbox, _SEND_SECONDS)

    def _note_progress(self) -> None:
        if not self.caught_up.is_set():
            self._on_progress()
