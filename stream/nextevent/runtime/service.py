"""What the HTTP server needs of a runtime, so that one API serves both of them.

`Standalone` in `embedded/` is one, and `Gateway` in `kafka/worker/` is the other. All methods are
called on the event loop, and only those that write wait for anything.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec
from msgspec import Struct

from nextevent.core.accuracy.totals import Totals
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.ledger import Change
from nextevent.core.events import Batch, Reason
from nextevent.core.population.view import PopulationView
from nextevent.core.records import Flag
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
    """The answer to posted events. A worker processes them later, and gives only two fields."""

    accepted: int
    rejected: list[Rejection]
    recommendations: list[msgspec.Raw] | None = None
    flags: list[Flag] = []
    ignored: dict[str, int] = {}
    """By reason: how many of the accepted events changed nothing."""


def origin_of(index: int) -> str:
    """The origin of the record at this place in a request. `index_in` is the inverse."""
    return f"http:{index}"


def index_in(origin: str) -> int:
    return int(origin.rpartition(":")[2])


class Service(Protocol):
    engine: Engine
    metrics: Metrics
    monitor: Monitor
    seconds_between_parts: float
    """How long a large write should pause after each part, so as not to queue ahead of others."""

    @property
    def population(self) -> PopulationView: ...

    @property
    def complete_statistics(self) -> int:
        """Those of which `population` is complete, as a mask."""

    async def submit(self, batch: Batch) -> Receipt:
        """Returns once the events are durable, or raises UnavailableError."""

    async def update_catalogue(self, changes: Sequence[Change]) -> None:
        """Returns once the changes are durable, or raises UnavailableError."""

    async def change_campaign(self, name: str, campaign: Campaign | None) -> None:
        """As `update_catalogue`, for a campaign that has been checked. None deletes."""

    def shards(self) -> Iterable[Shard]:
        """Those that this process holds now."""

    def shard_of(self, subject: str) -> Shard | None:
        """None if this process does not hold the subject now."""

    def owner_of(self, subject: str) -> str | None:
        """The address of the worker that last held it, unless that is this one and it does not."""

    def totals(self) -> Totals:
        """Of the whole pipeline."""

    def why_unhealthy(self) -> str | None:
        """Why it is unhealthy, if it is."""

    def why_not_ready(self) -> str | None:
        """Why it should get no requests now, if it should not."""


def count_refused_post(service: Service, cause: str) -> None:
    """For Prometheus and the dashboard. The pipeline's totals never hear of such a post."""
    service.metrics.refused_posts[cause] += 1
    service.monitor.unreported_posts[cause] += 1
