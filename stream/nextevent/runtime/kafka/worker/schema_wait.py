"""Keeps records from a worker's round until their schemas have been fetched.

A registry that is away makes no record bad. The input partition is put back to the first record
that lacks a schema, so its order holds and its stored position never passes that record. All other
inputs go on, as do records whose schemas are known, and the worker stays in its group.

A registry that answers and refuses will not stop by itself. The worker waits in the same way, but
in the end counts as unhealthy, and a restart reads the credentials again.
"""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping

from aiokafka import TopicPartition

from nextevent.errors import RegistryError
from nextevent.io.feeds import FeedDecoder
from nextevent.io.feeds.serialised import Schemas
from nextevent.io.feeds.serialised.framing import SchemaId, framed
from nextevent.io.feeds.serialised.registry import RegistryAwayError
from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.worker.inputs import Inputs
from nextevent.runtime.metrics import Metrics
from nextevent.settings import RegistrySettings, Settings
from nextevent.settings.loading import refuse_if_set

log = logging.getLogger(__name__)

# A registry usually answers within this, which saves fetching the records again.
_PATIENCE_SECONDS = 0.25
_RETRY_SECONDS = 1.0
_TRIES_BETWEEN_WARNINGS = 30


def schemas_for(settings: Settings) -> Schemas | None:
    """None without --schema-registry. Raises SettingsError."""
    if settings.registry.schema_registry:
        return Schemas(settings.registry, settings.records)
    names = RegistrySettings.__struct_fields__
    refuse_if_set(names, settings.by_name(), "without --schema-registry")
    return None


def schema_ids_in(record: Record, decoder: FeedDecoder) -> Iterator[SchemaId]:
    """Those that decoding it will need."""
    if record.value is None:
        return
    if value := framed(record.value, record.headers):
        yield value.schema_id
    has_wanted_key = record.key and decoder.mappings.needs_key
    if has_wanted_key and (key := framed(record.key or b"", record.headers, "key")):
        yield key.schema_id


class SchemaWait:
    def __init__(
        self, schemas: Schemas, decoders: Mapping[str, FeedDecoder], metrics: Metrics
    ) -> None:
        self.sources: set[TopicPartition] = set()
        """Those that have been put back."""
        self.refused_since: float | None = None
        """Since when every try has failed for another cause than that the registry is away."""
        self._schemas = schemas
        self._decoders = decoders
        self._metrics = metrics
        self._fetching: asyncio.Task[None] | None = None

    async def hold_back(self, fetched: dict[TopicPartition, list[Record]], inputs: Inputs) -> None:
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
                inputs.put_back(source, fetched[source][first].offset)
                self.sources.add(source)
                del fetched[source][first:]
                if not first:
                    del fetched[source]

        if self._fetching and self._fetching.done():
            self._fetching.result()
            self._fetching = None
            inputs.resume(self.sources)
            self.sources = set()

    def _lacking(
        self, source: TopicPartition, records: list[Record]
    ) -> Iterator[tuple[int, SchemaId]]:
        decoder = self._decoders.get(source.topic)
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
                self._metrics.waiting = str(error)
                is_away = isinstance(error, RegistryAwayError)
                self.refused_since = None if is_away else self.refused_since or time.monotonic()
                if failures % _TRIES_BETWEEN_WARNINGS == 0:
                    level = logging.WARNING if is_away else logging.ERROR
                    log.log(level, "waiting for the schema registry", extra={"cause": str(error)})
                failures += 1
            await asyncio.sleep(_RETRY_SECONDS)
        if failures:
            log.info("the schema registry is back")
        self._metrics.waiting = None
        self.refused_since = None
