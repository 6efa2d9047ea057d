"""`nextevent inspect`: show how records would be understood, and change nothing.

It uses the readers of `replay` and of the workers, so what it shows is what they would learn.
"""

import sys
from collections import Counter
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec import Struct

from nextevent.cli.options import EVENTS, FILES, KAFKA, PIPELINE, REGISTRY, AsJson, with_settings
from nextevent.cli.outputs import print_json
from nextevent.core.events import Decoded, Event, Original, Refusal, Skipped
from nextevent.display.terminal import printable, tell
from nextevent.errors import InputError
from nextevent.settings import Settings

_MOST_CHARACTERS_SHOWN = 300


class Understood(Struct):
    """One record, and all that it would give."""

    origin: str
    record: Any
    events: list[Event]
    skipped: list[str]
    rejected: list[dict[str, str]]

    @classmethod
    def of(cls, origin: str, record: Any, parts: list[Decoded]) -> "Understood":
        return cls(
            origin,
            record,
            [one for each in parts if isinstance(each, Event) for one in each.singles()],
            [each.what or each.reason for each in parts if isinstance(each, Skipped)],
            [{"reason": p.reason, "detail": p.detail} for p in parts if isinstance(p, Refusal)],
        )


@with_settings(EVENTS | FILES | REGISTRY | KAFKA, first=("profile", "events_topic", *PIPELINE))
def inspect(
    settings: Settings,
    file: Annotated[
        Path | None, typer.Argument(help="Without it: the latest records of the events topics.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="Records of the file, or of each topic.")] = 20,
    as_topic: Annotated[
        str | None, typer.Option(help="Read the file by the mappings of this topic.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a sample of a file or a topic would be understood. It changes nothing."""
    if file is None and as_topic:
        raise InputError("--as-topic is for a file. Name a topic to read with --events-topic.")
    if file is None:
        records, notes = _of_topics(settings, limit)
    else:
        records, notes = _of_file(file, _as_for_topic(settings, as_topic), limit)
    counts = Counter({"events": 0, "skipped": 0, "rejected": 0})
    for record in records:
        counts.update({name: len(getattr(record, name)) for name in counts})

    if as_json:
        print_json({"records": records, "notes": notes, "counts": counts})
    else:
        for line in (line for record in records for line in _lines(record)):
            # A terminal that is not UTF-8 cannot show every item's name.
            encoding = sys.stdout.encoding
            print(printable(line).encode(encoding, "backslashreplace").decode(encoding))
        for note in notes:
            tell(note)
        print(f"{len(records):,} records: " + ", ".join(f"{n:,} {k}" for k, n in counts.items()))
    if not counts["events"]:
        raise InputError("The sample holds no event. docs/own-topics.md shows how to map fields.")


def _of_topics(settings: Settings, limit: int) -> tuple[list[Understood], list[str]]:
    import asyncio

    from nextevent.runtime.kafka.client.connection import Connection
    from nextevent.runtime.kafka.tools.sample import sample_of_topics
    from nextevent.runtime.kafka.topics.stored_settings import stored_in_pipeline
    from nextevent.runtime.remembering import in_force
    from nextevent.settings.stored import OF_PIPELINE

    stored = asyncio.run(stored_in_pipeline(Connection(settings.kafka, settings.security)))
    settings = in_force(settings, stored, OF_PIPELINE)
    sample, doubts = asyncio.run(sample_of_topics(settings, limit))
    return [Understood.of(*each) for each in sample], doubts


def _of_file(file: Path, settings: Settings, limit: int) -> tuple[list[Understood], list[str]]:
    from nextevent.io.files import InputFile

    source = InputFile(file, settings.inputs)
    notes: list[str] = []
    records = []
    batches: Any = source.batches(notes.append)
    with closing(batches):
        parts = (
            (batch.original(index), part)
            for batch in batches
            for index, part in enumerate(batch.events)
        )
        # A file of which nothing is usable ends in an error, and its records show why.
        pairs: list[tuple[Original, Decoded]] = []
        try:
            for number, (_, own) in enumerate(groupby(parts, lambda pair: pair[0].origin), 1):
                pairs += own
                if number == limit:
                    break
        except InputError as error:
            if not pairs:
                raise
            notes.append(str(error))
    for origin, group in groupby(pairs, lambda pair: pair[0].origin):
        originals, decoded = zip(*group, strict=True)
        # One of a record's several events carries only itself as its original.
        is_whole = len(decoded) == 1 or not isinstance(decoded[0], Event)
        text = originals[0].data.decode(errors="replace") if is_whole else ""
        records.append(Understood.of(origin, text or None, list(decoded)))
    doubts = [doubt for doubt in source.doubts() if doubt not in notes]
    return records, notes + doubts


def _as_for_topic(settings: Settings, topic: str | None) -> Settings:
    if topic is None:
        return settings
    mappings = settings.records.mapping
    if not any(topic in each.given("topics") for each in mappings):
        raise InputError(f"No mapping is for the topic {topic}. Check --as-topic and --config.")
    # The others stay, so that each keeps its number.
    freed = (
        msgspec.structs.replace(each, topics=()) if topic in each.given("topics") else each
        for each in mappings
    )
    return settings.changed(mapping=tuple(freed))


def _lines(understood: Understood) -> list[str]:
    record = understood.record or ""
    text = record if isinstance(record, str) else msgspec.json.encode(record).decode()
    more = "..." if len(text) > _MOST_CHARACTERS_SHOWN else ""
    return [
        f"{understood.origin}  {text[:_MOST_CHARACTERS_SHOWN]}{more}".rstrip(),
        *(f"  {_in_words(event)}" for event in understood.events),
        *(f"  skipped: {why}" for why in understood.skipped),
        *(f"  rejected: {each['reason']}: {each['detail']}" for each in understood.rejected),
    ]


def _in_words(event: Event) -> str:
    from nextevent.io.feeds.envelopes import time_text

    fields = msgspec.to_builtins(event)
    if event.time is not None:
        fields["time"] = time_text(event.time, 10**6)
    kind = fields.pop("type")
    shown = (f"{name}={msgspec.json.encode(value).decode()}" for name, value in fields.items())
    return f"{kind}  {' '.join(shown)}"
