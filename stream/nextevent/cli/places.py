"""What `backup`, `export`, `lists` and `reset` share: where the state is, and a snapshot of it.

Embedded state is named by `--state`. Without that, it is the Kafka pipeline at `--broker`.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from nextevent.cli.display import progress
from nextevent.errors import InputError, StateError
from nextevent.settings import KafkaSettings, SecuritySettings, Settings
from nextevent.settings.loading import refuse_ignored
from nextevent.settings.options import OPTIONS

if TYPE_CHECKING:
    from nextevent.runtime.backups.snapshot import Snapshot

T = TypeVar("T")
State = Annotated[
    Path | None, typer.Option(help="An embedded state folder. Without it: the pipeline on Kafka.")
]


def folder_meant(state: Path | None, settings: Settings) -> Path | None:
    """None for Kafka.

    Beside a worker, NEXTEVENT_STATE is its cache, so the broker wins over that.
    """
    kafka = settings.kafka
    if state is not None:
        of_kafka = (
            o.name for o in OPTIONS.values() if o.group in (KafkaSettings, SecuritySettings)
        )
        refuse_ignored(settings, of_kafka, "with --state, which names embedded state")
    names_a_pipeline = (kafka.broker, kafka.prefix) != (
        KafkaSettings().broker,
        KafkaSettings().prefix,
    )
    if state is None and not names_a_pipeline and (variable := os.environ.get("NEXTEVENT_STATE")):
        return Path(variable)
    return state


def no_pipeline(settings: Settings) -> StateError:
    return StateError(
        f"The pipeline {settings.kafka.prefix!r} at {settings.kafka.broker} holds no "
        "state. Check --prefix, or give --state for an embedded folder."
    )


def require_new(file: Path) -> None:
    if file.exists():
        raise InputError(f"{file} already exists. Remove it, or choose another name.")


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
        async with snapshot_of_pipeline(
            connection, lambda: progress("Reading the changelog", None)
        ) as snapshot:
            if snapshot is None:
                raise no_pipeline(settings)
            return use(snapshot)

    return asyncio.run(run())


def write_backup_of(snapshot: "Snapshot", file: Path) -> None:
    from nextevent.state.backup import write_backup

    with progress("Backing up", None) as advance:
        count = write_backup(snapshot.records(), file, lambda n: advance(n, f"{n:,} records"))
    print(f"Wrote {count:,} records, of {snapshot.subject_count():,} subjects, to {file}.")
