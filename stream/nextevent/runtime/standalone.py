"""The embedded runtime as a service. Requests that wait together share one write and one sync."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np

from nextevent.evaluation.totals import Totals
from nextevent.events import Batch, Listing
from nextevent.population.view import PopulationView
from nextevent.runtime import monitor
from nextevent.runtime.embedded import Embedded
from nextevent.runtime.metrics import Metrics
from nextevent.runtime.service import Receipt, Rejection, UnavailableError, index_in
from nextevent.runtime.shard import Shard
from nextevent.settings import milliseconds

# Reads are answered between slices, so this bounds how long they wait.
_SLICE = 32
_MAINTENANCE_SECONDS = 0.25


class _Job(NamedTuple):
    batch: Batch
    listings: Sequence[Listing]
    arrived: float
    answer: "asyncio.Future[Receipt]"


class Standalone:
    """`run` returns after `stop`, and raises on a bug or a failed write."""

    def __init__(self, runtime: Embedded) -> None:
        self.engine = runtime.engine
        self.metrics = Metrics(lambda: self.why_unhealthy() is None)
        self.metrics.totals[0] = runtime.shard.totals
        self.monitor = monitor.Monitor()
        for key, value in runtime.store.scan(monitor.PREFIX):
            self.monitor.take(key, value)
        self._runtime = runtime
        self._reporter = monitor.Reporter(self.monitor, 0, "", runtime.shard.totals)
        self._jobs: list[_Job] = []
        self._wake, self._stopping = asyncio.Event(), False
        self._progress_at = time.monotonic()

    @property
    def population(self) -> PopulationView:
        return self._runtime.shard.population.counts.view

    def shards(self) -> Iterable[Shard]:
        return [self._runtime.shard]

    def shard_of(self, subject: str) -> Shard:
        return self._runtime.shard

    def owner_of(self, subject: str) -> None:
        return None

    def totals(self) -> Totals:
        return self._runtime.shard.totals

    def why_unhealthy(self) -> str | None:
        idle = time.monotonic() - self._progress_at
        is_stuck = idle * 1000 > milliseconds(self.engine.settings.worker.stall_timeout)
        return f"Nothing has been written for {idle:.0f} s." if is_stuck else None

    def why_not_ready(self) -> str | None:
        return "Stopping." if self._stopping else None

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def submit(self, batch: Batch, listings: Sequence[Listing] = ()) -> Receipt:
        if self._stopping:
            raise UnavailableError("The server is stopping.")
        job = _Job(batch, listings, time.monotonic(), asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._wake.set()
        return await asyncio.shield(job.answer)

    async def update_catalogue(self, changes: Sequence[Listing]) -> None:
        await self.submit(Batch.of([]), changes)

    async def run(self) -> None:
        while self._jobs or not self._stopping:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _MAINTENANCE_SECONDS)
            self._wake.clear()
            jobs, self._jobs = self._jobs, []
            try:
                await self._complete(jobs)
            except BaseException:
                self._stopping = True
                for job in jobs + self._jobs:
                    if not job.answer.done():
                        job.answer.set_exception(UnavailableError("The write failed."))
                raise
            self._progress_at = time.monotonic()

    async def _complete(self, jobs: list[_Job]) -> None:
        runtime, receipts = self._runtime, []
        if jobs:
            with runtime.transaction():
                receipts = [await self._process(job.batch) for job in jobs]
            if listings := [listing for job in jobs for listing in job.listings]:
                runtime.update_catalogue(listings)
            if runtime.durable:
                await asyncio.to_thread(runtime.store.sync)
        for job, receipt in zip(jobs, receipts, strict=True):
            job.answer.set_result(receipt)
            waits = np.full(len(job.batch.events), 1000 * (time.monotonic() - job.arrived))
            self.metrics.observe(waits)
            self._reporter.note(waits)
        self._reporter.lag = self.metrics.lag[0] = sum(len(job.batch.events) for job in self._jobs)
        if self._reporter.is_due or self._stopping:
            runtime.store.write(records := self._reporter.take_records())
            for key, value in records.items():
                self.monitor.take(key, value)
        runtime.maintain()

    async def _process(self, batch: Batch) -> Receipt:
        lists, rejected, flags = [], [], []
        for piece in batch.pieces(_SLICE):
            emitted = self._runtime.shard.process(piece)
            lists += [msgspec.Raw(line) for block in emitted.lines for line in block.splitlines()]
            rejected += [
                Rejection(index_in(r.origin), r.reason, r.detail) for r in emitted.rejected
            ]
            flags += emitted.flags
            await asyncio.sleep(0)
        return Receipt(len(batch.events) - len(rejected), rejected, lists, flags)
