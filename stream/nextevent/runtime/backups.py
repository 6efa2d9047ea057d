"""Backing up and restoring an embedded state folder.

Both hold the folder's lock throughout, so they raise StateError while anything else uses it.
Neither replaces what exists, and neither leaves a partial result under the final name.
"""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from nextevent.errors import InputError, StateError
from nextevent.runtime.embedded import DATABASE
from nextevent.state.backup import read_backup, write_backup
from nextevent.state.folder import StateFolder, require_state
from nextevent.state.store import MB, Store, StoreMemory

_MEMORY = 64 * MB


def back_up(state: Path, file: Path, report: Callable[[int], None]) -> int:
    """Blocks until the file is on the disk. Returns the number of records."""
    require_state(state)
    if file.exists():
        raise InputError(f"{file} already exists. Remove it, or choose another name.")
    with (
        closing(StateFolder(state, "embedded")),
        closing(Store(state / DATABASE, StoreMemory(_MEMORY))) as store,
    ):
        return write_backup(store.scan(), file, report)


def restore(file: Path, state: Path, report: Callable[[int], None]) -> int:
    """The database appears only when it is whole. Returns the number of records."""
    draft = state / f"{DATABASE}.partial"
    count = 0
    with closing(StateFolder(state, "embedded")):
        if (state / DATABASE).exists():
            raise StateError(f"{state} already holds state. Restore into a new or empty folder.")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            with closing(Store(draft, StoreMemory(_MEMORY))) as store:
                for writes in read_backup(file, report):
                    store.write(writes)
                    count += len(writes)
                store.sync()
            draft.rename(state / DATABASE)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return count
