import sys
from typing import Annotated

import typer

from nextevent.cli.options import with_settings
from nextevent.errors import InputError
from nextevent.settings import (
    KafkaSettings,
    SecuritySettings,
    Settings,
)


@with_settings(KafkaSettings, SecuritySettings)
def reset(
    settings: Settings,
    events: Annotated[bool, typer.Option("--events", help="Delete the input topics too.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a pipeline's state and outputs. Workers then start over from the events."""
    import asyncio

    from nextevent.runtime.kafka.topics import Names, delete

    names = Names.of(settings)
    topics = [*names.derived, *([*names.events, names.catalogue] if events else [])]
    if not yes:
        warning = f"This deletes {', '.join(topics)} at {settings.kafka.broker}."
        if not sys.stdin.isatty():
            raise InputError(f"{warning} Pass --yes to go ahead.")
        typer.confirm(f"{warning} Go ahead?", abort=True)
    deleted = asyncio.run(delete(settings, topics))
    print(f"Deleted {', '.join(deleted)}." if deleted else "There was nothing to delete.")
