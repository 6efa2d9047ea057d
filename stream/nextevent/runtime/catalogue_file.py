"""Follows the --catalogue file, and holds the guards to the catalogue.

This only reads. A runtime asks it for the changes, once it has loaded the stored catalogue, and
stores them. A file that is refused changes nothing: at the start that is an error, if the file was
asked for, and at any other time the stored catalogue stays in force.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.catalogue.guards import Guard, near_match
from nextevent.core.catalogue.ledger import TRACE, Change
from nextevent.core.events import Listing, tidy
from nextevent.errors import InputError, SettingsError
from nextevent.io.catalogue import read_catalogue
from nextevent.settings import CATEGORY, Settings

log = logging.getLogger(__name__)

# A file that is being written lacks rows, and their products would leave and lose their updates.
_STILL_SECONDS = 0.25
_MOST_WAIT_SECONDS = 5
_LIKENESS_OF_A_SLIP = 0.8
_MOST_NAMED = 10

_Rows = dict[str, Listing]


class CatalogueFile:
    """With no --catalogue it only checks the guards against what is stored."""

    def __init__(
        self, settings: Settings, catalogue: Catalogue, is_remembered: bool, waits: bool
    ) -> None:
        """Raises InputError if the file cannot be read, unless its path `is_remembered`.

        If it `waits`, it reads a changed file only once that has been still for a moment.
        """
        self._path = Path(settings.items.catalogue) if settings.items.catalogue else None
        self._inputs = settings.inputs
        self._catalogue = catalogue
        self._is_required = self._path is not None and not is_remembered
        self._still_seconds = _STILL_SECONDS if waits else 0
        self._has_started = False
        self._rows: _Rows | None = None
        """Read, and not yet stored."""
        self._read_stamp = self._seen_stamp = self._stamp()
        """The file's time and size: when it was last read, and when it was last looked at."""
        self._seen_at = 0.0
        if self._is_required:
            self._rows = self._read()
        elif self._read_stamp:
            self._try_to_read()

    @property
    def has_news(self) -> bool:
        """Whether the runtime should be `storing`."""
        return self._rows is not None or not self._has_started

    def look(self) -> None:
        """Read the file again if it has changed."""
        stamp = self._stamp()
        if stamp != self._seen_stamp:
            self._seen_stamp = stamp
            self._seen_at = time.monotonic()
        if stamp != self._read_stamp and time.monotonic() - self._seen_at >= self._still_seconds:
            self._read_stamp = stamp
            self._try_to_read()

    async def until_stored(self) -> None:
        """Wait while the runtime has yet to store a change, so that an update comes after it."""
        deadline = time.monotonic() + _MOST_WAIT_SECONDS
        self.look()
        while (self.has_news or self._seen_stamp != self._read_stamp) and (
            time.monotonic() < deadline
        ):
            await asyncio.sleep(0.02)
            self.look()

    @contextmanager
    def storing(self) -> Iterator[list[Change]]:
        """Gives the changes to store. If that fails, they are offered again."""
        rows = self._rows
        yield self.check()
        self._has_started = True
        if self._rows is rows:
            self._rows = None

    def check(self) -> list[Change]:
        """The file's changes, less those of categories if a guard would then match nothing.

        Until the first are stored, raises SettingsError if that leaves a guard without a match.
        """
        ledger = self._catalogue.ledger
        if self._rows is not None:
            changes = self._changes_by(self._rows)
            if (unmatched := self._unmatched_guard(changes, self._rows)) is None:
                return changes
            if self._is_required and not self._has_started:
                raise SettingsError(unmatched.message(str(self._path)))
            log.error(
                "a guard matches nothing in the changed catalogue; keeping the last categories",
                extra={"flag": f"--{unmatched.guard.flag}"},
            )
            # A recall in the same file must not wait. New rows do: the guard may be meant for them.
            rows = {
                key: replace(row, category=ledger.filed[key].category)
                for key, row in self._rows.items()
                if key in ledger.filed
            }
            changes = self._changes_by(rows)
            if self._unmatched_guard(changes, rows) is None:
                return changes
        if not self._has_started and (unmatched := self._unmatched_guard([], ledger.filed)):
            raise SettingsError(unmatched.message("the stored catalogue"))
        return []

    def _changes_by(self, rows: _Rows) -> list[Change]:
        """Once running, a file with a cycle keeps the last `replaces`. A recall must not wait."""
        ledger = self._catalogue.ledger
        changes = ledger.changes_by_file(rows)
        try:
            self._catalogue.succession.check(changes)
        except InputError as error:
            if self._is_required and not self._has_started:
                raise InputError(f"{self._path}: {error}") from None
            log.error("the changed catalogue has a cycle, or two products that replace one")
            rows = {
                key: replace(row, replaces=ledger.filed.get(key, Listing(key)).replaces)
                for key, row in rows.items()
            }
            return ledger.changes_by_file(rows)
        return changes

    def _unmatched_guard(self, changes: list[Change], rows: _Rows) -> "_Unmatched | None":
        """The first that would match nothing after these changes, which a file of `rows` makes."""
        catalogue = self._catalogue
        # The rows alone nearly always do, and they are much quicker to go through.
        named = (row.item for row in rows.values()), {r.category or "" for r in rows.values()}
        if not catalogue.guards.all or not any(catalogue.guards.unmatched(*named)):
            return None
        items, categories = self._names_after(changes, rows)
        # An assortment's file lists all that is sold. Updates may be only the first of many, and so
        # may a clinic's names for some codes. There, only what looks like a slip is refused.
        is_assortment = catalogue.terms.is_assortment
        is_whole = bool(rows) if is_assortment else any(row.category for row in rows.values())
        categories.update(catalogue.terms.own_categories)
        for guard in catalogue.guards.unmatched(items, categories):
            if guard.is_category:
                if is_whole or near_match(guard.name, categories, _LIKENESS_OF_A_SLIP):
                    return _Unmatched(guard, items, categories)
            elif is_whole and is_assortment:
                return _Unmatched(guard, items, categories)
        return None

    def _names_after(self, changes: list[Change], rows: _Rows) -> tuple[set[str], set[str]]:
        """The items and the categories, with those of the products that have left."""
        ledger = self._catalogue.ledger
        records = ledger.records_for(changes)
        live: list[Listing] = [*rows.values(), *self._catalogue.from_events.values()]
        left: list[Listing] = []
        renamed = set()
        for key in {*ledger.traces, *ledger.listed}:
            before = ledger.standing(key)
            if after := records.get(key + TRACE) or before:
                (live if records.get(key, ledger.listed.get(key)) else left).append(after)
                if before and before.category != after.category:
                    renamed.add(before.category)
        # A product that left under a category's old name must not vouch for that name.
        categories = {each.category for each in live} | ({each.category for each in left} - renamed)
        return {each.item for each in (*live, *left)}, set(filter(None, categories))

    def _read(self) -> _Rows:
        assert self._path
        most = self._inputs.records.max_id_bytes
        rows = {}
        for row in read_catalogue(self._path, self._inputs).values():
            # Ids are composed as those of events and updates are, or one item would have two keys.
            if not row.key.isascii():
                store = row.store and tidy(row.store, most)
                row = replace(row, item=tidy(row.item, most), store=store)
            if row.replaces and not row.replaces.isascii():
                row = replace(row, replaces=tidy(row.replaces, most))
            rows[row.key] = row
        return rows

    def _try_to_read(self) -> None:
        try:
            rows = self._read()
        except InputError:
            log.warning("the changed catalogue cannot be read; keeping the last one")
            return
        # Otherwise it was written to meanwhile, and is read again.
        if self._stamp() == self._read_stamp:
            self._rows = rows

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size) if status else None


class _Unmatched(NamedTuple):
    """A guard that matches none of these items and categories."""

    guard: Guard
    items: set[str]
    categories: set[str]

    def message(self, place: str) -> str:
        return (
            f"--{self.guard.flag} {self.guard.given} matches nothing in {place}.{self._hint()} "
            "Correct it, or add a row for it to the catalogue."
        )

    def _hint(self) -> str:
        guard = self.guard
        if not guard.is_category and (item := near_match(guard.name, self.items)):
            return f" Did you mean {item}?"
        if category := near_match(guard.name, self.categories):
            return f" Did you mean {'' if guard.flag == 'predict' else CATEGORY}{category}?"
        some = ", ".join(sorted(self.categories)[:_MOST_NAMED])
        return f" Its categories: {some or 'none'}." if guard.is_category else ""
