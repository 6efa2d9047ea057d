"""`nextevent reset`: delete a pipeline's topics.

It deletes nothing unconfirmed or while a worker runs, and keeps the inputs unless asked.
"""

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

    from nextevent.runtime.kafka.connection import Connection
    from nextevent.runtime.kafka.topics import TopicNames, delete

    names = TopicNames.of(settings.kafka)
    topics = [*names.derived, *([*names.events, names.catalogue] if events else [])]
    if not yes:
        warning = f"This deletes {', '.join(topics)} at {settings.kafka.broker}."
        if not sys.stdin.isatty():
            raise InputError(f"{warning} Pass --yes to go ahead.")
        typer.confirm(f"{warning} Go ahead?", abort=True)
    deleted = asyncio.run(delete(Connection(settings.kafka, settings.security), topics))
    print(f"Deleted {', '.join(deleted)}." if deleted else "There was nothing to delete.")
