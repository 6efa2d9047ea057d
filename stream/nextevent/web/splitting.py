"""Cuts a posted body into its records, which are decoded later, one at a time.

msgspec cuts an array in one call, during which nothing else runs. The worst body of 4 MB, two
million zeros, takes 0.2 CPU-seconds and 120 MB before it is refused.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from nextevent.errors import UNREADABLE
from nextevent.io.feeds import FeedDecoder
from nextevent.io.format import TextFormat
from nextevent.web.problems import RefusedError, bad_request, too_large

_LINE = re.compile(rb"\S[^\r\n]*")
_RECOGNISED_BYTES = 256
# No event is shorter, so the limit on records refuses no body of sound ones.
_LEAST_EVENT_BYTES = 32
_RECORDS_ALWAYS_ALLOWED = 2**17


def records_in(body: bytes, content_type: str, feeds: FeedDecoder, max_bytes: int) -> list[bytes]:
    """Raises `RefusedError` if the body cannot be cut, or has too many records."""
    most = max(_RECORDS_ALWAYS_ALLOWED, max_bytes // _LEAST_EVENT_BYTES)
    text_format = feeds.text_format_of(body[:_RECOGNISED_BYTES])
    found = _text_records(body, text_format) if text_format else _json_records(body, content_type)
    records = list(islice(found, most + 1))
    if len(records) > most:
        raise too_large(f"The body has over {most} records.")
    return records


def _json_records(body: bytes, content_type: str) -> Iterable[bytes]:
    if content_type.endswith(("ndjson", "jsonl")):
        return (line[0] for line in _LINE.finditer(body))
    if body.startswith(b"\0"):  # Confluent's framing.
        return [body]
    try:
        # `Raw` checks that a value is JSON and notes where it is, but builds nothing of it.
        if body.startswith(b"["):
            return map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw]))
        return [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    except UNREADABLE as error:
        raise bad_request(f"{str(error)[:200]}. Send one event, or an array.") from None


def _text_records(body: bytes, text_format: TextFormat) -> Iterator[bytes]:
    """Of a format that is not JSON, such as HL7 v2."""
    for record in text_format.records_in(io.BufferedReader(io.BytesIO(body)), "line"):
        if record.length > len(record.data):
            cure = "Send less in one, or raise --max-event-bytes."
            message = f"The record at {record.origin} has {record.length} bytes. {cure}"
            raise RefusedError(413, "too-large", message)
        yield record.data
