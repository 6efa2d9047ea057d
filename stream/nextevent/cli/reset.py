"""`nextevent reset`: clear a pipeline's topics.

It clears nothing unconfirmed or while a worker runs, backs the state up first, and keeps the inputs
unless asked.
"""

import asyncio
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.cli.outputs import require_new
from nextevent.cli.places import CHANGELOG_BAR, write_backup_of
from nextevent.errors import InputError
from nextevent.settings import Settings, milliseconds


@with_settings(KAFKA | {"keep_marks"}, first=PIPELINE)
def reset(
    settings: Settings,
    events: Annotated[bool, typer.Option("--events", help="Delete the input topics too.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    backup: Annotated[
        Path | None, typer.Option(help="Where to back up first. Default: PREFIX-TIME.backup.")
    ] = None,
    no_backup: Annotated[bool, typer.Option("--no-backup", help="Write no backup.")] = False,
) -> None:
    """Back up a pipeline, then delete its state and outputs. Workers start over from the events."""
    from nextevent.runtime.kafka.topics.stored_settings import with_pipeline_settings
    from nextevent.runtime.kafka.topics.topology import TopicNames

    if backup and no_backup:
        raise InputError("Give either --backup or --no-backup.")
    settings = asyncio.run(with_pipeline_settings(settings))
    names = TopicNames.of(settings.kafka)
    topics = [*names.outputs, names.assessments, *names.internal]
    if events:
        topics += [*names.events, names.catalogue]
    dated = Path(f"{settings.kafka.prefix}-{time.strftime('%Y%m%d-%H%M%S')}.backup")
    file = None if no_backup else backup or dated
    if file:
        require_new(file)
    if not yes:
        first = f"after a backup to {file}" if file else "with no backup"
        warning = f"This deletes {', '.join(topics)} at {settings.kafka.broker}, {first}."
        if not sys.stdin.isatty():
            raise InputError(f"{warning} Pass --yes to go ahead.")
        typer.confirm(f"{warning} Go ahead?", abort=True)
    asyncio.run(_reset(settings, topics, file))


async def _reset(settings: Settings, topics: list[str], file: Path | None) -> None:
    from nextevent.runtime.kafka.client.connection import Connection
    from nextevent.runtime.kafka.tools import reset as steps
    from nextevent.runtime.kafka.tools.snapshot import snapshot_of_pipeline

    connection = Connection(settings.kafka, settings.security)
    await steps.require_no_workers(connection)
    async with snapshot_of_pipeline(connection, CHANGELOG_BAR) as snapshot:
        if snapshot and file:
            write_backup_of(snapshot, file)
        if snapshot:
            keep_marks = settings.limits.keep_marks
            lifetime = milliseconds(keep_marks) if keep_marks else None
            await steps.carry_marks(connection, snapshot, lifetime)
            await steps.carry_settings(connection, lifetime)
    cleared = await steps.clear_state(connection, topics)
    deleted = ", ".join(cleared.deleted)
    print(f"Deleted {deleted}." if deleted else "There was nothing to delete.")
    if cleared.emptied:
        print(f"Emptied {', '.join(cleared.emptied)}, which nextevent did not create.")
    if cleared.kept:
        print(f"Kept {', '.join(cleared.kept)}, which nextevent did not create.")
