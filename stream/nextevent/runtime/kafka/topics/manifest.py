"""What all workers of a pipeline must agree on: the format, partitions, counts and settings.

The manifest topic has one partition and is never compacted. The first record under each key counts,
so agreeing needs no lock, and the answer never changes. It also notes which topics nextevent
created, and whether a restore is unfinished.
"""

from collections.abc import Iterable, Mapping
from contextlib import aclosing
from typing import Self, TypeVar

import msgspec

from nextevent.core.population.statistic import SUPPORTS
from nextevent.errors import StateError
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import read_topic, records_in
from nextevent.runtime.kafka.client.sending import send_to
from nextevent.runtime.kafka.topics.topology import TopicNames
from nextevent.state.codec import FORMAT

T = TypeVar("T")

LAYOUT_KEY = b"manifest"
POPULATION_KEY = b"population"
RESTORE_BEGUN_KEY = b"restore-begun"
RESTORE_ENDED_KEY = b"restore-ended"
CREATED_PREFIX = b"created "


class Layout(msgspec.Struct):
    format: int
    """That of the release that began the pipeline."""
    partitions: int = 0


class Population(msgspec.Struct):
    kinds: list[int]
    """The numbers of the statistics that the pipeline began with."""
    unit: str

    @property
    def mask(self) -> int:
        return sum(1 << number for number in set(self.kinds)) | SUPPORTS if self.kinds else 0


class Manifest:
    """The records as they stood when last read. Every method that waits may raise BrokerError."""

    def __init__(self, connection: Connection) -> None:
        self.records: dict[bytes, bytes] = {}
        self.connection = connection
        self._names = TopicNames.of(connection.kafka)

    @classmethod
    async def of(cls, connection: Connection) -> Self:
        """It has no records if there is no such pipeline. This creates nothing."""
        manifest = cls(connection)
        await manifest.read()
        return manifest

    @property
    def layout(self) -> Layout | None:
        return self._get(LAYOUT_KEY, Layout)

    @property
    def population(self) -> Population | None:
        """None until a worker has run, or a restore has begun."""
        return self._get(POPULATION_KEY, Population)

    @property
    def is_half_restored(self) -> bool:
        return RESTORE_BEGUN_KEY in self.records and RESTORE_ENDED_KEY not in self.records

    async def read(self) -> None:
        """Raises StateError if the topic holds another program's records, or a newer format's."""
        self.records = {}
        async for record in records_in(self.connection, self._names.manifest):
            self.records.setdefault(record.key or b"", record.value or b"")
        if self.records and not self.layout:
            raise self._foreign()
        if self.layout and self.layout.format > FORMAT:
            raise StateError(
                f"{self._names.changelog} holds state of format {self.layout.format}, and this "
                f"release reads up to format {FORMAT}. Upgrade nextevent."
            )

    async def propose(self, proposals: Mapping[bytes, object]) -> None:
        """Write those whose keys have no record yet. Another worker's may still come first."""
        if new := [each for each in as_json(proposals) if each[0] not in self.records]:
            await send_to(self.connection, self._names.manifest, 0, new)
            await self.read()

    async def until_written(self, key: bytes) -> None:
        """Waits for as long as it takes."""
        runs = read_topic(
            self.connection, self._names.manifest, follow=True, cure="Start a worker."
        )
        async with aclosing(runs):
            async for _, records in runs:
                if any(record.key == key for record in records):
                    return

    def _get(self, key: bytes, kind: type[T]) -> T | None:
        if key not in self.records:
            return None
        try:
            return msgspec.json.decode(self.records[key], type=kind)
        except msgspec.DecodeError:
            raise self._foreign() from None

    def _foreign(self) -> StateError:
        return StateError(f"{self._names.manifest} is not nextevent's. Choose another --prefix.")


def as_json(records: Mapping[bytes, object]) -> list[tuple[bytes, bytes]]:
    return [(key, msgspec.json.encode(value)) for key, value in records.items()]


def created_records(topics: Iterable[str]) -> dict[bytes, object]:
    """Notes that nextevent created these topics, so that `reset` may delete them."""
    return {CREATED_PREFIX + topic.encode(): True for topic in sorted(topics)}


def created_topics(keys: Iterable[bytes]) -> set[str]:
    return {k.removeprefix(CREATED_PREFIX).decode() for k in keys if k.startswith(CREATED_PREFIX)}
