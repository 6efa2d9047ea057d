"""The events of a table: its baskets in time order, each whole, and then closed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

from nextevent.decoding import EventDecoder
from nextevent.events import ADDED, CLOSED, Batch, Event, Original
from nextevent.formats.batching import BATCH_EVENTS, batched
from nextevent.formats.catalogue import read_catalogue
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.cleaning import bad_rows, load
from nextevent.formats.tables.layouts import Table
from nextevent.settings import Settings

_BUNDLE = 100
_SAMPLED_BASKETS = 1000


def read_table(
    table: Table,
    scratch: Scratch,
    settings: Settings,
    tell: Callable[[str], None],
    report: Callable[[float], None],
    concepts: Path | None,
) -> Iterator[Batch]:
    """`report` takes the share that is done. `concepts` has the names for an OMOP table."""
    sheet = table.sheet
    tell(f"{sheet.name}: {'; '.join((table.layout, *sheet.notes))}")
    load(table, scratch, settings, tell)
    too_large = EventDecoder(settings).too_large
    overlong = ((too_large(original.length), original) for original in sheet.overlong)
    yield from batched(chain(overlong, bad_rows(table, scratch)))
    if settings.subjects.profile == "clinical":
        yield from _clinical_events(table, scratch, settings, tell, concepts)
        return
    baskets = _sorted_baskets(scratch, settings, report)
    sample = list(islice(baskets, _SAMPLED_BASKETS))
    if not settings.files.shuffle and has_fixed_order([items for *_, items in sample]):
        tell(
            f"{sheet.name}: most baskets list their items in a fixed order, which flatters "
            "any accuracy that depends on order. Pass --shuffle for a fair figure."
        )
    yield from _bundled(table, chain(sample, baskets))


Basket = tuple[str, str, int | None, int, tuple[str, ...]]
"""The subject, the id, the time, the first row and the items."""


def _sorted_baskets(
    scratch: Scratch, settings: Settings, report: Callable[[float], None]
) -> Iterator[Basket]:
    """Two sorted streams, because collecting items into lists would not spill to disk."""
    scratch.run("""CREATE OR REPLACE TABLE baskets AS
        SELECT subject, basket, min(time) AS opened, min(row) AS first, count(*) AS size
        FROM purchases GROUP BY ALL""")
    ((total,),) = scratch.run("SELECT count(*) FROM baskets")
    within = (
        "md5(basket || item)" if settings.files.shuffle else "try_cast(position AS DOUBLE), row"
    )
    items = chain.from_iterable(
        chain.from_iterable(
            scratch.stream(f"""SELECT item FROM purchases JOIN baskets USING (subject, basket)
                ORDER BY opened, first, {within}""")
        )
    )
    baskets = chain.from_iterable(scratch.stream("FROM baskets ORDER BY opened, first"))
    for done, (subject, basket, time, row, size) in enumerate(baskets, 1):
        if not done % 64:
            report(done / total)
        yield subject, basket, time, row, tuple(islice(items, size))


def _bundled(table: Table, baskets: Iterator[Basket]) -> Iterator[Batch]:
    events: list[Event] = []
    rows: list[int] = []
    held = 0
    for subject, basket, time, row, items in baskets:
        for start in range(0, len(items), _BUNDLE):
            events.append(
                Event(
                    ADDED, subject, basket, None, time, None, None, items[start : start + _BUNDLE]
                )
            )
            rows.append(row)
        events.append(Event(CLOSED, subject, basket, None, time))
        rows.append(row)
        if (held := held + len(items)) >= BATCH_EVENTS:
            yield Batch(events, partial(_original, table, events, rows))
            events, rows, held = [], [], 0
    if events:
        yield Batch(events, partial(_original, table, events, rows))


def _original(table: Table, events: list[Event], rows: list[int], index: int) -> Original:
    event = events[index]
    items = event.items or [event.item or ""]
    return table.sheet.original(rows[index], (event.subject, event.basket or "", *items))


def _clinical_events(
    table: Table,
    scratch: Scratch,
    settings: Settings,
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
            Event(kind, subject, basket, item, time, name=name or names.get(item), category=group)
            for kind, subject, basket, item, time, name, group, _ in rows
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
    reversed_ = sum(min(count, pairs[b, a]) for (a, b), count in pairs.items())
    return (len(long) > 2 and 2 * by_name > len(long)) or repeated > 100 * (1 + reversed_)
