"""The kernel that writes lists as JSON.

Building an object for each item of each list took longer than everything else together, so lists
go from arrays straight to text. The text is that of `records.Recommendations`; a test checks it.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Bytes, Ints, Row, Rows
from nextevent.kernels.jit import kernel, part
from nextevent.kernels.references import reference
from nextevent.kernels.texts import Texts, text_at
from nextevent.rules.lists import Lists

_DECIMALS = 10**6
_COMMA, _LINE_END = b",\n"


class Sources(NamedTuple):
    names: Texts
    labels: Texts
    has_labels: bool
    traits: Rows
    scores: bytes
    """A JSON array, with a number for each entry and then one more."""
    runs: bytes
    """Three lines of JSON a run: the token, the subject and the basket."""


RUN = np.dtype([(name, "i8") for name in ("list", "serial", "step", "is_hidden", "text")])
"""The first three count up as its lists are written. `text` is where its lines start."""


@part
def _put(out: Bytes, at: int, text: Bytes | bytes) -> int:
    target = out[at : at + len(text)]
    for offset in range(len(text)):
        target[offset] = text[offset]
    return at + len(text)


@part
def _put_until(out: Bytes, at: int, text: bytes, start: int, last: int) -> int:
    while text[start] != last:
        out[at] = text[start]
        at, start = at + 1, start + 1
    return at


@part
def _past(text: bytes, start: int, last: int) -> int:
    while text[start] != last:
        start += 1
    return start + 1


@part
def _put_whole(out: Bytes, at: int, number: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        out[place] = 48 + number % 10
        number //= 10
    return end


@part
def _put_count(out: Bytes, at: int, count: float) -> int:
    """With up to six decimals, which weighted baskets and rates need."""
    whole, fraction = divmod(int(count * _DECIMALS + 0.5), _DECIMALS)
    at = _put_whole(out, at, whole)
    if fraction:
        point, at = at, _put_whole(out, at, _DECIMALS + fraction)
        out[point] = ord(".")
        while out[at - 1] == ord("0"):
            at -= 1
    return at


@part
def _put_counts(out: Bytes, at: int, entry: Row, of_prior: bool) -> int:
    at = _put(out, at, b'"together":')
    at = _put_count(out, at, entry.prior_together if of_prior else entry.together)
    at = _put(out, at, b',"support":')
    return _put_count(out, at, entry.prior_support if of_prior else entry.support)


@part
def _put_left(
    out: Bytes, at: int, entry: Row, of_prior: bool, sources: Sources, labelled: bool
) -> int:
    is_lent = of_prior and entry.lender != NOTHING
    items = (entry.lender if is_lent else entry.first), entry.second, entry.third
    at = _put(out, at, b"[")
    for place, item in enumerate(items):
        if item == NOTHING or (place and is_lent):
            break
        at = _put(out, at, b",") if place else at
        label = sources.traits[item].label * labelled
        at = _put(out, at, text_at(sources.labels if label else sources.names, label or item))
    return _put(out, at, b"]")


@part
def _put_because(out: Bytes, at: int, entry: Row, sources: Sources) -> int:
    borrowed = entry.from_population
    at = _put_left(out, _put(out, at, b'{"if":'), entry, borrowed, sources, False)
    at = _put_counts(out, _put(out, at, b","), entry, borrowed)
    at = _put(out, at, b',"source":"population"' if borrowed else b',"source":"personal"')
    if entry.unless != NOTHING:
        at = _put(out, _put(out, at, b',"unless":['), text_at(sources.names, entry.unless))
        at = _put(out, at, b"]")
    if entry.has_other:
        at = _put_counts(out, _put(out, at, b',"other":{'), entry, not borrowed)
        if entry.second != NOTHING:
            at = _put_left(out, _put(out, at, b',"if":'), entry, not borrowed, sources, False)
        at = _put(out, at, b"}")
    if entry.first != NOTHING and sources.has_labels:
        at = _put_left(out, _put(out, at, b',"if_names":'), entry, borrowed, sources, True)
    if entry.base_rate:
        at = _put_count(out, _put(out, at, b',"base_rate":'), entry.base_rate)
    if entry.within:
        at = _put_whole(out, _put(out, at, b',"within":'), entry.within)
    return _put(out, at, b"}")


@part
def _put_entry(out: Bytes, at: int, entry: Row, sources: Sources) -> int:
    at = _put(out, _put(out, at, b'{"item":'), text_at(sources.names, entry.item))
    at = _put(out, at, b',"score":')
    at = _put_until(out, at, sources.scores, entry.score_text, _COMMA)
    at = _put_because(out, _put(out, at, b',"because":'), entry, sources)
    label = sources.traits[entry.item].label
    if label:
        at = _put(out, _put(out, at, b',"name":'), text_at(sources.labels, label))
    return _put(out, at, b"}")


@part
def _put_list(out: Bytes, at: int, lists: Lists, number: int, sources: Sources) -> int:
    at = _put(out, at, b"[")
    for pick in range(lists.ends[number], lists.ends[number + 1]):
        if pick > lists.ends[number]:
            at = _put(out, at, b",")
        index = lists.picks[pick]
        entry = lists.entries[index]
        if entry.end:
            at = _put(out, at, out[entry.start : entry.end])
        else:
            entry.start = at
            at = entry.end = _put_entry(out, at, entry, sources)
    return _put(out, at, b"]")


@part
def _put_record(out: Bytes, at: int, lists: Lists, run: Row, sources: Sources) -> int:
    texts, start = sources.runs, at
    at = _put_until(out, _put(out, at, b'{"id":'), texts, run.text, _LINE_END)
    text = run.text + at - start - len(b'{"id":') + 1
    at = _put_whole(out, _put(out, at - 1, b"-"), run.serial)
    start = _put(out, at, b'","subject":')
    at = _put_until(out, start, texts, text, _LINE_END)
    at = _put_until(out, _put(out, at, b',"basket":'), texts, text + at - start + 1, _LINE_END)
    at = _put(out, _put_whole(out, _put(out, at, b',"step":'), run.step), b',"items":')
    if run.is_hidden:
        return _put(out, at, b'[],"holdout":true}\n')
    return _put(out, _put_list(out, at, lists, run.list, sources), b"}\n")


@kernel
def put_records(out: Bytes, ranked: Lists, runs: Rows, turns: Ints, texts: Sources) -> int:
    """One line for each turn, which is the index of a run. Returns the bytes written."""
    lists, sources, at, start = reference(ranked), reference(texts), 0, 1
    for entry in lists.entries[: lists.used[0].entries]:
        entry.end, entry.score_text, start = 0, start, _past(sources.scores, start, _COMMA)
    start = 0
    for run in runs:
        run.text = start
        for _ in range(3):
            start = _past(sources.runs, start, _LINE_END)
    for turn in turns:
        run = runs[turn]
        at = _put_record(out, at, lists, run, sources)
        run.list, run.serial, run.step = run.list + 1, run.serial + 1, run.step + 1
    lists.used[0].entries = lists.used[0].picks = lists.used[0].lists = 0
    return at
