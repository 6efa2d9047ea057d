from typing import Annotated

import typer

from nextevent.cli.display import print_json, progress, tell
from nextevent.cli.options import AsJson, Files, with_settings
from nextevent.settings import Group, Settings


@with_settings(Group.KAFKA, Group.SECURITY, Group.FILES, Group.LIMITS)
def publish(
    settings: Settings,
    files: Files,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Events a second. Default: at full speed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send the events of files to Kafka."""
    import asyncio

    from nextevent.inputs.files import InputFile
    from nextevent.runtime.kafka.publish import Published
    from nextevent.runtime.kafka.publish import publish as send
    from nextevent.runtime.kafka.topics import Names

    inputs, names = [InputFile(path, settings) for path in files], Names.of(settings)
    with progress("Publishing", sum(file.size or 0 for file in inputs) or None) as advance:

        def report(so_far: Published) -> None:
            advance(sum(file.bytes_read for file in inputs), f"{so_far.events:,} events")

        batches = (batch for file in inputs for batch in file.batches(tell))
        published = asyncio.run(send(settings, batches, rate, report))
    if as_json:
        print_json(published)
    else:
        print(f"Sent {published.events:,} events to {names.events[0]}.")
        if published.rejected:
            print(f"Sent {published.rejected:,} bad records to {names.rejected}.")
