"""The one ranking loop: after each item of a basket, pick the best candidates and note the step.

A model gives it a `Scorer`, which says what the candidates are, how good each is, and why. The loop
is compiled anew for each class of scorer, with the scorer's methods inlined.
"""

from typing import NamedTuple, Protocol

import numpy as np

from nextevent.baskets.lists.entries import Lists, end_list, pick
from nextevent.baskets.lists.writer import ListWriter
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.baskets.query import CartQuery
from nextevent.core.models.model import Ranking
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.kernels.arrays import NOTHING, Bools, Ints
from nextevent.kernels.jit import Pinned, compiled, inlined, kernel
from nextevent.kernels.references import compiled_method, reference
from nextevent.kernels.vocabulary import Vocabulary


class Scorer(Protocol):
    """A named tuple of arrays, with compiled methods. It knows a candidate by a small number.

    The first candidates are the slots of `history`, in the same order.
    """

    @property
    def history(self) -> PurchaseIndex: ...

    @compiled_method
    def begin(self, basket: Ints, first_ranked: int) -> None:
        """Lay out the candidates for an empty basket."""

    @compiled_method
    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        """This item joins the basket.

        `listed` is the list that stood before it, if one was made.
        """

    @compiled_method
    def bring_up_to_date(self, length: int) -> int:
        """Score for a basket of this length. Returns how many candidates could be in its list."""

    @compiled_method
    def contender(self, index: int) -> int:
        """Each of those candidates."""

    @compiled_method
    def merit(self, candidate: int) -> float:
        """What the list is ordered by, highest first."""

    @compiled_method
    def least_merit(self) -> float: ...

    @compiled_method
    def may_list(self, candidate: int) -> bool: ...

    @compiled_method
    def wins_tie(self, candidate: int, other: int) -> bool: ...

    @compiled_method
    def item_of(self, candidate: int) -> int: ...

    @compiled_method
    def candidate_for(self, item: int) -> int:
        """NOTHING if the item is no candidate."""

    @compiled_method
    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        """The index of an entry with the score and the explanation, for this place of a list."""


class _Results(NamedTuple):
    best: Ints
    """The candidates of the latest list. When the kernel returns, its items."""
    ranks: Ints
    repeats: Bools


@inlined
def _is_ahead(scorer: Scorer, candidate: int, other: int) -> bool:
    merit = scorer.merit(candidate)
    other_merit = scorer.merit(other)
    return merit > other_merit if merit != other_merit else scorer.wins_tie(candidate, other)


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
        elif not _is_ahead(scorer, candidate, best[found - 1]):
            continue
        place = found - 1
        while place > 0 and _is_ahead(scorer, candidate, best[place - 1]):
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
def _note_step(scorer: Scorer, listed: Ints, item: int, step: int, results: _Results) -> None:
    came = scorer.candidate_for(item)
    results.repeats[step] = NOTHING < came < scorer.history.slot_count
    results.ranks[step] = UNLISTED
    for place, candidate in enumerate(listed):
        if candidate == came:
            results.ranks[step] = place + 1


@compiled
def _name_items(scorer: Scorer, listed: Ints) -> None:
    for place, candidate in enumerate(listed):
        listed[place] = scorer.item_of(candidate)


@kernel
def _rank_prefixes(
    whole_scorer: Scorer,
    all_lists: Lists,
    all_results: _Results,
    basket: Ints,
    top: int,
    first_ranked: int,
    first_listed: int,
) -> int:
    """Rank `basket[:n]` from n = `first_ranked` up. Returns the length of the last list."""
    scorer = reference(whole_scorer)
    lists = reference(all_lists)
    results = reference(all_results)
    found = 0
    scorer.begin(basket, first_ranked)
    for length in range(len(basket) + 1):
        if length >= first_ranked:
            found = _select(scorer, length, results.best[:top])
        listed = results.best[:found]
        if length >= first_listed:
            _append_list(scorer, listed, lists)
        if length == len(basket):
            break
        if length >= first_ranked:
            _note_step(scorer, listed, basket[length], length - first_ranked, results)
        scorer.take_in(basket, length, listed)
    _name_items(scorer, results.best[:found])
    return found


class _ResultArrays:
    def __init__(self, vocabulary: Vocabulary) -> None:
        """`fit` makes the arrays."""

    def fit(self, items: int) -> None:
        size = items + 1
        self.arrays = _Results(
            np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.bool_)
        )
        # Reading a few numbers through memoryviews costs a fraction of what numpy takes.
        self.best, self.ranks, self.repeats = (array.data for array in self.arrays)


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
            results.best[:found].tolist(),
        )
