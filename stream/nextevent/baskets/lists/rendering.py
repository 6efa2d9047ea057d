"""The kernel that writes lists as JSON. The text is that of `core.records.Recommendations`.

msgspec would be plainer, but needs an object for each entry. That was measured at 2 microseconds an
entry and 2 more a list, where this takes about 1 a list for both. It made `replay` 4% to 7% slower
with a rule model, whose lists share most of their entries. Other models have five times as many.

Each `_put` function appends to a `Page`, most of them after some fixed text, `before`. What does
not fit is counted and not written, so the caller can try again with a larger page.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.baskets.lists import entries, sentences, tags
from nextevent.baskets.lists.entries import Lists, counts_of, left_side_of
from nextevent.kernels.arrays import NOTHING, Bytes, Ints, Longs, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import compiled_method, reference
from nextevent.kernels.texts import Texts, text_at

_DECIMALS = 6
_ONE = 10**_DECIMALS
_COMMA = ord(",")

RUN = np.dtype([("next_list", "i8"), ("serial", "i8"), ("step", "i8"), ("is_hidden", "i8")])
"""Consecutive lists of one basket. The first three count up as its records are written."""


class _PageFields(NamedTuple):
    out: Bytes
    length: Longs
    """One number: how much has been written, or would have been."""
    names: Texts
    """This and the next hold JSON strings. Python encodes them, so that escapes are right."""
    labels: Texts
    has_labels: bool
    traits: Records
    sentences: Texts
    """Empty if lists have none."""
    campaigns: Texts
    """Two for each: its id as a JSON string, and the start of its `tags`."""
    checksums: NDArray[np.uint32]
    """By item."""


class Page(_PageFields):
    """Where the text goes, and what it is copied from. A subclass may give entries more fields."""

    __slots__ = ()
    entry_type: ClassVar[np.dtype] = np.dtype(entries.ENTRY_FIELDS, align=True)

    @compiled_method
    def put_more(self, entry: Record) -> None:
        """Append those fields to the entry's `because`."""


@compiled
def put(page: Page, text: Bytes | bytes) -> None:
    start = page.length[0]
    page.length[0] += len(text)
    room = page.out[start : start + len(text)]
    for offset in range(len(room)):
        room[offset] = text[offset]


@compiled
def _put_byte(page: Page, byte: int) -> None:
    if page.length[0] < len(page.out):
        page.out[page.length[0]] = byte
    page.length[0] += 1


@compiled
def _put_digits(page: Page, number: int, least: int) -> None:
    """At least so many, with zeros in front. Backwards, since dividing by a constant is cheap."""
    digits, rest = 0, number
    while rest or digits < least:
        digits += 1
        rest //= 10
    page.length[0] += digits
    if page.length[0] <= len(page.out):
        for place in range(1, digits + 1):
            page.out[page.length[0] - place] = ord("0") + number % 10
            number //= 10


@compiled
def put_number(page: Page, before: Bytes | bytes, number: float) -> None:
    """One that is not negative, with up to six decimals, which weighted baskets and rates need."""
    put(page, before)
    millionths = int(number * _ONE + 0.5)
    _put_digits(page, millionths // _ONE, 1)
    fraction, decimals = millionths % _ONE, _DECIMALS
    if fraction:
        while not fraction % 10:
            fraction //= 10
            decimals -= 1
        put(page, b".")
        _put_digits(page, fraction, decimals)


@compiled
def _put_counts(page: Page, before: bytes, counts: tuple[float, float]) -> None:
    put(page, before)
    put_number(page, b'"together":', counts[0])
    put_number(page, b',"support":', counts[1])


@compiled
def _put_item(page: Page, before: bytes, item: int, as_label: bool = False) -> None:
    """Its id, or else its name in the catalogue if it has one."""
    label = page.traits[item].label if as_label else 0
    put(page, before)
    put(page, text_at(page.labels if label else page.names, label or item))


@compiled
def _put_items(page: Page, before: bytes, items: tuple[int, ...], as_labels: bool = False) -> None:
    put(page, before)
    put(page, b"[")
    for place, item in enumerate(items):
        if item != NOTHING:
            _put_item(page, b"," if place else b"", item, as_labels)
    put(page, b"]")


@compiled
def _put_cause(page: Page, entry: Record) -> None:
    counts = entry.cause_together, entry.cause_support
    if entry.kind in (entries.RULE, entries.SIMILAR_RULE):
        put(page, b',"kind":"rule"')
    elif entry.kind == entries.POPULAR:
        put(page, b',"kind":"popular"')
    elif entry.kind == entries.SIMILAR:
        put(page, b',"kind":"similar"')
    elif entry.kind in (entries.SUBSTITUTE, entries.VARIANT, entries.SIMILAR_SUBSTITUTE):
        _put_item(page, b',"kind":"substitute","instead_of":', entry.cause_item)
    elif entry.kind == entries.INTERVAL:
        put_number(page, b',"kind":"interval","interval":{"days":', entry.cause_days)
        put_number(page, b',"days_since":', entry.cause_days_since)
    elif entry.kind == entries.HABIT:
        _put_counts(page, b',"kind":"habit","habit":{', counts)
    elif entry.kind == entries.TREND:
        put_number(page, b',"kind":"trend","trend":{"half_life_days":', entry.cause_days)
        _put_counts(page, b",", counts)
    elif entry.kind in (entries.TASTE, entries.VIEWED):
        if entry.kind == entries.TASTE:
            _put_item(page, b',"kind":"taste","taste":{"item":', entry.cause_item)
        else:
            _put_item(page, b',"kind":"viewed","viewed":{"item":', entry.cause_item)
        if page.traits[entry.cause_item].label:
            _put_item(page, b',"name":', entry.cause_item, True)
        _put_counts(page, b",", counts)
    if entries.HABIT <= entry.kind <= entries.VIEWED:  # These have opened an object of their own.
        put(page, b"}")


@compiled
def _put_sentence(page: Page, entry: Record) -> None:
    sentence, item, together, support = sentences.choose(entry, page.traits)
    put(page, b',"text":"')
    for byte in text_at(page.sentences, sentence):
        if byte > sentences.ITEM:
            _put_byte(page, byte)
        elif byte == sentences.ITEM:
            label = page.traits[item].label
            put(page, text_at(page.labels if label else page.names, label or item)[1:-1])
        else:
            put_number(page, b"", round((together, support, entry.cause_days)[byte]))
    put(page, b'"')


@compiled
def _put_because(page: Page, entry: Record) -> None:
    of_prior = entry.from_population
    _put_items(page, b',"because":{"if":', left_side_of(entry, of_prior))
    _put_counts(page, b",", counts_of(entry, of_prior))
    put(page, b',"source":"population"' if of_prior else b',"source":"personal"')
    if entry.unless != NOTHING:
        _put_items(page, b',"unless":', (entry.unless,))
    if entry.has_other:
        _put_counts(page, b',"other":{', counts_of(entry, not of_prior))
        if entry.second != NOTHING:
            _put_items(page, b',"if":', left_side_of(entry, not of_prior))
        put(page, b"}")
    if entry.first != NOTHING and page.has_labels:
        _put_items(page, b',"if_names":', left_side_of(entry, of_prior), True)
    if entry.within:
        put_number(page, b',"within":', entry.within)
    _put_cause(page, entry)
    if len(page.sentences.ends) > 1:
        _put_sentence(page, entry)
    if entry.kind >= entries.SIMILAR:
        _put_item(page, b',"similar":{"item":', entry.cause_item)
        _put_item(page, b',"name":', entry.cause_item, True)
        put_number(page, b',"similarity":', entry.cause_together)
        put(page, b"}")
    page.put_more(entry)
    put(page, b"}")


@compiled
def _put_entries(page: Page, lists: Lists, scores: bytes) -> None:
    """Each with a comma after it. `scores` is a JSON array of theirs, and of one number more."""
    page.length[0] = in_scores = 0
    for entry in lists.entries[: lists.used[0].entries]:
        entry.text_start = page.length[0]
        _put_item(page, b'{"item":', entry.item)
        put(page, b',"score":')
        in_scores += 1
        while scores[in_scores] != _COMMA:
            _put_byte(page, scores[in_scores])
            in_scores += 1
        _put_because(page, entry)
        if page.traits[entry.item].label:
            _put_item(page, b',"name":', entry.item, True)
        if entry.campaign:
            put(page, b',"campaign":')
            put(page, text_at(page.campaigns, 2 * (entry.campaign - 1)))
        if entry.quantity:
            put_number(page, b',"quantity":', entry.quantity)
        put(page, b"},")
        entry.text_end = page.length[0]


@compiled
def _put_tags(page: Page, lists: Lists, picks: Ints) -> None:
    """The end of a list's id: see `tags`."""
    room = tags.MOST
    for pick in picks:
        entry = lists.entries[pick]
        if entry.campaign and room:
            room -= 1
            put(page, text_at(page.campaigns, 2 * entry.campaign - 1))
            _put_digits(page, page.checksums[entry.item] % tags.ITEM_VALUES, tags.ITEM_DIGITS)


@compiled
def _put_record(page: Page, lists: Lists, run: Record, texts: Texts, first_text: int) -> None:
    """The run's three texts go before its serial, before its step, and at the end."""
    picks = lists.picks[lists.ends[run.next_list] : lists.ends[run.next_list + 1]]
    put_number(page, text_at(texts, first_text), run.serial)
    if len(page.campaigns.ends) > 1 and not run.is_hidden:
        _put_tags(page, lists, picks)
    put_number(page, text_at(texts, first_text + 1), run.step)
    put(page, b',"items":[')
    if len(picks) and not run.is_hidden:
        for pick in picks:
            put(page, page.out[lists.entries[pick].text_start : lists.entries[pick].text_end])
        page.length[0] -= 1  # The last comma.
    put(page, b'],"holdout":true' if run.is_hidden else b"]")
    put(page, text_at(texts, first_text + 2))
    run.next_list += 1
    run.serial += 1
    run.step += 1


@kernel
def put_lists(
    whole_page: Page, all_lists: Lists, scores: bytes, runs: Records, order: Ints, texts: Texts
) -> int:
    """Write every entry once, and then a line for each run number in `order`, which copies them.

    Returns where the lines start.
    """
    page = reference(whole_page)
    lists = reference(all_lists)
    _put_entries(page, lists, scores)
    start = int(page.length[0])
    for number in order:
        _put_record(page, lists, runs[number], texts, 3 * number)
    return start
