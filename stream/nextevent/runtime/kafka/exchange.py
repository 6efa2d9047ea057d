"""What the partitions send each other: baskets to count, top rows, and merged subjects."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

from nextevent.events import Listing
from nextevent.pipeline.merging import Handover
from nextevent.pipeline.population import Lesson, Row, share_of
from nextevent.runtime.kafka.internals import Message, Record
from nextevent.runtime.kafka.outbox import Parcel, united
from nextevent.runtime.kafka.topics import Layout, home_partition
from nextevent.state.codec import LISTING, Codec

ROW_PREFIX, BASKETS_PREFIX, DESCRIPTION_PREFIX = b"r", b"m", b"n"
ROW, BASKETS, HANDOVER = Codec(Row), Codec(int), Codec(Handover)
_LESSONS = Codec(list[Lesson])
# So many of the largest baskets still fit in a record.
_LESSONS_PER_RECORD = 200


def lesson_parcels(lessons: Iterable[Lesson], layout: Layout) -> list[Parcel]:
    """Each basket goes once to every partition that has the row of one of its items."""
    bound_for: dict[int, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        for number in {share_of(item, layout.partitions) for item in lesson.left_items}:
            bound_for[number].append(lesson)
    return [
        Parcel(layout.names.learned, number, _as_messages(held))
        for number, held in bound_for.items()
    ]


def _as_messages(lessons: list[Lesson]) -> list[Message]:
    starts = range(0, len(lessons), _LESSONS_PER_RECORD)
    return [(None, _LESSONS.encode(lessons[n : n + _LESSONS_PER_RECORD])) for n in starts]


def lessons_in(records: Iterable[Record]) -> list[Lesson]:
    return [lesson for record in records for lesson in _LESSONS.decode(record.value)]


def handover_parcels(handovers: Iterable[Handover], layout: Layout) -> list[Parcel]:
    topic, partitions = layout.names.handovers, layout.partitions
    return united(
        Parcel(topic, home_partition(each.into, partitions), [(None, HANDOVER.encode(each))])
        for each in handovers
    )


def row_key(item: str) -> bytes:
    """A hash, because a key outlives its value."""
    return ROW_PREFIX + blake2b(item.encode(), digest_size=12).digest()


def description_parcel(listings: Iterable[Listing], layout: Layout) -> Parcel:
    """All in one partition, so that every worker ends up with the same last word."""
    messages = [
        (DESCRIPTION_PREFIX + row_key(each.item), LISTING.encode(each)) for each in listings
    ]
    return Parcel(layout.names.rows, 0, messages)


def row_parcel(rows: list[Row], baskets: int, number: int, layout: Layout) -> Parcel:
    """`baskets` is this partition's part of the population's total."""
    messages: list[Message] = [
        (row_key(row.item), ROW.encode(row) if row.support else None) for row in rows
    ]
    total = BASKETS_PREFIX + number.to_bytes(4), BASKETS.encode(baskets)
    return Parcel(layout.names.rows, number, [*messages, total] if rows else [])
