"""JSON Lines: one event a line."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from nextevent.events import Batch, Event, EventDecoder, Original, Refusal
from nextevent.records import KEPT_BYTES
from nextevent.settings import Settings

# Small enough that a batch's objects stay in the CPU's cache from reading to writing.
BATCH_EVENTS = 1024
_BATCH_BYTES = 8 * 2**20


def read_lines(stream: BinaryIO, name: str, settings: Settings) -> Iterator[Batch]:
    """A line of any length takes bounded memory. Blank lines are passed over."""
    decoder = EventDecoder(settings)
    longest = max(settings.max_event_bytes, KEPT_BYTES) + len(b"\r\n")
    events: list[Event | Refusal] = []
    lines: list[tuple[int, bytes, int]] = []
    held = 0
    for number, line in enumerate(iter(partial(stream.readline, longest), b""), 1):
        if len(line) == longest and not line.endswith(b"\n"):
            length = longest + _skip_line(stream)
            events.append(decoder.too_large(length))
        elif line.isspace():
            continue
        else:
            line = line.rstrip(b"\r\n")
            length = len(line)
            events.append(decoder.decode(line))
        lines.append((number, line, length))
        held += len(line)
        if len(events) == BATCH_EVENTS or held > _BATCH_BYTES:
            yield Batch(events, partial(_original, name, lines))
            events, lines, held = [], [], 0
    if events:
        yield Batch(events, partial(_original, name, lines))


def _skip_line(stream: BinaryIO) -> int:
    """Read to the end of the line. Returns the bytes before its line end."""
    skipped = 0
    while part := stream.readline(KEPT_BYTES):
        if part.endswith(b"\n"):
            return skipped + len(part.rstrip(b"\r\n"))
        skipped += len(part)
    return skipped


def _original(name: str, lines: list[tuple[int, bytes, int]], index: int) -> Original:
    number, line, length = lines[index]
    return Original(f"{name}:{number}", line, length)
