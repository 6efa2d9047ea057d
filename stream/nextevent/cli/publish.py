"""`nextevent publish`: send the events of files, and a catalogue, to Kafka.

Nothing remembers what was sent: a second run sends it all again.
"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli import options
from nextevent.cli.options import FILES_HELP, AsJson, Backfill, with_settings
from nextevent.cli.outputs import print_json
from nextevent.display.terminal import progress, tell
from nextevent.errors import InputError
from nextevent.settings import Settings
from nextevent.settings.registry import UNDECIDED


@with_settings(options.KAFKA | options.EVENTS | options.FILES, options.PIPELINE, stored="uses")
def publish(
    settings: Settings,
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP)] = None,
    catalogue: Annotated[
        Path | None, typer.Option(help="First update the catalogue with this table's cells.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Events a second. Default: at full speed.")
    ] = None,
    backfill: Backfill = False,
    as_json: AsJson = False,
) -> None:
    """Send the events of files to Kafka."""
    from nextevent.io.catalogue import read_catalogue
    from nextevent.io.files import input_files
    from nextevent.runtime.kafka.client.connection import Connection
    from nextevent.runtime.kafka.tools.publish import Published
    from nextevent.runtime.kafka.tools.publish import publish as send
    from nextevent.runtime.kafka.topics.stored_settings import with_pipeline_settings
    from nextevent.runtime.kafka.topics.topology import TopicNames

    if not files and not catalogue:
        raise InputError("There is nothing to publish. Give files, or --catalogue.")
    input_files(files or (), settings.inputs)  # A wrong path is reported before a missing broker.
    settings = asyncio.run(with_pipeline_settings(settings))
    # A pipeline always stores its model, so without one it has stored no profile either.
    if "model" not in settings.intent.remembered and "profile" not in settings.intent.given:
        settings = settings.changed(profile=UNDECIDED)
    listings = read_catalogue(catalogue, settings.inputs) if catalogue else {}
    inputs = input_files(files or (), settings.inputs)
    names = TopicNames.of(settings.kafka)
    with progress("Publishing", sum(file.size or 0 for file in inputs) or None) as advance:

        def report(so_far: Published) -> None:
            advance(sum(file.bytes_read for file in inputs), f"{so_far.events:,} events")

        batches = (batch for file in inputs for batch in file.batches(tell, backfill))
        connection = Connection(settings.kafka, settings.security)
        published = asyncio.run(send(connection, batches, listings.values(), rate, report))
    if as_json:
        print_json(published)
        return
    if listings:
        print(f"Sent {len(listings):,} items to {names.catalogue}.")
    print(f"Sent {published.events:,} events to {names.events[0]}.")
    if published.skipped:
        print(f"Skipped {published.skipped:,} records that are about something else.")
    if published.rejected:
        print(f"Sent {published.rejected:,} bad records to {names.rejected}.")
