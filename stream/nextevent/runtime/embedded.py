"""The runtime without a broker: one shard, in one process."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from nextevent.errors import StateError
from nextevent.events import Batch
from nextevent.records import Outputs
from nextevent.runtime.shard import Engine, Shard
from nextevent.settings import Settings
from nextevent.state.codec import Writes
from nextevent.state.folder import StateFolder
from nextevent.state.purge import Purger
from nextevent.state.store import Store

DATABASE = "subjects"


class Embedded:
    """With no state folder it uses a temporary one, so that memory is bounded all the same."""

    def __init__(self, settings: Settings, state: Path | None = None) -> None:
        self.durable = state is not None
        self._engine = Engine(settings)
        with ExitStack() as resources:
            if state is None:
                state = Path(tempfile.mkdtemp(prefix="nextevent-"))
                resources.callback(shutil.rmtree, state, ignore_errors=True)
            else:
                resources.callback(StateFolder(state, "embedded").release)
            self.store = Store(state / DATABASE, self._engine.store_memory, durable=self.durable)
            resources.callback(self.store.close)
            self._load()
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

    def process(self, batch: Batch, deliver: Callable[[Outputs], Writes] | None = None) -> Outputs:
        """Apply a batch wholly or not at all.

        `deliver` gets the outputs before anything is stored, and returns its own record of having
        them, which is stored in the same write.
        """
        shard = self.shard
        try:
            outputs, writes = shard.process(batch)
            self.store.write(writes | deliver(outputs) if deliver else writes)
        except BaseException:
            self._load()
            raise
        if self.durable and self._purger.is_due:
            self._purger.purge(self._purger.erasures)
        return outputs

    def close(self) -> None:
        try:
            if self._release.alive and self.durable:
                if self._purger.is_needed:
                    self._purger.purge(self._purger.erasures)
                self.store.sync()
        finally:
            self._release()

    def _load(self) -> None:
        self._shard = Shard(self._engine, self.store)
        self._purger = Purger(self.store, self._shard.totals)
