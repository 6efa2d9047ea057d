"""V-SKNN (Ludewig and Jannach, 2018): the items of the past baskets most like the open one.

The *sample* is the latest baskets that share an item with it. A basket's similarity is the sum of
position^power over the shared items, by their positions in the open basket, from 1. A cosine also
divides it by the root of the past basket's size. Each of the k most similar gives its items that
similarity, over the steps since the last shared item. A score may be weighted by the item's IDF.
The method does not know who the subject is.
"""

import itertools

import numba
import numpy as np

from benchmarks.peers.recommenders.past import Past
from benchmarks.peers.recommenders.peer import Peer, Ranks, leaders
from benchmarks.scoring import TOP

_SAMPLED = np.dtype([("basket", "i8"), ("shared", "f8"), ("last_position", "i8")])


@numba.njit(cache=True)
def _widen_sample(past, item, position, power, sample, merged):
    """Merges in the item's baskets. Both are newest first. Returns the part of `merged` in use."""
    place = past.latest[item]
    old = count = 0
    while count < len(merged) and (place >= 0 or old < len(sample)):
        from_item = past.basket_at[place] if place >= 0 else -1
        from_sample = sample[old]["basket"] if old < len(sample) else -1
        entry = merged[count]
        entry["basket"] = max(from_item, from_sample)
        entry["shared"] = 0
        if from_sample >= from_item:
            entry["shared"] = sample[old]["shared"]
            entry["last_position"] = sample[old]["last_position"]
            old += 1
        if from_item >= from_sample:
            entry["shared"] += position**power
            entry["last_position"] = position
            place = past.earlier[place]
        count += 1
    return merged[:count]


@numba.njit(cache=True)
def _similarities(past, sample, is_cosine):
    found = np.empty(len(sample))
    for index, entry in enumerate(sample):
        size = past.starts[entry["basket"] + 1] - past.starts[entry["basket"]]
        found[index] = entry["shared"] / np.sqrt(size) if is_cosine else entry["shared"]
        # Of equals, the newer comes first. No two are then equal, which keeps selection quick.
        found[index] *= 1 - 1e-12 * index
    return found


@numba.njit(cache=True)
def _rank(came, listable, scores, factors, ties, is_taken):
    mark = scores[came] * factors[came] + ties[came]
    rank = 1
    for item in listable:
        score = scores[item] * factors[item] + ties[item]
        if (score > mark or (score == mark and item < came)) and not is_taken[item]:
            rank += 1
            if rank > TOP:
                return 0
    return rank if mark > 0 else 0


@numba.njit(cache=True)
def _ranks(past, basket, popular, ties, item_factors, scores, counts, most, power, is_cosine):
    """By k of `counts`, by row of `item_factors`, and by step. `scores` is 0 before and after."""
    ranks = np.zeros((len(counts), len(item_factors), len(basket)), np.int64)
    is_taken = np.zeros(len(scores), np.bool_)
    is_listable = np.zeros(len(scores), np.bool_)
    is_listable[popular] = True
    listable = np.empty(len(scores) + 1, np.int64)
    listable[: len(popular)] = popular
    buffers = np.empty((2, most), _SAMPLED)
    sample = buffers[0][:0]
    for step, came in enumerate(basket):
        similarities = _similarities(past, sample, is_cosine)
        touched = len(popular)
        last_floor = np.inf
        for row, count in enumerate(counts):
            beyond = len(sample) - count
            floor = np.partition(similarities, beyond)[beyond] if beyond > 0 else 0.0
            for index, entry in enumerate(sample):
                if floor <= similarities[index] < last_floor:
                    weight = similarities[index] / (step + 1 - entry["last_position"])
                    for place in range(
                        past.starts[entry["basket"]], past.starts[entry["basket"] + 1]
                    ):
                        item = past.items[place]
                        scores[item] += weight
                        listable[touched] = item
                        touched += not is_listable[item]
                        is_listable[item] = True
            last_floor = floor
            for kind, factors in enumerate(item_factors):
                rank = _rank(came, listable[:touched], scores, factors, ties, is_taken)
                ranks[row, kind, step] = rank
        for item in listable[:touched]:
            scores[item] = 0
            is_listable[item] = False
        is_listable[popular] = True
        is_taken[came] = True
        sample = _widen_sample(past, came, step + 1, power, sample, buffers[(step + 1) % 2])
    return ranks


class Vsknn(Peer):
    name = "V-SKNN"
    SAMPLES = 200, 1000
    POWERS = 0, 2, 8
    COSINES = False, True
    NEIGHBOURS = 10, 50, 200

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        self._past = Past.empty(subjects, items)
        self._scores = np.zeros(items)
        self._log_supports = np.zeros(items)
        self._item_factors = np.ones((2, items))
        """1, and the IDF."""

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        popular = leaders(self.supports, basket)
        given = self._past, basket, popular, self.ties, self._item_factors, self._scores
        for most, power, is_cosine in itertools.product(self.SAMPLES, self.POWERS, self.COSINES):
            found = _ranks(*given, np.array(self.NEIGHBOURS), most, power, is_cosine)
            for count, (plain, with_idf) in zip(self.NEIGHBOURS, found, strict=True):
                setting = f"sample {most}, power {power}, cosine {is_cosine}, k {count}"
                yield setting, plain
                yield f"{setting}, IDF", with_idf

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        self._past.append(subject, basket)
        self._log_supports[basket] = np.log(self.supports[basket])
        self._item_factors[1] = np.log(self._past.lengths.sum() + 1) - self._log_supports
