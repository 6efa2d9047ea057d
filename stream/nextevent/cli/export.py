"""`nextevent export`: write the histories as native events, also from a running system."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.cli.outputs import require_new, written
from nextevent.cli.places import State, with_snapshot
from nextevent.display.terminal import progress
from nextevent.settings import Settings

if TYPE_CHECKING:
    from nextevent.runtime.backups.snapshot import Snapshot


@with_settings(KAFKA, first=PIPELINE)
def export(
    settings: Settings,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write. It may end in .gz.")],
    state: State = None,
) -> None:
    """Write every subject's baskets as events, which replay and publish can load."""
    require_new(out)
    events = with_snapshot(settings, state, lambda snapshot: _write(snapshot, out))
    print(f"Wrote {events:,} events to {out}.")


def _write(snapshot: "Snapshot", out: Path) -> int:
    from nextevent.runtime.backups.export import exported_lines

    events = 0
    with written(out) as file, progress("Exporting", snapshot.subject_count()) as advance:
        for lines in exported_lines(snapshot, advance):
            file.write(lines)
            events += lines.count(b"\n")
    return events
