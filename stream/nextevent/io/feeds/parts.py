"""Keeps the cost of a record of many parts in proportion to its size.

A batch or a Bundle can have a part for every three of its bytes. So whatever its parts share is
worked on once, and only a few rejected records carry a copy of the whole.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Decoded, Event, Original, Quantity, Refusal, tidy
from nextevent.io.format import Fields, Translation

MOST_REFUSALS = 4
# Tidying one this short again costs less than remembering it.
_SHORT = 64
_IDENTIFIERS = "subject", "basket", "item", "id", "into", "record"


def checked(parts: Translation, native: EventDecoder, max_id_bytes: int) -> list[Decoded]:
    """Hold each part to the rules of a native event.

    Of the bad parts, the first few are refused one by one, and the last refusal counts the rest.
    """
    decoded: list[Decoded] = []
    tidied: dict[str, str] = {}
    bad = last_at = 0
    for part in parts:
        result = _event_of(part, native, tidied, max_id_bytes) if isinstance(part, dict) else part
        if not isinstance(result, Refusal):
            decoded.append(result)
        elif (bad := bad + 1) <= MOST_REFUSALS:
            last_at = len(decoded)
            decoded.append(last := replace(result, is_native=False))
    if (more := bad - MOST_REFUSALS) > 0:
        detail = f"{last.detail} Later parts of the record that cannot be used: {more:,}."
        decoded[last_at] = replace(last, detail=detail, parts=1 + more)
    return decoded


def _event_of(
    fields: Fields, native: EventDecoder, tidied: dict[str, str], max_id_bytes: int
) -> Event | Refusal:
    """`tidied` remembers the record's long identifiers, which each of its parts may repeat."""
    for name in _IDENTIFIERS:
        if isinstance(given := fields.get(name), str) and len(given) > _SHORT:
            if given not in tidied:
                tidied[given] = tidy(given, max_id_bytes)
            if len(tidied[given]) > max_id_bytes or len(tidied[given].encode()) > max_id_bytes:
                cure = f"Send 1 to {max_id_bytes} bytes, or raise --max-id-bytes."
                return Refusal("invalid-field", f"`{name}` is too long. {cure}")
            fields = fields | {name: tidied[given]}
    event = native.convert(fields)
    # No sender can give a rank, so the decoder knows nothing of it.
    has_rank = type(fields.get("rank")) is str and isinstance(event, Event)
    return replace(event, rank=fields["rank"]) if has_rank else event


def order_lines(lines: Sequence[tuple[object, object]]) -> Fields:
    """A close's `items` and `quantities`. An odd quantity is no reason to lose the order."""
    kept = [(item, _as_quantity(given)) for item, given in lines if item is not None]
    quantities = [n or 1 for _, n in kept] if any(n for _, n in kept) else None
    return {"items": [item for item, _ in kept] or None, "quantities": quantities}


def _as_quantity(given: object) -> object:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(given, Quantity, strict=False)
    return None


def with_originals(
    decoded: Event | Sequence[Decoded], record: Original
) -> Iterator[tuple[Decoded, Original]]:
    """What a record was decoded to, each with the original to show if it is rejected."""
    parts = [decoded] if isinstance(decoded, Event) else decoded
    for part in parts:
        yield part, original_of_part(part, record) if len(parts) > 1 else record


def original_of_part(part: Decoded, record: Original) -> Original:
    """One of a record's several events stands for itself, since a full basket may reject all."""
    if not isinstance(part, Event):
        return record
    data = msgspec.json.encode(part)
    return Original(record.origin, data, len(data))
