"""The kernel that writes lists as JSON.

Building an object for each item of each list took longer than everything else together, so lists
go from arrays straight to text. The text is that of `records.Recommendations`; a test checks it.
"""

from typing import NamedTuple

from nextevent.rules.arrays import NOTHING, Bytes, Ints, Row, Rows
from nextevent.rules.jit import kernel, part
from nextevent.rules.lists import Lists
from nextevent.rules.references import reference
from nextevent.rules.texts import Texts, text_at

_DECIMALS = 10**6


class Sources(NamedTuple):
    names: Texts
    labels: Texts
    has_labels: bool
    traits: Rows
    scores: Texts
    runs: Texts
    """Three lines of JSON a run: the token, the subject and the basket."""


@part
def _put(out: Bytes, at: int, text: Bytes | bytes) -> int:
    target = out[at : at + len(text)]
    for offset in range(len(text)):
        target[offset] = text[offset]
    return at + len(text)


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
    """A count of weighted baskets has up to six decimals."""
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
    if entry.prior_together:
        at = _put_counts(out, _put(out, at, b',"other":{'), entry, not borrowed)
        if entry.second != NOTHING:
            at = _put_left(out, _put(out, at, b',"if":'), entry, not borrowed, sources, False)
        at = _put(out, at, b"}")
    if entry.first != NOTHING and sources.has_labels:
        at = _put_left(out, _put(out, at, b',"if_names":'), entry, borrowed, sources, True)
    return _put(out, at, b"}")


@part
def _put_entry(out: Bytes, at: int, entry: Row, score: Bytes, sources: Sources) -> int:
    at = _put(out, _put(out, at, b'{"item":'), text_at(sources.names, entry.item))
    at = _put(out, _put(out, at, b',"score":'), score)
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
            score = text_at(sources.scores, index)[:-1]
            at = entry.end = _put_entry(out, at, entry, score, sources)
    return _put(out, at, b"]")


@kernel
def put_records(out: Bytes, ranked: Lists, runs: Ints, turns: Ints, texts_of: Sources) -> int:
    """One line for each turn, which is the index of a run. Returns the bytes written.

    A row of `runs` is its next list, serial number and step, which all count up.
    """
    lists, sources = reference(ranked), reference(texts_of)
    at, texts = 0, sources.runs
    for run in turns:
        number, serial, step = runs[run, 0], runs[run, 1], runs[run, 2]
        runs[run, 0], runs[run, 1], runs[run, 2] = number + 1, serial + 1, step + 1
        at = _put(out, _put(out, at, b'{"id":'), text_at(texts, 3 * run)[:-2])
        at = _put_whole(out, _put(out, at, b"-"), serial)
        at = _put(out, _put(out, at, b'","subject":'), text_at(texts, 3 * run + 1)[:-1])
        at = _put(out, _put(out, at, b',"basket":'), text_at(texts, 3 * run + 2)[:-1])
        at = _put_whole(out, _put(out, at, b',"step":'), step)
        at = _put_list(out, _put(out, at, b',"items":'), lists, number, sources)
        at = _put(out, at, b"}\n")
    return at
