"""HL7 v2's syntax: cutting text into messages, and reading their fields.

The `hl7` library does the parsing. Segments may end in CR, LF or both, and messages may be in a
batch or in MLLP's frames.
"""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from nextevent.core.events import Original, epoch_milliseconds
from nextevent.core.records import KEPT_BYTES
from nextevent.io.contents import lines_in
from nextevent.io.feeds.fields import UnusableError
from nextevent.text import as_record, text_of

_FRAMING = b"\x0b\x1c\x1a \t\r\n"
_HEADER = re.compile(rb"(?:MSH|BHS|FHS)([^\w\s])[^\w\s]{2,5}\1")
_BATCH_SEGMENTS = b"FHS", b"BHS", b"BTS", b"FTS"
_TIME = re.compile(r"\d{4}(?:\d\d){0,5}(?:\.\d{1,6})?(?:[-+]\d{4})?", re.ASCII)
_OFFSET = re.compile(r"[-+]\d{4}$", re.ASCII)
# MSH-18's names for them. Any other is read as UTF-8, of which ASCII is a part.
_CHARACTER_SETS = {f"8859/{n}".encode(): f"iso8859-{n}" for n in (*range(1, 10), 15)}
_SEARCHED_BYTES = 512
_NULL = '""'


def begins_message(start: bytes) -> bool:
    """A log may have a few other lines first, and must not be taken for a table."""
    if start.startswith(b"{"):
        return False
    lines = as_record(text_of(start[:_SEARCHED_BYTES], errors="replace").read()).splitlines()
    unframed = (line.lstrip(_FRAMING) for line in lines)
    return any(line.startswith(b"MSH|") or _HEADER.match(line) for line in unframed)


def messages_in(stream: io.BufferedReader | bytes, name: str, longest: int) -> Iterator[Original]:
    """Each with CR between its segments. Of one longer than `longest`, only the start is kept."""
    # Bytes that are not UTF-8 pass through, since each message names its own character set.
    text = text_of(stream)
    held = bytearray()
    origin, length = name, 0
    for line in lines_in(text, name, max(longest, KEPT_BYTES)):
        segment = line.data.strip(_FRAMING)
        if not segment or segment.startswith(_BATCH_SEGMENTS):
            continue
        if segment.startswith(b"MSH") and held:
            yield Original(origin, bytes(held), length)
            held.clear()
        if not held:
            origin, length = line.origin, 0
        length += len(segment) + 1 + line.length - len(line.data)
        held += (segment + b"\r")[: longest - len(held)]
    text.detach()
    if held:
        yield Original(origin, bytes(held), length)


class Segment:
    """Positions count from 1, as the standard's do. What is absent or null reads as empty."""

    def __init__(self, parsed: Any = (), offset: str = "") -> None:
        self._parsed = parsed
        self._offset = offset
        self.name = str(parsed[0]) if parsed else ""

    def repetitions(self, field: int) -> int:
        return len(self._parsed[field]) if field < len(self._parsed) else 0

    def text(self, field: int, component: int = 1, repetition: int = 1, part: int = 1) -> str:
        """`part` is the subcomponent."""
        value = self._parsed
        for index in (field, repetition - 1, component - 1, part - 1):
            # The library stops splitting where a text has no more separators.
            parts = [value] if isinstance(value, str) else value
            if index >= len(parts):
                return ""
            value = parts[index]
        return "" if value == _NULL else self._unescaped(value).strip()

    def time(self, field: int) -> int | None:
        """Epoch milliseconds. A time without an offset has that of MSH-7, or else is UTC."""
        import hl7

        if not (written := self.text(field)):
            return None
        with suppress(ValueError, OverflowError):
            if _TIME.fullmatch(written):
                offset = "" if _OFFSET.search(written) else self._offset
                return epoch_milliseconds(hl7.parse_datetime(written + offset))
        raise UnusableError(
            f"{self.name}-{field}: {written[:40]!r} is not a time. Write it as 20260301100000."
        )

    def _unescaped(self, text: str) -> str:
        """Only delimiters and bytes. The library would log any other escape with its field."""
        from hl7.util import unescape

        escape = re.escape(self._parsed.esc)
        pattern = f"{escape}(?:[FSRET]|X(?:[0-9A-Fa-f]{{2}})+){escape}"
        return re.sub(pattern, lambda found: unescape(self._parsed, found[0]), text)


def segments_of(message: bytes, wanted: Collection[bytes]) -> list[Segment]:
    """MSH, and then the wanted segments of one message from `messages_in`."""
    import hl7

    header, *rest = message.split(b"\r")
    delimiters = header[3:].split(header[3:4] or b"|")[1:2]
    marks = header[3:4] + b"".join(delimiters)
    is_sound = header.startswith(b"MSH") and _HEADER.match(header) and marks.isascii()
    # The library takes the usual delimiters for any that the header leaves out.
    marks += b"|^~\\&"[len(marks) :]
    if not is_sound or len(set(marks)) < len(marks):
        raise UnusableError("The message has no sound header. Begin it with MSH|^~\\&|.")
    declared = b"".join(header.split(marks[:1])[17:18])
    lines = [header, *(line for line in rest if line[:3] in wanted and line[3:4] == marks[:1])]
    text = b"\r".join(lines).decode(_CHARACTER_SETS.get(declared, "utf-8"), "replace")
    parsed = hl7.parse(text)
    offset = _OFFSET.search(Segment(parsed[0]).text(7))
    return [Segment(each, offset[0] if offset else "") for each in parsed]
