"""The runtime without a broker: one shard, in one process.

What the shard does in a transaction reaches the store in one atomic write. If anything fails, the
shard is built again from the store, so its memory is never ahead of what is stored.

Background work, such as a recount, a training or a fold, is finished before a call returns, so
results never depend on timing. A server cannot wait for that, and asks for it a step at a time.
"""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Literal, Self

from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.fit import misfit_of
from nextevent.core.catalogue.guards import Guard
from nextevent.core.catalogue.ledger import Change, updates
from nextevent.core.events import Batch, Listing
from nextevent.core.questions import Request
from nextevent.core.records import Emitted
from nextevent.errors import StateError
from nextevent.runtime import remembering
from nextevent.runtime.engine import Engine, Guests
from nextevent.runtime.memory import Memory
from nextevent.runtime.shard import Shard
from nextevent.runtime.training import Trainer
from nextevent.settings import Settings
from nextevent.settings.registry import NEXT
from nextevent.settings.stored import OF_STATE, StoredSettings, changes_between, to_store
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.folder import DATABASE, StateFolder, require_state
from nextevent.state.purge import Purger
from nextevent.state.store import Store
from nextevent.state.syncing import Syncer
from nextevent.temporary import temporary_folder

Use = Literal["batch", "serving", "reading", "studying"]
"""A server counts the dashboard's slices, and does background work itself.

Reading changes no file. A study is a batch that counts those slices too.
"""


class Embedded:
    """With no state folder it uses a temporary one, so that memory is bounded all the same."""

    def __init__(
        self,
        settings: Settings,
        state: Path | None = None,
        use: Use = "batch",
        report_progress: Callable[[str, float], None] = lambda work, share_done: None,
        only_placement: str | None = None,
        guests: Guests | None = None,
    ) -> None:
        """`report_progress` hears of any counting or training that must come first.

        The settings in force are `engine.settings`: those given, over those that the state has
        stored. With `only_placement`, nothing is counted or trained for any other, nor for `next`.
        """
        self.durable = state is not None and use != "reading"
        self.changes: list[str] = []
        """What this start has changed in the stored settings, in sentences."""
        self._use = use
        self._process = os.getpid()

        def build_engine(stored: StoredSettings | None) -> Engine:
            in_force = remembering.in_force(settings, stored, OF_STATE)
            with remembering.explaining(in_force):
                return Engine(in_force, use in ("serving", "studying"), guests, use == "serving")

        # For a new state this comes first, so that bad settings leave no folder behind.
        engine = None if state and (state / DATABASE).exists() else build_engine(None)
        with ExitStack() as resources:
            folder = None
            if state is None:
                state = resources.enter_context(temporary_folder())
            elif use == "reading":
                require_state(state)
            else:
                folder = StateFolder(state, "embedded")
                resources.callback(folder.close)
            memory = Memory(settings.limits.cache_mb).store
            self.store = Store(
                state / DATABASE, memory, durable=self.durable, read_only=use == "reading"
            )
            resources.callback(self.store.close)
            self._syncer = resources.enter_context(closing(Syncer(self.store)))
            stored = remembering.stored_in(self.store)
            self.engine = engine if engine and not stored else build_engine(stored)
            if only_placement:
                self.engine.start_only(only_placement)
            self._check_unit()
            self._load_catalogue()
            self._load_campaigns()
            with remembering.explaining(self.engine.settings):
                self.engine.catalogue_file.check()
            if folder:
                self._store_settings(stored, folder)
            self._shard = Shard(self.engine, self.store)
            self._trainer = Trainer(self.engine)
            self.purger = Purger(self.store)
            self._release = weakref.finalize(self, _release, resources.pop_all(), self._process)
        try:
            self.store_catalogue_file()
            if use != "reading":
                self._get_ready(report_progress)
        except BaseException:
            self._release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def shard(self) -> Shard:
        if not self._release.alive:
            raise StateError("This predictor is closed. Create another.")
        return self._shard

    @property
    def has_pending_work(self) -> bool:
        """Whether `maintain` would get on with something."""
        return self.shard.has_pending_work or self._trainer.is_at_work or bool(self.shard.untrained)

    def process(self, batch: Batch) -> Emitted:
        """Apply a batch and store it, wholly or not at all."""
        self.store_catalogue_file()
        with self.transaction():
            return self.shard.process(batch)

    @contextmanager
    def transaction(self) -> Iterator[Writes]:
        """Store what the shard does inside, and any writes of the caller's, in one atomic write."""
        with self._atomically() as writes:
            yield writes
        if self._use in ("batch", "studying"):
            while self.has_pending_work:
                self.maintain()
            if self.durable and self.purger.is_due:
                self.purger.purge()

    @contextmanager
    def backfilling(self) -> Iterator[None]:
        """For transactions that hold only backfill, which can then be counted in bulk."""
        self.shard.expect_backfill(True)
        try:
            yield
        finally:
            self._shard.expect_backfill(False)
        # The journal must give back the memory that it was lent.
        while self.shard.journal.is_long:
            self.maintain()

    def answer(self, request: Request) -> bytes:
        """As `Shard.answer`. The first for a placement may have to count and train."""
        self.store_catalogue_file()
        if request.placement != NEXT:
            self.engine.start_placement(request.placement)
            while self.has_pending_work:
                self.maintain()
        return self.shard.answer(request)

    def update_catalogue(self, listings: Iterable[Listing]) -> None:
        """Each changes the fields that it gives, after any change that the file has had."""
        self.follow_catalogue_file()
        changes = updates(listings)
        self.engine.catalogue.succession.check(changes)
        self.change_catalogue(changes)

    @property
    def catalogue_misfit(self) -> str | None:
        """What to tell the user, if the catalogue is not of the items that have been learned."""
        population = self.shard.population.counts.view
        return misfit_of(self.engine.catalogue, population, self.engine.vocabulary)

    @property
    def idle_guards(self) -> list[Guard]:
        """Those that name an item which neither the events nor the catalogue have had."""
        catalogue = self.engine.catalogue
        items = chain(self.engine.vocabulary.names, catalogue.listings)
        return [each for each in catalogue.guards.unmatched(items, ()) if not each.is_category]

    def follow_catalogue_file(self) -> None:
        """Store what has changed in it, if anything. A forked child may store nothing."""
        if self._process == os.getpid():
            self.engine.catalogue_file.look()
            self.store_catalogue_file()

    def change_catalogue(self, changes: Iterable[Change]) -> None:
        """They are stored first, so that memory is never ahead."""
        records = self.engine.catalogue.ledger.records_for(changes)
        if records and self._use != "reading":
            with self._atomically() as writes:
                for key, record in records.items():
                    value = codec.LISTING.encode(record) if record else None
                    writes[codec.LISTINGS + key.encode()] = value
        self.engine.catalogue.take(records)
        while self._use in ("batch", "studying") and self._shard.side_table.is_due:
            self.maintain()

    def change_campaigns(self, campaigns: Mapping[str, Campaign | None]) -> None:
        """They have been checked. None deletes."""
        with self._atomically() as writes:
            writes |= codec.campaign_writes(campaigns)
        self.engine.catalogue.take_campaigns(campaigns)

    def store_catalogue_file(self) -> None:
        """What the engine has found new in it, if anything."""
        if self.engine.catalogue_file.has_news:
            with self.engine.catalogue_file.storing() as changes:
                self.change_catalogue(changes)

    def maintain(self) -> None:
        """Do a moment of background work, and store it."""
        with self._atomically():
            self._trainer.step([self._shard])
            self._shard.maintain()

    def close(self) -> None:
        """Blocks until what was erased has left the disk."""
        try:
            if self._release.alive and self.durable and self._process == os.getpid():
                while self._shard.journal.holds_erased:
                    self._shard.journal.hurry()
                    self.maintain()
                self.purger.finish()
                self.store.sync()
        finally:
            self._release()

    def reload(self) -> None:
        """Forget what has not been stored."""
        self._shard.close()
        self._load_campaigns()
        self._shard = Shard(self.engine, self.store)

    @contextmanager
    def _atomically(self) -> Iterator[Writes]:
        if self._process != os.getpid():
            raise StateError(
                "This predictor was made before a fork, so what it learned here would be lost. "
                "Send the events to the process that made it, or make one with a state of its own."
            )
        shard = self.shard
        writes: Writes = {}
        try:
            yield writes
            writes = shard.take_writes() | writes
            self.store.write(writes)
        except BaseException:
            self.reload()
            raise
        self.purger.note_written(writes)
        # A server syncs before it answers.
        if self.durable and self._use != "serving":
            self._syncer.note_written()

    def _load_catalogue(self) -> None:
        self.engine.catalogue.take(
            {
                key.removeprefix(codec.LISTINGS).decode(): codec.LISTING.decode(value)
                for key, value in self.store.scan(codec.LISTINGS)
            }
        )

    def _load_campaigns(self) -> None:
        catalogue = self.engine.catalogue
        catalogue.take_campaigns(dict.fromkeys(catalogue.campaigns))
        catalogue.take_campaigns(codec.campaigns_in(self.store.scan(codec.CAMPAIGNS)))

    def _check_unit(self) -> None:
        held, wanted = remembering.unit_in(self.store), self.engine.domain.unit
        if held not in (None, wanted):
            raise StateError(
                f"{self.store.path.parent} was counted with {held}, not {wanted}. "
                "Leave those out, or `nextevent export` it and replay that into a new --state."
            )

    def _store_settings(self, stored: StoredSettings | None, folder: StateFolder) -> None:
        """The first write, so that a start that is refused leaves the state as it was."""
        settings = self.engine.settings
        new = to_store(settings, stored or StoredSettings(), OF_STATE)
        if stored:
            self.changes = changes_between(stored, new)
            if remembering.may_lose_history(stored, settings):
                self.changes += remembering.confirm_losses(stored, settings, [self.store])
        folder.note_database()
        unit = codec.UNIT.encode(self.engine.domain.unit)
        self.store.write({codec.UNIT_KEY: unit, remembering.KEY: remembering.STORED.encode(new)})
        if new != stored:
            self.store.sync()

    def _get_ready(self, report_progress: Callable[[str, float], None]) -> None:
        """Count and train as the models need, and apply what a restored backup had in flight."""
        shard = self._shard
        was_counting = shard.counts_in_bulk
        while not (self._use == "serving" and shard.can_serve):
            if shard.recounter.is_scanning:
                report_progress("Counting the population", shard.recounter.share_done)
            elif shard.untrained:
                report_progress("Training", shard.share_trained)
            elif shard.side_table.is_due:
                report_progress("Counting the population", 1.0)
            else:
                break
            self.maintain()
        # After counting in bulk, the journal holds the memory that serving needs.
        while was_counting and shard.journal.is_long:
            report_progress("Counting the population", 1.0)
            self.maintain()
        if shard.has_inbox:
            with self._atomically():
                shard.process_inbox()


_LEFT_TO_THE_PARENT: list[ExitStack] = []


def _release(resources: ExitStack, process: int) -> None:
    """A forked child must neither close the parent's store nor delete its temporary folder."""
    if process == os.getpid():
        resources.close()
    else:
        _LEFT_TO_THE_PARENT.append(resources)
