"""How alike two items' names are, and which names are most like one: TF-IDF cosine.

Among n named items, a word that d of them have weighs 1 + ln((1 + n) / (1 + d)). A name is the
vector of its words' weights, scaled to length 1. Two names' *similarity* is their dot product, from
0 to 1. An item with no name is like nothing.

The index is built when a model first reads it, and again on the first read after a name changes.
So it depends only on the catalogue as it stands, and not on the updates that led there. An item's
most similar ones are searched for when they are first wanted, and then kept.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from nextevent.core.catalogue.words import words_in
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.kernels.jit import Pinned, compiled, inlined, kernel, slicing
from nextevent.kernels.references import reference
from nextevent.kernels.sparse import SparseVectors, add_at, clear, dimensions_of, sparse_vectors
from nextevent.kernels.texts import SortKeys, sorts_before

MOST_SIMILAR = 20
LEAST_SIMILARITY = 0.2
"""Below this, two names share no more than a common word, and a search passes them over."""

_TERM = np.dtype([("word", "i4"), ("weight", "f4")])
_MATCH = np.dtype([("item", "i4"), ("similarity", "f4")])
_ROUNDING = 1e-4


class NameVectors(NamedTuple):
    """What kernels read. Items that were numbered after it was built have no name."""

    terms: Records
    """Item n's are `terms[term_starts[n] : term_starts[n + 1]]`. The last item has none."""
    term_starts: Ints
    holders: Ints
    """The inverted index: word n's items are `holders[holder_starts[n] : holder_starts[n + 1]]`."""
    holder_starts: Ints
    blocked: Bools
    """By item: forbidden or sensitive. Stock is left to the reader: it differs between stores, and
    changes too often for each change to cost all that is `kept`."""
    kept: Records
    """By item: what `most_similar` has found."""
    kept_counts: Ints
    """By item: how many those are, or -1 before the search."""
    query: SparseVectors
    """For `_search` to work in."""


@slicing
def terms_of(names: NameVectors, item: int) -> Records:
    row = min(item, len(names.kept_counts) - 1)
    return names.terms[names.term_starts[row] : names.term_starts[row + 1]]


@compiled
def add_name(names: NameVectors, item: int, times: float, sums: SparseVectors, vector: int) -> None:
    """Add the item's name, so many times, to a vector that has a dimension for each word."""
    for term in terms_of(names, item):
        add_at(sums, vector, term.word, times * term.weight)


@inlined
def dot_name(names: NameVectors, item: int, sums: SparseVectors, vector: int) -> float:
    """The dot product of the item's name and such a vector."""
    product = 0.0
    for term in terms_of(names, item):
        product += term.weight * sums.values[vector, np.uint32(term.word)]
    return product


@compiled
def similarity_of(names: NameVectors, item: int, other: int) -> float:
    product = 0.0
    for term in terms_of(names, item):
        for other_term in terms_of(names, other):
            if term.word == other_term.word:
                product += term.weight * other_term.weight
    return product


@compiled
def _sort_rarest_first(query: SparseVectors) -> None:
    """By insertion, since a name has few words. The rarest weighs most."""
    words, weights = dimensions_of(query, 0), query.values[0]
    for unsorted in range(1, len(words)):
        word, place = words[unsorted], unsorted
        while place and weights[words[place - 1]] < weights[word]:
            words[place] = words[place - 1]
            place -= 1
        words[place] = word


@compiled
def _insert(matches: Records, found: int, item: int, similarity: float, keys: SortKeys) -> int:
    """Into the first `found`, which stay in order, unless it is there. Returns their new count."""
    place = found
    while place:
        ahead = matches[place - 1]
        if ahead.item == item:
            return found
        if ahead.similarity > similarity or (
            ahead.similarity == similarity and sorts_before(keys, ahead.item, item)
        ):
            break
        place -= 1
    if place == len(matches):
        return found
    found = min(found + 1, len(matches))
    for later in range(found - 1, place, -1):
        matches[later] = matches[later - 1]
    matches[place].item = item
    matches[place].similarity = similarity
    return found


@compiled
def _search(names: NameVectors, item: int, skipped: Bools, keys: SortKeys, matches: Records) -> int:
    """Fill `matches` with the other items that are most similar, in order. Returns how many.

    It goes through the holders of the item's words, the rarest word first. A name that has none of
    the words so far is at most as similar as the rest of the item's vector is long. So the search
    is exact, and yet seldom reaches a word that many have.
    """
    query = names.query
    clear(query, 0)
    add_name(names, item, 1.0, query, 0)
    _sort_rarest_first(query)
    found = 0
    floor = LEAST_SIMILARITY
    squares_left = 1.0
    for word in dimensions_of(query, 0):
        if math.sqrt(squares_left + _ROUNDING) < floor:
            break
        squares_left -= float(query.values[0, word]) ** 2
        for other in names.holders[names.holder_starts[word] : names.holder_starts[word + 1]]:
            if other == item or skipped[other]:
                continue
            similarity = float(np.float32(dot_name(names, other, query, 0)))
            if similarity >= floor:
                found = _insert(matches, found, other, similarity, keys)
                if found == len(matches):
                    floor = matches[found - 1].similarity
    return found


@kernel
def _search_from_python(
    names: NameVectors, item: int, skipped: Bools, keys: SortKeys, matches: Records
) -> int:
    return _search(reference(names), item, skipped, reference(keys), matches)


@compiled
def _keep_most_similar(names: NameVectors, item: int, keys: SortKeys) -> int:
    """Returns the item's row of `kept`."""
    row = min(item, len(names.kept_counts) - 1)
    if names.kept_counts[row] < 0:
        names.kept_counts[row] = _search(names, row, names.blocked, keys, names.kept[row])
    return row


@slicing
def most_similar(names: NameVectors, item: int, keys: SortKeys) -> Records:
    """The matches of `_search`, among the items that the catalogue does not block."""
    row = _keep_most_similar(names, item, keys)
    kept: Records = names.kept[row]
    return kept[: names.kept_counts[row]]


def _starts(sizes: np.ndarray) -> Ints:
    """Of runs of these sizes that lie end to end, and then the end of the last."""
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


def _vectors_of(words: Ints, sizes: Ints, named: int) -> NameVectors:
    """`words` has each item's, end to end, and `sizes` how many each has. The last has none."""
    items = np.repeat(np.arange(len(sizes)), sizes)
    holder_counts = np.bincount(words)
    weights = (1 + np.log((1 + named) / (1 + holder_counts)))[words]
    terms = np.empty(len(words), _TERM)
    terms["word"] = words
    terms["weight"] = weights / np.sqrt(np.bincount(items, weights**2))[items]
    # Sorting one key, with the item in its lower half, is several times faster than argsort.
    holders = np.sort(words.astype(np.int64) << 32 | items).astype(np.int32)
    return NameVectors(
        terms=terms,
        term_starts=_starts(sizes),
        holders=holders,
        holder_starts=_starts(holder_counts),
        blocked=np.zeros(len(sizes) - 1, np.bool_),
        kept=np.zeros((len(sizes), MOST_SIMILAR), _MATCH),
        kept_counts=np.full(len(sizes), -1, np.int32),
        query=sparse_vectors(1, len(holder_counts)),
    )


NO_NAMES = _vectors_of(np.zeros(0, np.int32), np.zeros(1, np.int32), 0)


class SimilarNames:
    """One for the process: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        self._catalogue = toolkit.catalogue
        self._vocabulary = toolkit.vocabulary
        self._search = Pinned(_search_from_python)
        self._revision = -1
        self._word_numbers: dict[str, int] = {}
        # Each label is split once. Its words lie end to end here. Label 0 is no name, and has none.
        self._label_words = np.zeros(0, np.int32)
        self._label_starts = np.zeros(2, np.int32)
        self._labels = np.zeros(0, np.int32)
        """By item, up to the last that has one: those that `_vectors` was built from."""
        self._vectors = NO_NAMES

    def vectors(self) -> NameVectors:
        """Ask anew for each ranking. After a name has changed, this takes a pass over all names."""
        catalogue = self._catalogue
        if self._revision != catalogue.revision:
            self._revision = catalogue.revision
            labels = np.trim_zeros(catalogue.traits.of["label"], "b")
            if not np.array_equal(labels, self._labels):
                self._labels = labels.copy()
                self._split_new_labels()
                self._vectors = self._build()
            traits = catalogue.traits.of[: len(labels)]
            blocked = traits["forbidden"] | traits["sensitive"]
            if not np.array_equal(blocked, self._vectors.blocked):
                self._vectors.blocked[:] = blocked
                self._vectors.kept_counts[:] = -1
        return self._vectors

    def most_like(self, item: int, skipped: Bools, wanted: int) -> list[tuple[int, float]]:
        """At most so many items that are not `skipped`, with their similarities, in order."""
        matches = np.zeros(wanted, _MATCH)
        found = self._search.call(
            self.vectors(), item, skipped, self._vocabulary.sort_keys, matches
        )
        return list(matches[:found].tolist())

    def _split_new_labels(self) -> None:
        names = list(map(words_in, self._catalogue.labels_from(len(self._label_starts) - 1)))
        numbers = self._word_numbers
        words = [numbers.setdefault(word, len(numbers)) for word in chain.from_iterable(names)]
        ends = len(self._label_words) + np.cumsum(list(map(len, names)), dtype=np.int32)
        self._label_starts = np.concatenate([self._label_starts, ends])
        self._label_words = np.concatenate([self._label_words, np.array(words, np.int32)])

    def _build(self) -> NameVectors:
        """A name's words keep their sorted order, so no sum depends on how things are numbered."""
        labels = np.append(self._labels, 0)
        sizes = np.diff(self._label_starts)[labels]
        shifts = np.repeat(self._label_starts[labels] - _starts(sizes)[:-1], sizes)
        words = self._label_words[np.arange(len(shifts)) + shifts]
        return _vectors_of(words, sizes, int(np.count_nonzero(labels)))
