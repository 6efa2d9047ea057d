"""Purges one store in a thread, so that events and copying go on meanwhile."""

import asyncio

from nextevent.state.purge import Purger


class Purging:
    def __init__(self, purger: Purger) -> None:
        self._purger = purger
        self._running: asyncio.Future[None] | None = None
        self.note_written = self._purger.note_written

    def tick(self) -> None:
        """Start a purge if one is due. Raises what the last one raised."""
        if self._running and self._running.done():
            self._running.result()
            self._running = None
        if not self._running and self._purger.is_due:
            self._running = asyncio.ensure_future(asyncio.to_thread(self._purger.purge))

    async def finish(self) -> None:
        """Before a clean stop: get all that was erased off the disk."""
        if self._running:
            await self._running
        await asyncio.to_thread(self._purger.finish)

    async def wait(self) -> None:
        """Until no thread uses the store."""
        if self._running:
            await asyncio.wait([self._running])
