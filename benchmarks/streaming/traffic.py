"""The events that every contender gets, cut into one stretch for each measurement.

So many of a file's subjects shop at once, an event each in turn. One whose history ends is replaced
by the next, and when all have shopped they come again under new names. So the carts never thin out.
A stretch is the same events whichever parts are run, so it always meets the same state.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path

import msgspec

from benchmarks.common import json_events

OPEN_CARTS = 300

Message = tuple[bytes, bytes]
"""A subject, which is the key, and its event."""

# Events in each stretch, in the order in which they are sent.
FULL = {"warm-up": 20_000, "live": 30_000, "backlog": 150_000, "latency": 40_000}
QUICK = {"warm-up": 10_000, "live": 5_000, "backlog": 20_000, "latency": 6_000}


def is_add(event: bytes) -> bool:
    return b'"item-added"' in event


def stretches_of(
    file: Path, sizes: dict[str, int], open_carts: int = OPEN_CARTS
) -> dict[str, list[Message]]:
    histories = _histories(file)
    # Each cart takes another history from the shared supply when its own has ended.
    carts = [chain.from_iterable(histories) for _ in range(open_carts)]
    messages = chain.from_iterable(zip(*carts, strict=True))
    return {name: list(islice(messages, size)) for name, size in sizes.items()}


def _histories(file: Path) -> Iterator[Iterator[Message]]:
    """Without end."""
    events_of = defaultdict(list)
    for text in json_events(file):
        event = msgspec.json.decode(text)
        events_of[event["subject"]].append(event)
    for copy in count():
        for subject, events in events_of.items():
            yield _renamed(events, f"{subject}-{copy}" if copy else subject)


def _renamed(events: list[dict[str, object]], subject: str) -> Iterator[Message]:
    for event in events:
        yield subject.encode(), msgspec.json.encode(event | {"subject": subject})
