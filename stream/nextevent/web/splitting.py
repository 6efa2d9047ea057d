"""Cuts a body into its records, a window at a time.

Parsing a whole array in one call would build an object for each of up to two million elements,
while nothing else ran. So a body is first cut, between records, into sections of about a window.
"""

import io
import re
from collections.abc import Iterator

import msgspec
import numpy as np

from nextevent.io.format import TextFormat
from nextevent.web.pacing import paced
from nextevent.web.problems import RefusedError, bad_request, too_large

WINDOW_BYTES = 2**15
UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError
_LINE_END = re.compile(rb"[\r\n]")
_DEPTH_CHANGE = np.zeros(256, np.int8)
_DEPTH_CHANGE[list(b"[{")] = 1
_DEPTH_CHANGE[list(b"]}")] = -1
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
check_json = msgspec.json.Decoder(msgspec.Raw).decode
"""Raises one of `UNREADABLE` unless given one JSON value. It builds nothing, so it is quick."""


async def records_in(body: bytes, content_type: str, most: int) -> list[bytes]:
    """Raises `RefusedError` if the body is not JSON, or has more than `most` records."""
    records: list[bytes] = []
    try:
        async for found in paced(_records_by_section(body, content_type)):
            records += found
            if len(records) > most:
                raise too_large(f"The body has over {most} records.")
    except UNREADABLE as error:
        raise bad_request(f"{str(error)[:200]}. Send one event, or an array.") from None
    return records


def text_records_in(body: bytes, text_format: TextFormat, most: int) -> list[bytes]:
    """As `records_in`, for a format such as HL7 v2. It does not pause, so run it in a thread."""
    records = []
    for record in text_format.records_in(io.BufferedReader(io.BytesIO(body)), "line"):
        if record.length > len(record.data):
            cure = "Send less in one, or raise --max-event-bytes."
            message = f"The record at {record.origin} has {record.length} bytes. {cure}"
            raise RefusedError(413, "too-large", message)
        records.append(record.data)
        if len(records) > most:
            raise too_large(f"The body has over {most} records.")
    return records


def _records_by_section(body: bytes, content_type: str) -> Iterator[list[bytes]]:
    if content_type.endswith(("ndjson", "jsonl")):
        for lines in _line_sections(body):
            yield [line for line in lines.splitlines() if line.strip()]
    elif body.startswith(b"\0"):  # Confluent's framing.
        yield [body]
    elif body.startswith(b"["):
        check_json(body)
        for section in array_sections(body):
            yield list(map(bytes, _split_array(section))) if section else []
    else:
        yield [bytes(check_json(body))]


def _line_sections(body: bytes) -> Iterator[bytes]:
    start = 0
    while line_end := _LINE_END.search(body, start + WINDOW_BYTES):
        yield body[start : line_end.start()]
        start = line_end.end()
    yield body[start:]


def array_sections(array: bytes) -> Iterator[bytes | None]:
    """Shorter JSON arrays with the same elements. `array` must be valid, and start at its bracket.

    A window in which no element ends gives None, so that the caller can pause there too.
    """
    # With these escapes blanked, every quote begins or ends a string.
    plain = array.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    section_start = 1
    quotes_before = 0
    depth_before = 0
    for offset in range(0, len(array) - WINDOW_BYTES, WINDOW_BYTES):
        window = np.frombuffer(plain, np.uint8, WINDOW_BYTES, offset)
        quotes = quotes_before + np.cumsum(window == ord('"'))
        is_outside = quotes % 2 == 0
        depths = depth_before + np.cumsum(np.where(is_outside, _DEPTH_CHANGE[window], 0))
        separators = np.flatnonzero((window == ord(",")) & is_outside & (depths == 1))
        quotes_before = int(quotes[-1])
        depth_before = int(depths[-1])
        if len(separators):
            cut = offset + int(separators[-1])
            yield b"[%b]" % array[section_start:cut]
            section_start = cut + 1
        else:
            yield None
    yield b"[" + array[section_start:]
