"""`nextevent export`: write the histories as native events, also from a running system."""

import gzip
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextevent.cli.display import progress
from nextevent.cli.options import with_settings
from nextevent.cli.places import State, require_new, with_snapshot
from nextevent.settings import KafkaSettings, SecuritySettings, Settings

if TYPE_CHECKING:
    from nextevent.runtime.backups.snapshot import Snapshot


@with_settings(KafkaSettings, SecuritySettings)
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
    from contextlib import nullcontext

    from nextevent.runtime.backups.export import exported_lines
    from nextevent.state.backup import whole_file

    events = 0
    with (
        whole_file(out) as file,
        gzip.GzipFile("", "wb", 1, file) if out.suffix == ".gz" else nullcontext(file) as sink,
        progress("Exporting", snapshot.subject_count()) as advance,
    ):
        for lines in exported_lines(snapshot, lambda done: advance(done, "")):
            sink.write(lines)
            events += lines.count(b"\n")
    return events
