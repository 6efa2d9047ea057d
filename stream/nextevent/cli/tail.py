"""`nextevent tail`: print an output topic's committed records.

Records hold users' text, so the readable form escapes control characters.
"""

import sys
from contextlib import aclosing
from typing import Annotated, Literal

import msgspec
import typer

from nextevent.cli.options import KAFKA, PIPELINE, with_settings
from nextevent.core.domain import domain_of
from nextevent.core.presentation import counted
from nextevent.core.records import (
    MAIN,
    BasketAccuracy,
    Flag,
    Recommendation,
    Recommendations,
    Rejected,
    Summary,
    decoder_of,
)
from nextevent.display.terminal import printable
from nextevent.settings import Settings

Output = Literal["recommendations", "accuracy", "totals", "rejected", "flags", "assessments"]


@with_settings(KAFKA, first=PIPELINE)
def tail(
    settings: Settings,
    output: Annotated[Output, typer.Argument(help="Which topic.")] = "recommendations",
    from_start: Annotated[
        bool, typer.Option("--from-start/--from-now", help="Where to begin.")
    ] = True,
    follow: Annotated[bool, typer.Option(help="Wait for more, or stop at the end.")] = True,
    subject: Annotated[str | None, typer.Option(help="Only this subject's records.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each record as it is.")] = False,
) -> None:
    """Show what the workers have committed to an output topic."""
    import asyncio

    from nextevent.runtime.kafka.client.connection import Connection
    from nextevent.runtime.kafka.client.reading import read_topic
    from nextevent.runtime.kafka.topics.stored_settings import with_pipeline_settings
    from nextevent.runtime.kafka.topics.topology import TopicNames

    async def show(left: int) -> None:
        in_force = await with_pipeline_settings(settings)
        entry = domain_of(in_force.subjects).entry
        connection = Connection(in_force.kafka, in_force.security)
        topic = getattr(TopicNames.of(connection.kafka), output)
        cure = "Start a worker first, or check --prefix."
        last = None if from_start else 0
        reading = read_topic(connection, topic, last=last, follow=follow, cure=cure)
        async with aclosing(reading):
            async for _, records in reading:
                wanted = [r for r in records if subject is None or r.key == subject.encode()]
                values = [record.value for record in wanted if record.value][:left]
                for value in values:
                    text = value.decode(errors="replace")
                    print(text if as_json else _readable(output, value, entry))
                sys.stdout.flush()
                left -= len(values)
                if not left:
                    return

    asyncio.run(show(limit or sys.maxsize))


def _readable(output: Output, value: bytes, entry: type[Recommendation]) -> str:
    try:
        return "\n".join(map(printable, _lines(output, value, entry)))
    except msgspec.DecodeError:
        return printable(value.decode(errors="replace"))


def _lines(output: Output, value: bytes, entry: type[Recommendation]) -> list[str]:
    if output == "recommendations":
        record = decoder_of(Recommendations, entry).decode(value)
        items = [
            f"  {e.score:.2f}  {e.name or e.item}: {e.because.in_words()}" for e in record.items
        ]
        heading = f"{record.subject}, basket {record.basket}, step {record.step}"
        return [heading, *items] if items else [f"{heading}: nothing to recommend yet"]
    if output == "accuracy":
        basket = msgspec.json.decode(value, type=BasketAccuracy)
        scores = basket.accuracy[MAIN]
        return [
            f"{basket.subject}, basket {basket.basket}: {counted(basket.steps, 'step')}, "
            f"AvgCorrect {scores.avg_correct:.2f}, hit rate {scores.hit_rate:.2f}"
        ]
    if output == "totals":
        totals = msgspec.json.decode(value, type=Summary)
        so_far = totals.accuracy[MAIN]
        return [
            f"partition {totals.partition}: {totals.events:,} events, "
            f"{totals.rejected:,} rejected, "
            f"AvgCorrect {so_far.avg_correct:.4f}, hit rate {so_far.hit_rate:.4f}"
        ]
    if output == "flags":
        flag = msgspec.json.decode(value, type=Flag)
        return [f"{flag.subject}, basket {flag.basket}, step {flag.step}: {flag.rule}"]
    if output == "assessments":
        return msgspec.json.format(value).decode().split("\n")
    rejected = msgspec.json.decode(value, type=Rejected)
    return [f"{rejected.origin}: {rejected.reason}: {rejected.detail}"]
