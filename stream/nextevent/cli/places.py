"""Where a command's state is, how to take a snapshot of it, and what to say meanwhile.

Embedded state is named by `--state`. Without that, it is the Kafka pipeline at `--broker`.
"""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from nextevent.cli.options import KAFKA
from nextevent.display.terminal import progress, tell
from nextevent.errors import StateError
from nextevent.settings import Settings
from nextevent.settings.loading import refuse_ignored

if TYPE_CHECKING:
    from nextevent.runtime.backups.snapshot import Snapshot

T = TypeVar("T")
_SECONDS_BETWEEN_NOTES = 10
CHANGELOG_BAR = partial(progress, "Reading the changelog", None)
State = Annotated[
    Path | None, typer.Option(help="An embedded state folder. Without it: the pipeline on Kafka.")
]


def folder_meant(state: Path | None, settings: Settings) -> Path | None:
    """None for Kafka.

    Beside a worker, NEXTEVENT_STATE is its cache, so the broker wins over that.
    """
    if state is not None:
        refuse_ignored(settings, KAFKA, "with --state, which names embedded state")
        return state
    names_a_pipeline = not settings.intent.given.isdisjoint(("broker", "prefix"))
    variable = os.environ.get("NEXTEVENT_STATE")
    return Path(variable) if variable and not names_a_pipeline else None


def no_pipeline(settings: Settings) -> StateError:
    return StateError(
        f"The pipeline {settings.kafka.prefix!r} at {settings.kafka.broker} holds no "
        "state. Check --prefix, or give --state for an embedded folder."
    )


def recount_teller() -> Callable[[str, float], None]:
    """Says how far a recount or a training has come, every few seconds, unless it is short."""
    told_at = time.monotonic()

    def report(work: str, share_done: float) -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _SECONDS_BETWEEN_NOTES:
            told_at = time.monotonic()
            tell(f"{work} from the stored histories: {share_done:.0%}")

    return report


def with_snapshot(settings: Settings, state: Path | None, use: Callable[["Snapshot"], T]) -> T:
    """Whatever holds the state may be running."""
    if folder := folder_meant(state, settings):
        from nextevent.runtime.backups.snapshot import snapshot_of_folder

        with snapshot_of_folder(folder) as snapshot:
            return use(snapshot)

    from nextevent.runtime.kafka.tools.snapshot import snapshot_of_pipeline
    from nextevent.runtime.kafka.topics.stored_settings import connection_to_pipeline

    async def run() -> T:
        connection = await connection_to_pipeline(settings)
        async with snapshot_of_pipeline(connection, CHANGELOG_BAR) as snapshot:
            if snapshot is None:
                raise no_pipeline(settings)
            return use(snapshot)

    return asyncio.run(run())


def write_backup_of(snapshot: "Snapshot", file: Path) -> None:
    from nextevent.state.backup import write_backup

    with progress("Backing up", None) as advance:
        count = write_backup(snapshot.records(), file, lambda n: advance(n, f"{n:,} records"))
    print(f"Wrote {count:,} records, of {snapshot.subject_count():,} subjects, to {file}.")
