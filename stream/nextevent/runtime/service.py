"""What the HTTP server needs of a runtime."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec
from msgspec import Struct

from nextevent.events import Batch, Listing, Reason
from nextevent.pipeline.totals import Totals
from nextevent.records import Flag
from nextevent.rules.population import Population
from nextevent.runtime.engine import Engine
from nextevent.runtime.metrics import Metrics
from nextevent.runtime.monitor import Monitor
from nextevent.runtime.shard import Shard


class UnavailableError(Exception):
    """The work could not be made durable now. Some of it may have been, so retry with event ids."""


class Rejection(Struct):
    """`index` is the record's place in the request, from 0."""

    index: int
    reason: Reason
    detail: str


class Receipt(Struct, omit_defaults=True):
    accepted: int
    rejected: list[Rejection]
    recommendations: list[msgspec.Raw] | None = None
    flags: list[Flag] = []


def origin_of(index: int) -> str:
    return f"http:{index}"


def index_in(origin: str) -> int:
    return int(origin.rpartition(":")[2])


class Service(Protocol):
    engine: Engine
    metrics: Metrics
    monitor: Monitor

    @property
    def population(self) -> Population: ...

    async def submit(self, batch: Batch) -> Receipt:
        """Returns once the events are durable."""

    async def update_catalogue(self, changes: Sequence[Listing]) -> None: ...

    def shards(self) -> Iterable[Shard]: ...

    def shard_of(self, subject: str) -> Shard | None:
        """None if this process does not hold the subject now."""

    def owner_of(self, subject: str) -> str | None:
        """The address of the other process that last held it."""

    def totals(self) -> Totals:
        """Of the whole pipeline."""

    def trouble(self) -> str | None:
        """Why it is unhealthy, if it is."""

    def unreadiness(self) -> str | None: ...
