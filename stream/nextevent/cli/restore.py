"""`nextevent restore`: make the state of either runtime from any backup.

The folder or the pipeline must hold no state, so a restore never overwrites what was learned.
"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.display import progress
from nextevent.cli.options import with_settings
from nextevent.cli.places import State, folder_meant
from nextevent.settings import KafkaSettings, SecuritySettings, Settings


@with_settings(KafkaSettings, SecuritySettings)
def restore(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A file written by `backup`.")],
    state: State = None,
) -> None:
    """Make embedded state, or a Kafka pipeline of any --partitions, from a backup."""
    size = file.stat().st_size if file.is_file() else 0
    if folder := folder_meant(state, settings.kafka):
        from nextevent.runtime.lifecycle.restoring import restore_folder

        place = str(folder)
        with progress("Restoring", size) as advance:
            count = restore_folder(file, folder, lambda done: advance(done, ""))
    else:
        from nextevent.runtime.kafka.connection import Connection
        from nextevent.runtime.kafka.restore import restore_pipeline

        place = f"the pipeline {settings.kafka.prefix!r}"
        connection = Connection(settings.kafka, settings.security)
        with progress("Restoring", 2 * size) as advance:
            count = asyncio.run(restore_pipeline(connection, file, lambda done: advance(done, "")))
    print(f"Restored {count:,} subjects into {place}.")
