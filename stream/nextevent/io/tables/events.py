"""The events of a table. By default they are its baskets in time order, each whole and then closed.

Refused rows come first. Baskets of the same time keep the order of their first rows, so a file
always gives the same events. A domain's `Sources` may make other events of the rows.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter

from nextevent.core.decoding import EventDecoder
from nextevent.core.events import ADDED, CLOSED, Batch, Event, Original
from nextevent.io.batching import BATCH_EVENTS, batched
from nextevent.io.format import Fields
from nextevent.io.tables.cleaning import load
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.plausibility import check_baskets, gather_baskets
from nextevent.io.tables.values import is_ascending

# The most items in one event. See `Event`: such a bundle costs far less than its single adds.
_BUNDLE = 100
_SAMPLED_BASKETS = 1000
_LINES = "sound JOIN baskets USING (subject, basket)"
_AS_LISTED = "try_cast(position AS DOUBLE), row"

RowEvents = Iterator[tuple[Event, int]]
"""Events, each with the number of its row."""


def read_table(table: ItemTable) -> Iterator[Batch]:
    sheet = table.sheet
    sheet.tell("; ".join((table.description, *sheet.notes)))
    too_large = EventDecoder(sheet.reading.settings.records).too_large
    overlong = ((too_large(original.length), original) for original in sheet.overlong)
    yield from batched(chain(overlong, load(table)))
    # These batches make a row's original only if it is rejected, which is seldom.
    held: list[tuple[Event, int]] = []
    size = 0
    for event, row in sheet.reading.sources.events(table):
        held.append((event, row))
        if (size := size + len(event.items or "1")) >= BATCH_EVENTS:
            yield Batch([each for each, _ in held], partial(_original, table, held))
            held, size = [], 0
    if held:
        yield Batch([each for each, _ in held], partial(_original, table, held))


def _original(table: ItemTable, held: list[tuple[Event, int]], index: int) -> Original:
    event, row = held[index]
    items = event.items or [event.item or ""]
    return table.sheet.original(row, (event.subject, event.basket or "", *items))


def fields_reader(table: ItemTable) -> tuple[str, Callable[[tuple[str | None, ...]], Fields]]:
    """The domain's `fields`: SQL to end a SELECT with, and what makes an add's fields of those."""
    sources = table.sheet.reading.sources
    # A blank column would cost as much to fetch as any other.
    stored = {name for name, *_ in table.run("DESCRIBE checked")}
    names = [name for name in sources.fields if name in stored]

    @lru_cache(maxsize=1024)
    def read(cells: tuple[str | None, ...]) -> Fields:
        given = dict(zip(names, cells, strict=True))
        return sources.values_of(table, dict.fromkeys(sources.fields) | given)

    return "".join(f', "{name}"' for name in names), read


def basket_events(table: ItemTable) -> RowEvents:
    """From two sorted streams, because collecting items into lists would not spill to disk."""
    reading = table.sheet.reading
    shuffle = reading.settings.files.shuffle
    gather_baskets(table)
    check_baskets(table)
    if not shuffle and _has_fixed_order(table):
        table.sheet.tell(
            "most baskets list their items in a fixed order, which flatters "
            "any accuracy that depends on order. Pass --shuffle for a fair figure."
        )
    event = reading.sources.event_class
    fields, read_fields = fields_reader(table)
    ((total,),) = table.run("SELECT count(*) FROM baskets")
    within = "md5(basket || item)" if shuffle else _AS_LISTED
    lines = table.stream(f"SELECT item{fields} FROM {_LINES} ORDER BY place, {within}")
    query = "SELECT subject, basket, opened, first, size FROM baskets ORDER BY place"
    for done, (subject, basket, time, row, size) in enumerate(table.stream(query), 1):
        if not done % 64:
            reading.report(done / total)
        # A bundle has the same fields, such as a quantity, for all its items.
        for cells, alike in groupby(islice(lines, size), key=itemgetter(slice(1, None))):
            own = read_fields(cells)
            while items := tuple(map(itemgetter(0), islice(alike, _BUNDLE))):
                yield event(ADDED, subject, basket, time=time, items=items, **own), row
        yield event(CLOSED, subject, basket, time=time), row


def _has_fixed_order(table: ItemTable) -> bool:
    """Whether the first baskets are sorted by name or number, or by anything else."""
    query = f"""SELECT list(item ORDER BY {_AS_LISTED}) FROM {_LINES}
        WHERE place <= {_SAMPLED_BASKETS} AND size <= {_SAMPLED_BASKETS} GROUP BY place"""
    long = [items for (items,) in table.run(query) if len(set(items)) > 2]
    by_name = sum(items == sorted(items) or is_ascending(items) for items in long)
    pairs = Counter(pair for items in long for pair in pairwise(dict.fromkeys(items)))
    repeated = pairs.total() - len(pairs)
    # In a fixed order, neighbours meet again and again, and hardly ever the other way round.
    reversed_ = sum(min(count, pairs[b, a]) for (a, b), count in pairs.items())
    return (len(long) > 2 and 2 * by_name > len(long)) or repeated > 100 * (1 + reversed_)
