"""The embedded runtime as a service, for `serve`.

Requests that wait together share one write and one sync. A large request is applied a slice at a
time, in turns with the others and over several writes, so that nobody waits long for it.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from nextevent.core.accuracy.totals import Totals
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.ledger import Change
from nextevent.core.events import Batch
from nextevent.core.population.view import PopulationView
from nextevent.runtime import monitor
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.metrics import Metrics
from nextevent.runtime.purging import Purging
from nextevent.runtime.service import Receipt, Rejection, UnavailableError, index_in
from nextevent.runtime.shard import Shard
from nextevent.settings import milliseconds

# Reads are answered between slices, and other writes between turns.
_SLICE_SECONDS = 0.002
_MOST_EVENTS_A_SLICE = 64
_TURN_SECONDS = 0.05
_CHANGES_A_TURN = 1024
_MAINTENANCE_SECONDS = 0.25


class _Job:
    """One request, and how far it has come."""

    def __init__(self, batch: Batch, changes: Sequence[Change] = ()) -> None:
        self.batch = batch
        self.changes = changes
        self.campaigns: dict[str, Campaign | None] = {}
        self.arrived = time.monotonic()
        self.answer: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self.lists: list[msgspec.Raw] = []
        self.receipt = Receipt(len(batch.events), [], self.lists)
        self.events_done = 0
        self.slice_length = 2

    @property
    def is_done(self) -> bool:
        return self.events_done == len(self.batch.events) and not self.changes


class Standalone:
    """`run` returns after `stop`, and raises on a bug or a failed write."""

    seconds_between_parts = 0.0

    def __init__(self, runtime: Embedded) -> None:
        self.engine = runtime.engine
        self.metrics = Metrics(lambda: self.why_unhealthy() is None)
        self.metrics.totals[0] = runtime.shard.totals
        self.monitor = monitor.Monitor()
        for key, value in runtime.store.scan(monitor.PREFIX):
            self.monitor.take(key, value)
        self._runtime = runtime
        self._stall_ms = milliseconds(self.engine.settings.worker.stall_timeout)
        self._reporter = monitor.Reporter(self.monitor, 0, "", runtime.shard.totals)
        self._jobs: deque[_Job] = deque()
        self._wake = asyncio.Event()
        self._stopping = False
        self._progress_at = time.monotonic()
        self._purging = Purging(runtime.purger)

    @property
    def population(self) -> PopulationView:
        return self._runtime.shard.population.counts.view

    @property
    def complete_statistics(self) -> int:
        return self._runtime.shard.recounter.complete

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
        return (
            f"Nothing has been written for {idle:.0f} s." if idle * 1000 > self._stall_ms else None
        )

    def why_not_ready(self) -> str | None:
        return "Stopping." if self._stopping else None

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def submit(self, batch: Batch) -> Receipt:
        return await self._until_done(_Job(batch))

    async def update_catalogue(self, changes: Sequence[Change]) -> None:
        await self._until_done(_Job(Batch.of([]), changes))

    async def change_campaign(self, name: str, campaign: Campaign | None) -> None:
        job = _Job(Batch.of([]))
        job.campaigns[name] = campaign
        await self._until_done(job)

    async def _until_done(self, job: _Job) -> Receipt:
        if self._stopping:
            raise UnavailableError("The server is stopping.")
        self._jobs.append(job)
        self._wake.set()
        return await asyncio.shield(job.answer)

    async def run(self) -> None:
        taken: list[_Job] = []
        try:
            while self._jobs or not self._stopping:
                await self._wait_for_work()
                taken = []
                if self._jobs:
                    await self._take_turn(taken)
                self._report()
                self._maintain()
                self._progress_at = time.monotonic()
        except BaseException:
            self._stopping = True
            for job in [*taken, *self._jobs]:
                if not job.answer.done():
                    job.answer.set_exception(UnavailableError("The write failed."))
            raise
        finally:
            await self._purging.wait()

    async def _wait_for_work(self) -> None:
        if not self._jobs:
            # Even with background work to do, leave a moment for the requests that only read.
            seconds = 0.005 if self._runtime.has_pending_work else _MAINTENANCE_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._wake.wait()
        self._wake.clear()

    async def _take_turn(self, taken: list[_Job]) -> None:
        """Work on the waiting jobs in rotation, store it all, and answer those that are done."""
        runtime = self._runtime
        deadline = time.monotonic() + _TURN_SECONDS
        with runtime.transaction():
            while self._jobs and time.monotonic() < deadline:
                job = self._jobs[0]
                self._apply_slice(job)
                if job.events_done == len(job.batch.events):
                    taken.append(self._jobs.popleft())
                else:
                    self._jobs.rotate(-1)
                await asyncio.sleep(0)
        for job in taken:
            if job.campaigns:
                runtime.change_campaigns(job.campaigns)
            if job.changes:
                runtime.change_catalogue(job.changes[:_CHANGES_A_TURN])
                job.changes = job.changes[_CHANGES_A_TURN:]
        if runtime.durable:
            await asyncio.to_thread(runtime.store.sync)
        for job in taken:
            if not job.is_done:
                self._jobs.append(job)
                continue
            job.answer.set_result(job.receipt)
            waits = np.full(len(job.batch.events), 1000 * (time.monotonic() - job.arrived))
            self.metrics.observe(waits)
            self._reporter.note(waits)

    def _apply_slice(self, job: _Job) -> None:
        """Slices grow while they are quick, since one event can cost a thousand times another."""
        started = time.monotonic()
        piece = job.batch.piece(job.events_done, job.slice_length)
        shard = self._runtime.shard
        ignored_before = dict(shard.totals.ignored)
        emitted = shard.process(piece)
        if shard.totals.ignored != ignored_before:
            ignored = Counter(shard.totals.ignored) - Counter(ignored_before)
            job.receipt.ignored = ignored + Counter(job.receipt.ignored)
        job.events_done += len(piece.events)
        job.lists += map(msgspec.Raw, emitted.each_line())
        job.receipt.flags += emitted.flags
        job.receipt.accepted -= len(emitted.rejected)
        job.receipt.rejected += [
            Rejection(index_in(each.origin), each.reason, each.detail) for each in emitted.rejected
        ]
        is_quick = time.monotonic() - started < _SLICE_SECONDS
        job.slice_length = min(_MOST_EVENTS_A_SLICE, 2 * job.slice_length) if is_quick else 1

    def _report(self) -> None:
        waiting = sum(len(job.batch.events) - job.events_done for job in self._jobs)
        self._reporter.lag = self.metrics.lag[0] = waiting
        recounted = self._runtime.shard.share_ready
        self._reporter.recounted = self.metrics.recounted[0] = recounted
        if self._reporter.is_due or self._stopping:
            records = self._reporter.take_records()
            self._runtime.store.write(records)
            for key, value in records.items():
                self.monitor.take(key, value)

    def _maintain(self) -> None:
        runtime = self._runtime
        runtime.follow_catalogue_file()
        if runtime.has_pending_work:
            runtime.maintain()
        if runtime.durable:
            self._purging.tick()
