"""The events of a table: its baskets in time order, each whole, and then closed.

Refused rows come first. Baskets of the same time keep the order of their first rows, so a file
always gives the same events. Where each row has its own time, ordering is left to chronology.py.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from nextevent.decoding import EventDecoder
from nextevent.events import ADDED, CLOSED, Batch, Event, Original
from nextevent.formats.batching import BATCH_EVENTS, batched
from nextevent.formats.catalogue import read_catalogue
from nextevent.formats.profile import reading_profile
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.cleaning import bad_rows, load
from nextevent.formats.tables.layouts.layout import ItemTable
from nextevent.formats.tables.logs import has_carts, log_events
from nextevent.formats.tables.plausibility import check_baskets, gather_baskets
from nextevent.settings import InputSettings

# The most items in one event. See `Event`: such a bundle costs far less than its single adds.
_BUNDLE = 100
_SAMPLED_BASKETS = 1000


def read_table(
    table: ItemTable,
    scratch: Scratch,
    settings: InputSettings,
    tell: Callable[[str], None],
    report: Callable[[float], None],
    concepts: Path | None,
) -> Iterator[Batch]:
    """`report` takes the share that is done. `concepts` has the names for an OMOP table."""
    sheet = table.sheet
    tell(f"{sheet.name}: {'; '.join((table.description, *sheet.notes))}")
    load(table, scratch, settings, tell)
    too_large = EventDecoder(settings.records).too_large
    overlong = ((too_large(original.length), original) for original in sheet.overlong)
    yield from batched(chain(overlong, bad_rows(table, scratch)))
    if reading_profile(settings.subjects).rows_have_own_times:
        yield from _row_events(table, scratch, settings, tell, concepts)
        return
    if has_carts(table, scratch):
        yield from batched(log_events(table, scratch))
        return
    gather_baskets(scratch)
    check_baskets(table, scratch, tell)
    baskets = _sorted_baskets(scratch, settings.files.shuffle, report)
    sample = list(islice(baskets, _SAMPLED_BASKETS))
    if not settings.files.shuffle and has_fixed_order([basket.items for basket in sample]):
        tell(
            f"{sheet.name}: most baskets list their items in a fixed order, which flatters "
            "any accuracy that depends on order. Pass --shuffle for a fair figure."
        )
    yield from _bundled(table, chain(sample, baskets))


class _Basket(NamedTuple):
    subject: str
    id: str
    time: int | None
    first_row: int
    items: tuple[str, ...]


def _sorted_baskets(
    scratch: Scratch, shuffle: bool, report: Callable[[float], None]
) -> Iterator[_Basket]:
    """Two sorted streams, because collecting items into lists would not spill to disk."""
    ((total,),) = scratch.run("SELECT count(*) FROM baskets")
    within = "md5(basket || item)" if shuffle else "try_cast(position AS DOUBLE), row"
    items = chain.from_iterable(
        chain.from_iterable(
            scratch.stream(f"""SELECT item FROM purchases JOIN baskets USING (subject, basket)
                ORDER BY place, {within}""")
        )
    )
    query = "SELECT subject, basket, opened, first, size FROM baskets ORDER BY place"
    baskets = chain.from_iterable(scratch.stream(query))
    for done, (subject, basket, time, row, size) in enumerate(baskets, 1):
        if not done % 64:
            report(done / total)
        yield _Basket(subject, basket, time, row, tuple(islice(items, size)))


def _bundled(table: ItemTable, baskets: Iterator[_Basket]) -> Iterator[Batch]:
    events: list[Event] = []
    rows: list[int] = []
    held = 0
    for subject, basket, time, row, items in baskets:
        for start in range(0, len(items), _BUNDLE):
            bundle = items[start : start + _BUNDLE]
            events.append(Event(ADDED, subject, basket, time=time, items=bundle))
            rows.append(row)
        events.append(Event(CLOSED, subject, basket, time=time))
        rows.append(row)
        if (held := held + len(items)) >= BATCH_EVENTS:
            yield Batch(events, partial(_original, table, events, rows))
            events = []
            rows = []
            held = 0
    if events:
        yield Batch(events, partial(_original, table, events, rows))


def _original(table: ItemTable, events: list[Event], rows: list[int], index: int) -> Original:
    event = events[index]
    items = event.items or [event.item or ""]
    return table.sheet.original(rows[index], (event.subject, event.basket or "", *items))


def _row_events(
    table: ItemTable,
    scratch: Scratch,
    settings: InputSettings,
    tell: Callable[[str], None],
    concepts: Path | None,
) -> Iterator[Batch]:
    """Each row with its own time, to be put in order with those of the other files."""
    names: dict[str, str | None] = {}
    if concepts and table.columns.is_omop:
        tell(f"{table.sheet.name}: taking names from {concepts.name}")
        used = {item for (item,) in scratch.run("SELECT DISTINCT item FROM purchases")}
        names = {i: each.name for i, each in read_catalogue(concepts, settings, used).items()}
    query = f"""SELECT '{ADDED}', subject, basket, item, time, left(name, 1000),
        lower(left(category, 1000)), row FROM purchases"""
    if not settings.subjects.is_timeline:
        query += f""" UNION ALL SELECT '{CLOSED}', subject, basket, NULL, min(time), NULL, NULL,
            min(row) FROM purchases GROUP BY subject, basket"""
    for rows in scratch.stream(f"{query} ORDER BY row"):
        events = [
            Event(type_, subject, basket, item, time, name=name or names.get(item), category=group)
            for type_, subject, basket, item, time, name, group, _ in rows
        ]
        yield Batch(events, partial(_original, table, events, [row[-1] for row in rows]))


def has_fixed_order(baskets: Sequence[Sequence[str]]) -> bool:
    """Whether they are sorted by name or number, or by anything else, such as the aisle."""
    long = [items for items in baskets if len(set(items)) > 2]
    by_name = sum(
        list(items) in (sorted(items), sorted(items, key=lambda item: (len(item), item)))
        for items in long
    )
    pairs = Counter(pair for items in long for pair in pairwise(dict.fromkeys(items)))
    repeated = pairs.total() - len(pairs)
    # In a fixed order, neighbours meet again and again, and hardly ever the other way round.
    reversed_ = sum(min(count, pairs[b, a]) for (a, b), count in pairs.items())
    return (len(long) > 2 and 2 * by_name > len(long)) or repeated > 100 * (1 + reversed_)
