"""`nextevent restore`: make an embedded state folder from a backup.

The folder must be new or empty, so a restore never overwrites what was learned. The work is in
`runtime.backups`.
"""

from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.display import progress


def restore(
    file: Annotated[Path, typer.Argument(help="A file written by `backup`.")],
    state: Annotated[Path, typer.Option(envvar="NEXTEVENT_STATE", help="A new or empty folder.")],
) -> None:
    """Make embedded state from a backup."""
    from nextevent.runtime import backups

    with progress("Restoring", file.stat().st_size if file.is_file() else None) as advance:
        count = backups.restore(file, state, lambda done: advance(done, ""))
    print(f"Restored {count:,} records into {state}.")
