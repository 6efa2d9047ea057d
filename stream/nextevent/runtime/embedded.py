"""The runtime without a broker: one shard, in one process.

What the shard does in a transaction reaches the store in one atomic write. If anything fails, the
shard is built again from the store, so its memory is never ahead of what is stored.
"""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from nextevent.errors import StateError
from nextevent.events import Batch, Listing
from nextevent.records import Emitted
from nextevent.runtime.engine import Engine
from nextevent.runtime.recount import ensure_statistics, stored_statistics
from nextevent.runtime.shard import Shard
from nextevent.settings import Settings
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.folder import StateFolder
from nextevent.state.purge import Purger
from nextevent.state.store import Store

DATABASE = "subjects"


class Embedded:
    """With no state folder it uses a temporary one, so that memory is bounded all the same."""

    def __init__(
        self,
        settings: Settings,
        state: Path | None = None,
        is_watched: bool = False,
        read_only: bool = False,
    ) -> None:
        """With `read_only`, no file of the state changes, and no event may be processed."""
        self.durable = state is not None and not read_only
        self.engine = Engine(settings, is_watched)
        with ExitStack() as resources:
            if state is None:
                state = Path(tempfile.mkdtemp(prefix="nextevent-"))
                resources.callback(shutil.rmtree, state, ignore_errors=True)
            else:
                resources.callback(StateFolder(state, "embedded").close)
            self.store = Store(
                state / DATABASE,
                self.engine.store_memory,
                durable=self.durable,
                read_only=read_only,
            )
            resources.callback(self.store.close)
            self._statistics = (stored_statistics if read_only else ensure_statistics)(
                self.engine, self.store
            )
            self.reload()
            listings = (codec.LISTING.decode(value) for _, value in self.store.scan(codec.LISTINGS))
            self.engine.catalogue.update({each.item: each for each in listings})
            self._release = weakref.finalize(self, resources.pop_all().close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def shard(self) -> Shard:
        if not self._release.alive:
            raise StateError("This predictor is closed. Create another.")
        return self._shard

    def process(self, batch: Batch) -> Emitted:
        """Apply a batch and store it, wholly or not at all."""
        with self.transaction():
            return self.shard.process(batch)

    @contextmanager
    def transaction(self) -> Iterator[Writes]:
        """Store what the shard does inside, and any writes of the caller's, in one atomic write."""
        shard = self.shard
        writes: Writes = {}
        try:
            yield writes
            self.store.write(shard.take_writes() | writes)
        except BaseException:
            self.reload()
            raise
        if self.durable and self._purger.is_due:
            self._purger.purge(self._purger.erasures)

    def update_catalogue(self, changes: Iterable[Listing]) -> None:
        """Each changes the fields that it gives, and is stored."""
        listings = self.engine.catalogue.amended(changes)
        with self.transaction() as writes:
            for item, listing in listings.items():
                writes[codec.LISTINGS + item.encode()] = codec.LISTING.encode(listing)
        self.engine.catalogue.update(listings)

    def maintain(self) -> None:
        """What would otherwise wait for the next event."""
        self.engine.follow_catalogue_file()
        if self.shard.journal.has_pending_work or (self.durable and self._purger.is_due):
            self._commit()

    def _commit(self) -> None:
        with self.transaction():
            pass

    def close(self) -> None:
        try:
            if self._release.alive and self.durable:
                while self._shard.journal.holds_erased:
                    self._shard.journal.hurry()
                    self._commit()
                if self._purger.is_needed:
                    self._purger.purge(self._purger.erasures)
                self.store.sync()
        finally:
            self._release()

    def reload(self) -> None:
        """Forget what has not been stored."""
        self._shard = Shard(self.engine, self.store, self._statistics)
        self._purger = Purger(self.store, self._shard.erasures)
