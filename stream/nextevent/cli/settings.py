"""`nextevent settings`: print what a state or a pipeline remembers, as a file for `--config`."""

import asyncio
from pathlib import Path

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.cli.places import State, folder_meant, no_pipeline
from nextevent.settings import Settings


@with_settings(KAFKA, first=PIPELINE)
def settings(given: Settings, state: State = None) -> None:
    """Print the stored settings that differ from their defaults, as a config file."""
    import tomli_w

    if folder := folder_meant(state, given):
        from nextevent.runtime.backups.snapshot import snapshot_of_folder
        from nextevent.runtime.remembering import stored_in

        with snapshot_of_folder(folder) as snapshot:
            stored = stored_in(snapshot.shared)
    else:
        from nextevent.runtime.kafka.client.connection import Connection
        from nextevent.runtime.kafka.topics.stored_settings import stored_in_pipeline

        stored = asyncio.run(stored_in_pipeline(Connection(given.kafka, given.security)))
        if stored is None:
            raise no_pipeline(given)
    values = dict(stored.values) if stored else {}
    for name in (*(stored.files if stored else ()), "catalogue"):
        if name in values and not Path(values[name]).exists():
            print(f"# {name} is stored. The file that it came from is gone: {values.pop(name)!r}")
    print(tomli_w.dumps(values), end="")
