"""What a partition tells those who watch it: Prometheus, the dashboards and the totals topic.

Prometheus is shown only totals that have been committed, so its counters never go back.
"""

import time

import msgspec
import numpy as np

from nextevent.core.accuracy.totals import Totals
from nextevent.runtime.kafka.client.reading import Fetched
from nextevent.runtime.kafka.client.sending import Keyed
from nextevent.runtime.kafka.worker.context import WorkerContext
from nextevent.runtime.monitor import Reporter
from nextevent.runtime.shard import Shard


class Figures:
    def __init__(self, shard: Shard, number: int, context: WorkerContext) -> None:
        self.status = Reporter(context.broadcast.monitor, number, context.address, shard.totals)
        self._shard = shard
        self._number = number
        self._context = context
        self._totals = _copy_of(shard.totals)
        """As they were last sent."""
        is_new = not (shard.totals.events or shard.totals.rejected or shard.totals.subjects)
        self._summary = msgspec.json.encode(shard.summary()) if is_new else b""
        """As it was last sent. A partition that has had nothing sends none."""
        self._waits: list[float] = []
        """How many milliseconds each event since the last tick took."""

    def note_commit(self, events: Fetched) -> None:
        self._context.metrics.totals[self._number] = self._totals
        now = time.time() * 1000
        produced = (record.timestamp for records in events.values() for record in records)
        self._waits += [now - each for each in produced if each is not None]

    def note_lag(self, lag: int) -> None:
        self._context.metrics.lag[self._number] = self.status.lag = lag

    def note_tick(self) -> None:
        metrics = self._context.metrics
        if self._waits:
            waits = np.maximum(0.0, self._waits)
            self._waits = []
            metrics.observe(waits)
            self.status.note(waits)
        metrics.recounted[self._number] = self.status.recounted = self._shard.share_ready

    def take_records(self) -> dict[str, Keyed]:
        """By topic: the status, and the totals if they have changed."""
        names = self._context.topology.names
        self._totals = _copy_of(self._shard.totals)
        records: dict[str, Keyed] = {names.status: self.status.take_records().items()}
        summary = msgspec.json.encode(self._shard.summary())
        if summary != self._summary:
            self._summary = summary
            records[names.totals] = [(b"%d" % self._number, summary)]
        return records


def _copy_of(totals: Totals) -> Totals:
    return msgspec.msgpack.decode(msgspec.msgpack.encode(totals), type=Totals)
