"""`nextevent restore`: make the state of either runtime from any backup.

A restore appears whole or not at all, overwrites no state unasked, and brings back nobody whose
erasure it can know of.
"""

import asyncio
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.cli.places import State, folder_meant
from nextevent.display.terminal import progress, tell
from nextevent.errors import InputError
from nextevent.settings import Settings


@with_settings(KAFKA, first=PIPELINE)
def restore(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A file written by `backup`.")],
    state: State = None,
    erasures_from: Annotated[
        list[Path] | None,
        typer.Option(help="A newer state folder or backup. Whoever it has erased is left out."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Replace what --state holds, but keep its erasures.")
    ] = False,
) -> None:
    """Make embedded state, or a Kafka pipeline of any --partitions, from a backup."""
    size = file.stat().st_size if file.is_file() else 0
    newer = erasures_from or []
    if folder := folder_meant(state, settings):
        from nextevent.runtime.backups.restoring import restore_folder

        place = str(folder)
        with progress("Restoring", size) as advance:
            restored = restore_folder(file, folder, newer, yes, advance)
    else:
        from nextevent.runtime.kafka.tools.restore import restore_pipeline

        if yes:
            raise InputError("--yes replaces only embedded state. For a pipeline, first run reset.")
        place = f"the pipeline {settings.kafka.prefix!r}"
        with progress("Restoring", 2 * size) as advance:
            restored = asyncio.run(restore_pipeline(settings, file, newer, advance))
    print(f"Restored {restored.subjects:,} subjects into {place}.")
    for change in restored.changes:
        tell(change)
    if math.isfinite(restored.erasures_end):
        end = datetime.fromtimestamp(restored.erasures_end / 1000, UTC)
        tell(
            f"Its erasures end at {end:%Y-%m-%d %H:%M} UTC. If there were later ones, send them "
            "again, or restore with --erasures-from and a newer state or backup."
        )
