"""`nextevent backup`: copy the state of either runtime into one file, also while it runs."""

from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.cli.outputs import require_new
from nextevent.cli.places import State, with_snapshot, write_backup_of
from nextevent.settings import Settings


@with_settings(KAFKA, first=PIPELINE)
def backup(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="The backup to write.")],
    state: State = None,
) -> None:
    """Copy embedded state, or a Kafka pipeline's, into one file. It may be running."""
    require_new(file)
    with_snapshot(settings, state, lambda snapshot: write_backup_of(snapshot, file))
