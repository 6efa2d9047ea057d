"""`nextevent backup`: copy an embedded state folder into one file.

The work is in `runtime.backups`. `nextevent restore` reads the file back.
"""

from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.display import progress


def backup(
    file: Annotated[Path, typer.Argument(help="The backup to write.")],
    state: Annotated[
        Path, typer.Option(envvar="NEXTEVENT_STATE", help="An embedded state folder.")
    ],
) -> None:
    """Copy embedded state into one file. Nothing else may be using the state."""
    from nextevent.runtime.backups import back_up

    with progress("Backing up", None) as advance:
        count = back_up(state, file, lambda done: advance(done, f"{done:,} records"))
    print(f"Wrote {count:,} records to {file}.")
