"""Keeps records from a worker's round until their schemas have been fetched.

A registry that is away makes no record bad. The input partition is put back to the first record
that lacks a schema, so its order holds and its stored position never passes that record. All other
inputs go on, as do records whose schemas are known, and the worker stays in its group.

A registry that answers and refuses will not stop by itself. The worker waits in the same way, but
in the end counts as unhealthy, and a restart reads the credentials again.
"""

import asyncio
import logging
from collections.abc import Iterator

from aiokafka import TopicPartition

from nextevent.errors import RegistryError
from nextevent.io.feeds.serialised import Schemas
from nextevent.io.feeds.serialised.framing import SchemaId
from nextevent.io.feeds.serialised.registry import RegistryAwayError
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.reading import Fetched, Reader
from nextevent.runtime.kafka.exchange.events import schema_ids_in
from nextevent.runtime.kafka.worker.context import WorkerContext

log = logging.getLogger(__name__)

# A registry usually answers within this, which saves fetching the records again.
_PATIENCE_SECONDS = 0.25
_RETRY_SECONDS = 1.0
_TRIES_BETWEEN_WARNINGS = 30


class SchemaWait:
    def __init__(self, schemas: Schemas, context: WorkerContext) -> None:
        self._schemas = schemas
        self._context = context
        self._put_back: set[TopicPartition] = set()
        self._fetching: asyncio.Task[None] | None = None

    async def hold_back(self, fetched: Fetched, inputs: Reader) -> None:
        """Leave in `fetched` only what can be decoded now. Call it in every round."""
        self._schemas.forget_unknown()
        lacking = {source: list(self._lacking(source, each)) for source, each in fetched.items()}
        wanted = {schema_id: None for each in lacking.values() for _, schema_id in each}
        if wanted and not self._fetching:
            self._fetching = asyncio.create_task(self._fetch(list(wanted)))
            await asyncio.wait([self._fetching], timeout=_PATIENCE_SECONDS)

        for source, needs in lacking.items():
            first = next((index for index, each in needs if self._schemas.lacks(each)), None)
            if first is not None:
                inputs.seek(source, fetched[source][first].offset)
                inputs.pause(source)
                self._put_back.add(source)
                del fetched[source][first:]
                if not first:
                    del fetched[source]

        if self._fetching and self._fetching.done():
            self._fetching.result()
            self._fetching = None
            inputs.resume(*self._put_back & inputs.assignment())
            self._put_back.clear()
        # A restart would not bring the registry back, so waiting for it is not being stuck.
        for source in self._put_back:
            self._context.health.note_progress(self._context.topology.owner_of(source))

    def _lacking(
        self, source: TopicPartition, records: list[Record]
    ) -> Iterator[tuple[int, SchemaId]]:
        decoder = self._context.decoders.get(source.topic)
        if decoder and decoder.opener.has_registry:
            for index, record in enumerate(records):
                for schema_id in filter(self._schemas.lacks, schema_ids_in(record, decoder)):
                    yield index, schema_id

    async def _fetch(self, schema_ids: list[SchemaId]) -> None:
        """Returns only once the registry has answered for all."""
        failures = 0
        while True:
            try:
                await asyncio.to_thread(self._schemas.fetch, schema_ids)
                break
            except RegistryError as error:
                self._context.metrics.waiting = str(error)
                is_away = isinstance(error, RegistryAwayError)
                self._context.health.note_refusal(None if is_away else str(error))
                if failures % _TRIES_BETWEEN_WARNINGS == 0:
                    level = logging.WARNING if is_away else logging.ERROR
                    log.log(level, "waiting for the schema registry", extra={"cause": str(error)})
                failures += 1
            await asyncio.sleep(_RETRY_SECONDS)
        if failures:
            log.info("the schema registry is back")
        self._context.metrics.waiting = None
        self._context.health.note_refusal(None)
