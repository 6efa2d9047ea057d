"""The one ranking loop: after each item of a basket, pick the best candidates and note the step.

A model gives it a `Scorer`, which says what the candidates are, how good each is, and why. The loop
is compiled anew for each class of scorer, with the scorer's methods inlined. Where a shop's
controls have a say, `controls.arranging` picks among the same candidates instead.
"""

from typing import NamedTuple

import numpy as np

from nextevent.baskets.controls.arrangement import Arrangement
from nextevent.baskets.controls.arranging import append_arranged, arrange
from nextevent.baskets.lists.entries import Lists, end_list, pick
from nextevent.baskets.lists.writer import ListWriter
from nextevent.baskets.models.scorer import Scorer, is_ahead
from nextevent.baskets.query import CartQuery
from nextevent.core.models.model import Ranking
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.kernels.arrays import NOTHING, Bools, Ints
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.vocabulary import Vocabulary


class _Results(NamedTuple):
    best: Ints
    """The candidates of the model's latest list."""
    items: Ints
    """Those of the latest arranged list. When the kernel returns, those of the last list."""
    ranks: Ints
    repeats: Bools


@compiled
def _select(scorer: Scorer, length: int, best: Ints) -> int:
    """Fill `best` with the list for a basket of this length, by insertion. Returns its length."""
    found = 0
    contenders = scorer.bring_up_to_date(length)
    floor = scorer.least_merit()
    for index in range(contenders):
        candidate = scorer.contender(index)
        if scorer.merit(candidate) < floor or not scorer.may_list(candidate):
            continue
        if found < len(best):
            found += 1
        elif not is_ahead(scorer, candidate, best[found - 1]):
            continue
        place = found - 1
        while place > 0 and is_ahead(scorer, candidate, best[place - 1]):
            best[place] = best[place - 1]
            place -= 1
        best[place] = candidate
        if found == len(best):
            floor = scorer.merit(best[found - 1])
    return found


@compiled
def _append_list(scorer: Scorer, listed: Ints, lists: Lists) -> None:
    for place, candidate in enumerate(listed):
        pick(lists, scorer.entry_for(candidate, place, lists))
    end_list(lists)


@compiled
def _rank_in(listed: Ints, came: int) -> int:
    for place, each in enumerate(listed):
        if each == came:
            return place + 1
    return UNLISTED


@compiled
def _note_step(results: _Results, step: int, rank: int, is_repeat: bool) -> None:
    results.ranks[step] = rank
    results.repeats[step] = is_repeat


@compiled
def _name_items(scorer: Scorer, listed: Ints, items: Ints) -> None:
    for place, candidate in enumerate(listed):
        items[place] = scorer.item_of(candidate)


@kernel
def _rank_prefixes(
    whole_scorer: Scorer,
    whole_arrangement: Arrangement,
    all_lists: Lists,
    all_results: _Results,
    basket: Ints,
    top: int,
    first_ranked: int,
    first_listed: int,
) -> int:
    """Rank `basket[:n]` from n = `first_ranked` up. Returns the length of the last list."""
    scorer = reference(whole_scorer)
    arrangement = reference(whole_arrangement)
    lists = reference(all_lists)
    results = reference(all_results)
    found = 0
    scorer.begin(basket, first_ranked)
    for length in range(len(basket) + 1):
        listed = results.best[:0]
        if length >= first_ranked and arrangement.is_needed:
            found = arrange(scorer, arrangement, basket[:length], results.items[:top])
            if length >= first_listed:
                append_arranged(scorer, arrangement, found, lists)
        elif length >= first_ranked:
            found = _select(scorer, length, results.best[:top])
            listed = results.best[:found]
            if length >= first_listed:
                _append_list(scorer, listed, lists)
        if length == len(basket):
            _name_items(scorer, listed, results.items)
            break
        if length >= first_ranked:
            came = scorer.candidate_for(basket[length])
            rank = _rank_in(listed, came)
            if arrangement.is_needed:
                rank = _rank_in(results.items[:found], basket[length])
            is_repeat = NOTHING < came < scorer.history.slot_count
            _note_step(results, length - first_ranked, rank, is_repeat)
        scorer.take_in(basket, length, listed)
    return found


class _ResultArrays:
    def __init__(self, vocabulary: Vocabulary) -> None:
        """`fit` makes the arrays."""

    def fit(self, items: int) -> None:
        size = items + 1
        best, listed, ranks = (np.zeros(size, np.int32) for _ in range(3))
        self.arrays = _Results(best, listed, ranks, np.zeros(size, np.bool_))
        # Reading a few numbers through memoryviews costs a fraction of what numpy takes.
        _, self.items, self.ranks, self.repeats = (array.data for array in self.arrays)


class PrefixRanker:
    """Runs the loop for one model, whose scorers must all be of one class."""

    def __init__(self, toolkit: Toolkit) -> None:
        self._writer = toolkit.shared(ListWriter)
        self._results = toolkit.scratch(_ResultArrays)
        self._kernel = Pinned(_rank_prefixes)

    def rank(self, scorer: Scorer, query: CartQuery, lists: int) -> Ranking:
        """As `Model.rank`."""
        results = self._results
        size = len(query.basket)
        found = self._kernel.call(
            scorer,
            query.arrangement,
            self._writer.lists,
            results.arrays,
            query.basket,
            query.top,
            query.first_ranked,
            size + 1 - lists,
        )
        steps = max(0, size - query.first_ranked)
        return Ranking(
            results.ranks[:steps].tolist(),
            results.repeats[:steps].tolist(),  # type: ignore[arg-type]
            results.items[:found].tolist(),
        )
