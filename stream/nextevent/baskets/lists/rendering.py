"""The kernel that writes lists as JSON.

Building an object for each item of each list took longer than everything else together, so lists
go from arrays straight to text. The text is that of `records.Recommendations`; a test checks it.

Every `_put` function writes into `out` from `at`, and returns where it stopped.
"""

from typing import NamedTuple

import numpy as np

from nextevent.baskets.lists import sentences
from nextevent.baskets.lists.entries import (
    HABIT,
    INTERVAL,
    NO_KIND,
    POPULAR,
    RULE,
    SUBSTITUTE,
    TREND,
    Lists,
)
from nextevent.kernels.arrays import NOTHING, Bytes, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import Texts, text_at

_NAMES_BY_FIELD = {
    "item": 1,
    "name": 1,
    "if": 3,
    "if_names": 3,
    "unless": 1,
    "other.if": 3,
    "taste": 2,
    "text": 1,
}
MOST_NAMES_IN_ENTRY = sum(_NAMES_BY_FIELD.values())
TEXTS_PER_RUN = 4

_DECIMALS = 10**6
_COMMA = ord(",")
_LINE_END = ord("\n")

RUN = np.dtype(
    [
        ("next_list", "i8"),  # These three count up as the run's records are written.
        ("serial", "i8"),
        ("step", "i8"),
        ("is_hidden", "i8"),
        ("text_start", "i8"),  # Where its lines are in `Sources.run_texts`.
    ]
)


class Sources(NamedTuple):
    """The text that is copied. Python encodes it, so that escapes and floats are exactly right."""

    names: Texts
    labels: Texts
    has_labels: bool
    traits: Records
    sentences: Texts
    """Empty if lists have none."""
    scores: bytes
    """A JSON array, with a number for each entry and then one more."""
    run_texts: bytes
    """Four lines of JSON a run: the token, the subject, the basket and the model."""


@compiled
def _put(out: Bytes, at: int, text: Bytes | bytes) -> int:
    target = out[at : at + len(text)]
    for offset in range(len(text)):
        target[offset] = text[offset]
    return at + len(text)


@compiled
def _put_until(out: Bytes, at: int, text: bytes, start: int, stop_byte: int) -> int:
    while text[start] != stop_byte:
        out[at] = text[start]
        at += 1
        start += 1
    return at


@compiled
def _past(text: bytes, start: int, stop_byte: int) -> int:
    while text[start] != stop_byte:
        start += 1
    return start + 1


@compiled
def _put_whole(out: Bytes, at: int, number: int) -> int:
    end = at + 1
    rest = number // 10
    while rest > 0:
        end += 1
        rest //= 10
    for place in range(end - 1, at - 1, -1):
        out[place] = ord("0") + number % 10
        number //= 10
    return end


@compiled
def _put_count(out: Bytes, at: int, count: float) -> int:
    """With up to six decimals, which weighted baskets and rates need."""
    whole, fraction = divmod(int(count * _DECIMALS + 0.5), _DECIMALS)
    at = _put_whole(out, at, whole)
    if fraction:
        # A leading 1 keeps the fraction's zeros, and then becomes the point.
        point = at
        at = _put_whole(out, at, _DECIMALS + fraction)
        out[point] = ord(".")
        while out[at - 1] == ord("0"):
            at -= 1
    return at


@compiled
def _put_counts(out: Bytes, at: int, entry: Record, of_prior: bool) -> int:
    at = _put(out, at, b'"together":')
    at = _put_count(out, at, entry.prior_together if of_prior else entry.together)
    at = _put(out, at, b',"support":')
    return _put_count(out, at, entry.prior_support if of_prior else entry.support)


@compiled
def _put_left_side(
    out: Bytes, at: int, entry: Record, of_prior: bool, sources: Sources, as_labels: bool
) -> int:
    """A prior that came from a population row has that row's one item on its left."""
    has_own_left = of_prior and entry.prior_left != NOTHING
    first = entry.prior_left if has_own_left else entry.first
    at = _put(out, at, b"[")
    for place, item in enumerate((first, entry.second, entry.third)):
        if item == NOTHING or (place and has_own_left):
            break
        if place:
            at = _put(out, at, b",")
        label = sources.traits[item].label if as_labels else 0
        at = _put(out, at, text_at(sources.labels if label else sources.names, label or item))
    return _put(out, at, b"]")


@compiled
def _put_cause(out: Bytes, at: int, entry: Record, sources: Sources) -> int:
    if entry.kind == RULE:
        return _put(out, at, b',"kind":"rule"')
    if entry.kind == POPULAR:
        return _put(out, at, b',"kind":"popular"')
    if entry.kind == SUBSTITUTE:
        at = _put(out, at, b',"kind":"substitute","instead_of":')
        return _put(out, at, text_at(sources.names, entry.cause_item))
    if entry.kind == INTERVAL:
        at = _put(out, at, b',"kind":"interval","interval":{"days":')
        at = _put_count(out, at, entry.cause_days)
        at = _put(out, at, b',"days_since":')
        return _put(out, _put_count(out, at, entry.cause_days_since), b"}")
    if entry.kind == HABIT:
        at = _put(out, at, b',"kind":"habit","habit":{')
    elif entry.kind == TREND:
        at = _put(out, at, b',"kind":"trend","trend":{"half_life_days":')
        at = _put(out, _put_count(out, at, entry.cause_days), b",")
    else:
        at = _put(out, at, b',"kind":"taste","taste":{"item":')
        at = _put(out, _put(out, at, text_at(sources.names, entry.cause_item)), b",")
        label = sources.traits[entry.cause_item].label
        if label:
            at = _put(out, at, b'"name":')
            at = _put(out, _put(out, at, text_at(sources.labels, label)), b",")
    at = _put(out, at, b'"together":')
    at = _put_count(out, at, entry.cause_together)
    at = _put(out, at, b',"support":')
    return _put(out, _put_count(out, at, entry.cause_support), b"}")


@compiled
def _put_sentence(out: Bytes, at: int, entry: Record, sources: Sources) -> int:
    choice = sentences.choose(entry, sources.traits)
    at = _put(out, at, b',"text":"')
    for byte in text_at(sources.sentences, choice.sentence):
        if byte > sentences.DAYS:
            out[at] = byte
            at += 1
        elif byte == sentences.ITEM:
            label = sources.traits[choice.item].label
            quoted = text_at(sources.labels if label else sources.names, label or choice.item)
            at = _put(out, at, quoted[1:-1])
        else:
            count = choice.together if byte == sentences.TOGETHER else choice.support
            at = _put_whole(out, at, round(entry.cause_days if byte == sentences.DAYS else count))
    return _put(out, at, b'"')


@compiled
def _put_because(out: Bytes, at: int, entry: Record, sources: Sources) -> int:
    of_prior = entry.from_population
    at = _put(out, at, b'{"if":')
    at = _put_left_side(out, at, entry, of_prior, sources, False)
    at = _put(out, at, b",")
    at = _put_counts(out, at, entry, of_prior)
    at = _put(out, at, b',"source":"population"' if of_prior else b',"source":"personal"')
    if entry.unless != NOTHING:
        at = _put(out, at, b',"unless":[')
        at = _put(out, at, text_at(sources.names, entry.unless))
        at = _put(out, at, b"]")
    if entry.has_other:
        at = _put(out, at, b',"other":{')
        at = _put_counts(out, at, entry, not of_prior)
        if entry.second != NOTHING:
            at = _put(out, at, b',"if":')
            at = _put_left_side(out, at, entry, not of_prior, sources, False)
        at = _put(out, at, b"}")
    if entry.first != NOTHING and sources.has_labels:
        at = _put(out, at, b',"if_names":')
        at = _put_left_side(out, at, entry, of_prior, sources, True)
    if entry.base_rate:
        at = _put(out, at, b',"base_rate":')
        at = _put_count(out, at, entry.base_rate)
    if entry.within:
        at = _put(out, at, b',"within":')
        at = _put_whole(out, at, entry.within)
    if entry.kind != NO_KIND:
        at = _put_cause(out, at, entry, sources)
    if len(sources.sentences.ends) > 1:
        at = _put_sentence(out, at, entry, sources)
    if entry.is_bound:
        at = _put(out, at, b',"at_least":true')
    return _put(out, at, b"}")


@compiled
def _put_entry(out: Bytes, at: int, entry: Record, sources: Sources) -> int:
    at = _put(out, at, b'{"item":')
    at = _put(out, at, text_at(sources.names, entry.item))
    at = _put(out, at, b',"score":')
    at = _put_until(out, at, sources.scores, entry.score_text, _COMMA)
    at = _put(out, at, b',"because":')
    at = _put_because(out, at, entry, sources)
    label = sources.traits[entry.item].label
    if label:
        at = _put(out, at, b',"name":')
        at = _put(out, at, text_at(sources.labels, label))
    return _put(out, at, b"}")


@compiled
def _put_list(out: Bytes, at: int, lists: Lists, number: int, sources: Sources) -> int:
    at = _put(out, at, b"[")
    for pick in range(lists.ends[number], lists.ends[number + 1]):
        if pick > lists.ends[number]:
            at = _put(out, at, b",")
        entry = lists.entries[lists.picks[pick]]
        if entry.text_end:  # An earlier list has had it, so copy it from there.
            at = _put(out, at, out[entry.text_start : entry.text_end])
        else:
            entry.text_start = at
            at = entry.text_end = _put_entry(out, at, entry, sources)
    return _put(out, at, b"]")


@compiled
def _put_record(out: Bytes, at: int, lists: Lists, run: Record, sources: Sources) -> int:
    texts = sources.run_texts
    subject_text = _past(texts, run.text_start, _LINE_END)
    basket_text = _past(texts, subject_text, _LINE_END)
    at = _put(out, at, b'{"id":')
    at = _put_until(out, at, texts, run.text_start, _LINE_END)
    at = _put(out, at - 1, b"-")  # In place of the token's closing quote.
    at = _put_whole(out, at, run.serial)
    at = _put(out, at, b'","subject":')
    at = _put_until(out, at, texts, subject_text, _LINE_END)
    at = _put(out, at, b',"basket":')
    at = _put_until(out, at, texts, basket_text, _LINE_END)
    at = _put(out, at, b',"step":')
    at = _put_whole(out, at, run.step)
    at = _put(out, at, b',"items":')
    if run.is_hidden:
        at = _put(out, at, b'[],"holdout":true')
    else:
        at = _put_list(out, at, lists, run.next_list, sources)
    at = _put(out, at, b',"model":')
    at = _put_until(out, at, texts, _past(texts, basket_text, _LINE_END), _LINE_END)
    return _put(out, at, b"}\n")


@compiled
def _find_texts(lists: Lists, runs: Records, sources: Sources) -> None:
    start = len(b"[")
    for entry in lists.entries[: lists.used[0].entries]:
        entry.text_end = 0
        entry.score_text = start
        start = _past(sources.scores, start, _COMMA)
    start = 0
    for run in runs:
        run.text_start = start
        for _ in range(TEXTS_PER_RUN):
            start = _past(sources.run_texts, start, _LINE_END)


@compiled
def _empty(lists: Lists) -> None:
    used = lists.used[0]
    used.entries = used.picks = used.lists = 0


@kernel
def put_records(out: Bytes, ranked: Lists, runs: Records, order: Ints, texts: Sources) -> int:
    """Write a line for each run number in `order`, and empty the lists. Returns the length."""
    lists = reference(ranked)
    sources = reference(texts)
    _find_texts(lists, runs, sources)
    at = 0
    for number in order:
        run = runs[number]
        at = _put_record(out, at, lists, run, sources)
        run.next_list += 1
        run.serial += 1
        run.step += 1
    _empty(lists)
    return at
