"""`substitutes`: what is bought in the same company as an item a, but instead of it.

a's *companions* are the items x that go with it most beyond chance, each by an excess of
P(x | a) - P(x). A candidate b's score is the share of that excess that b has too, less the more
that it is bought with a itself. Items of a's category come first. Below those with company come
the ones that are only seldom bought with a: of its category or, if it has no companion, popular.

Large baskets make everything go with everything, so P(x) is first multiplied by the lift of a's
whole top row. A pair that is too rare for that row is taken to be as common as it could be.

Where a or b has hardly sold, baskets can show none of that, and b is offered for a name like a's.
Its score is then 0.15 times the similarity, which is below that of any that keeps a's company.

It is judged on one item that a basket lacks: the last taken out, or else the first of the subject's
last basket. The step is a hit if the basket has a listed item that the last one lacked.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.placements.association import HARDLY_SOLD, is_beyond_chance, least_share
from nextevent.baskets.placements.placement import Closing, Purpose, Trial, most_popular, ranks_in
from nextevent.baskets.placements.table import Table, TablePlacement, TableScorer, ensure_row
from nextevent.baskets.purchase_index import NO_PURCHASES, PurchaseIndex
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import TOGETHER
from nextevent.core.catalogue.similarity import SimilarNames
from nextevent.core.models.model import Ranking
from nextevent.core.population.top_rows import WIDTH, TopRowArrays, count_in, top_row
from nextevent.core.population.view import Popularity
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.kernels.arrays import NOTHING, Ints, Record, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.vocabulary import NO_ITEMS

_COMPANIONS = 16
_COMPARED = 10
"""A loose bar for each pair: a substitute has to pass it twice."""
_POPULAR = 64
_LEAST_SCORE = 0.15
# Between the square roots of #(a and b) by chance and in fact. A half is one standard error.
_LEAST_GAP = 1.0
_LEAST_GAP_IF_UNLIKE = 2.0
# b is no substitute once it is bought with a this often, as a share of what chance would give.
_MOST_TOGETHER = 0.6

# A *rival* goes with one of a's companions. The *wanted* item is a.
_RIVAL = np.dtype(
    [
        ("shared", "f8"),  # The excess that it has in common with a. 0 between rankings.
        ("most_shared", "f8"),
        ("expected", "f8"),  # #(a and b), if only a companion brought them together.
        ("companion", "i4"),
        ("together", "i4"),  # With that companion.
    ],
    align=True,
)
_SIMILAR = np.dtype([("wanted", "i4"), ("item", "i4"), ("similarity", "f8")])
# In a row's `left`: it is offered for its name, and its `together` is an index into `similar`.
_BY_NAME = -2


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    popularity: Popularity
    top_rows: TopRowArrays
    traits: Records
    rivals: Records
    """By item."""
    found: Ints
    """The items whose `rivals` are in use."""
    alike: Ints
    """The items of the wanted ones' categories."""
    similar: Records
    """What may be offered for its name."""


@compiled
def _general_lift(context: _Context, item: int) -> float:
    """Of its whole top row, if that is full. A shorter one may hold nothing but true companions."""
    cells = top_row(context.top_rows, item)
    supports = context.popularity.support
    together = 0.0
    by_chance = 0.0
    for cell in cells:
        together += cell.count
        by_chance += max(supports[cell.item], cell.count) / context.popularity.sizes[0].baskets
    return max(1.0, together / (by_chance * max(1, supports[item]))) if len(cells) == WIDTH else 1.0


@compiled
def _excess(context: _Context, item: int, companion: int, together: int, lift: float) -> float:
    """A lower bound on P(x | item) - lift P(x), or 0 if that is within chance."""
    supports = context.popularity.support
    base_rate = lift * max(supports[companion], together) / context.popularity.sizes[0].baskets
    support = max(supports[item], together)
    if not is_beyond_chance(together, support, base_rate, _COMPARED):
        return 0.0
    return max(0.0, least_share(together, support) - base_rate)


@compiled
def _meet_rivals(
    context: _Context, companion: Record, excess: float, lift: float, found: int
) -> int:
    """Among the items that go with this companion. Returns how many have been found in all."""
    cells = top_row(context.top_rows, companion.item)
    support = max(1, context.popularity.support[companion.item])
    for cell in cells:
        shared = min(excess, _excess(context, cell.item, companion.item, cell.count, lift))
        if not shared:
            continue
        rival = context.rivals[cell.item]
        if not rival.shared:
            context.found[found] = cell.item
            found += 1
            rival.most_shared = rival.expected = 0.0
        rival.shared += shared
        rival.expected = max(rival.expected, companion.count * cell.count / support)
        if shared > rival.most_shared:
            rival.most_shared = shared
            rival.companion = companion.item
            rival.together = cell.count
    return found


@compiled
def _offer(
    context: _Context, wanted: int, item: int, score: float, left: int, together: int
) -> None:
    """Make the item a candidate, unless it already stands in better for another wanted item."""
    row = context.table.rows[ensure_row(context.table, item)]
    if score > row.score:
        row.score = score
        row.precedence = _are_alike(context, wanted, item)
        row.cause = wanted
        row.left = left
        row.together = together


@compiled
def _are_alike(context: _Context, wanted: int, item: int) -> bool:
    category = context.traits[wanted].category
    return bool(category != 0 and context.traits[item].category == category)


@compiled
def _most_together(context: _Context, wanted: int, item: int) -> int:
    """#(a and b) or, if a's full row lacks b, the most that it can be."""
    cells = top_row(context.top_rows, wanted)
    together = count_in(context.top_rows, wanted, item)
    return int(cells[WIDTH - 1].count) if not together and len(cells) == WIDTH else together


@compiled
def _offer_if_avoided(context: _Context, wanted: int, item: int, by_chance: float) -> None:
    """A staple's company is everybody, so all that can show is that the two are seldom together."""
    supports = context.popularity.support
    expected = by_chance * supports[item]
    least_gap = _LEAST_GAP if _are_alike(context, wanted, item) else _LEAST_GAP_IF_UNLIKE
    if item == wanted or expected < least_gap**2:
        return
    together = _most_together(context, wanted, item)
    if math.sqrt(expected) - math.sqrt(together) >= least_gap:
        share = supports[item] / (supports[item] + supports[wanted])
        score = _LEAST_SCORE * share * (1 - together / expected / _MOST_TOGETHER)
        _offer(context, wanted, item, score, NOTHING, supports[item])


@compiled
def _offer_avoided_popular(context: _Context, wanted: int, by_chance: float) -> None:
    """Each must be avoided more than the others are: what is bought alone avoids everything."""
    popularity = context.popularity
    popular = popularity.popular[: min(_POPULAR, popularity.sizes[0].popular)]
    together = 0
    supports = 0
    for cell in popular:
        if cell.item != wanted:
            together += _most_together(context, wanted, cell.item)
            supports += popularity.support[cell.item]
    for cell in popular:
        others_together = together - _most_together(context, wanted, cell.item)
        others_supports = max(1, supports - popularity.support[cell.item])
        usual = min(by_chance, others_together / others_supports)
        _offer_if_avoided(context, wanted, cell.item, usual)


@compiled
def _offer_substitutes(context: _Context, wanted: int) -> None:
    """First its rivals, and then the items that are only seldom bought with it."""
    popularity = context.popularity
    lift = _general_lift(context, wanted)
    companions = 0
    found = 0
    whole_excess = 0.0
    for cell in top_row(context.top_rows, wanted):
        excess = _excess(context, wanted, cell.item, cell.count, lift)
        if excess and companions < _COMPANIONS:
            companions += 1
            whole_excess += excess
            found = _meet_rivals(context, cell, excess, lift, found)

    by_chance = popularity.support[wanted] / max(1, popularity.sizes[0].baskets)
    for item in context.found[:found]:
        rival = context.rivals[item]
        is_alike = _are_alike(context, wanted, item)
        together = _most_together(context, wanted, item)
        if is_alike:  # The category gives it the benefit of the doubt.
            together = count_in(context.top_rows, wanted, item)
        expected = rival.expected + lift * by_chance * popularity.support[item]
        score = rival.shared / whole_excess * (1 - together / expected / _MOST_TOGETHER)
        rival.shared = 0.0
        if is_alike or score >= _LEAST_SCORE:
            _offer(context, wanted, item, score, rival.companion, rival.together)

    for item in context.alike:
        if _are_alike(context, wanted, item):
            _offer_if_avoided(context, wanted, item, by_chance)
    if not companions:
        _offer_avoided_popular(context, wanted, by_chance)


@compiled
def _offer_similar(context: _Context) -> None:
    """But none that the baskets show to go with the wanted item, as a lid does with its pan."""
    supports = context.popularity.support
    baskets = max(1, context.popularity.sizes[0].baskets)
    for index, pair in enumerate(context.similar):
        together = count_in(context.top_rows, pair.wanted, pair.item)
        base_rate = max(supports[pair.item], together) / baskets
        if not is_beyond_chance(
            together, max(supports[pair.wanted], together), base_rate, _COMPARED
        ):
            score = _LEAST_SCORE * pair.similarity
            _offer(context, pair.wanted, pair.item, score, _BY_NAME, index)


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        for wanted in basket:
            _offer_substitutes(self, wanted)
        _offer_similar(self)

    def explain_row(self, row: Record, entry: Record) -> None:
        entry.kind = lists.SUBSTITUTE
        entry.cause_item = row.cause
        entry.from_population = True
        entry.prior_together = row.together
        entry.prior_support = self.popularity.sizes[0].baskets
        if row.left == _BY_NAME:
            similarity = self.similar[row.together].similarity
            lists.give_similar(entry, lists.SIMILAR_SUBSTITUTE, row.cause, similarity)
            entry.prior_together = self.popularity.support[row.item]
        elif row.left != NOTHING:
            entry.first = row.left
            entry.prior_support = self.popularity.support[row.left]


class Substitutes(TablePlacement):
    statistics = (TOGETHER,)
    purpose = Purpose(foretells=False, replaces=True)
    most_items = 10

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        """Loading rows can number new items, so it comes before any array is chosen."""
        population = query.population
        for wanted in query.basket.tolist() if population.load_rows else ():
            companions, _ = population.top_rows[TOGETHER].of(wanted)
            population.prepare(self.toolkit.vocabulary.numbers(companions))
        return super().rank(query, lists)

    def scorer_for(self, query: CartQuery) -> _Scorer:
        catalogue = self.toolkit.catalogue
        listings = map(catalogue.listings.get, self.toolkit.vocabulary.names_of(query.basket))
        categories = {listing.category for listing in listings if listing}
        return _Scorer(
            self.table,
            NO_PURCHASES,
            query.population.popularity,
            query.population.top_rows[TOGETHER].arrays,
            catalogue.traits.of,
            self.by_item(_RIVAL),
            self.by_item(np.dtype(np.int32)),
            np.concatenate([NO_ITEMS, *map(catalogue.items_in, filter(None, categories))]),
            np.array(list(self._similar_pairs(query)), _SIMILAR),
        )

    def _similar_pairs(self, query: CartQuery) -> Iterator[tuple[int, int, float]]:
        """Records of _SIMILAR. Across two categories a name proves too little: milk chocolate."""
        if not self.toolkit.catalogue.longest_label:
            return
        items = len(self.toolkit.vocabulary)
        has_sold = query.population.popularity.support[:items] >= HARDLY_SOLD
        categories = self.toolkit.catalogue.traits.of["category"][:items]
        names = self.toolkit.shared(SimilarNames)
        for wanted in query.basket.tolist():
            skipped = self.table.blocked[:items] | (has_sold & has_sold[wanted])
            skipped[query.basket] = skipped[query.excluded] = True
            if categories[wanted]:
                skipped |= (categories != 0) & (categories != categories[wanted])
            for item, similarity in names.most_like(wanted, skipped, query.top):
                if similarity >= lists.CLEAR_SIMILARITY:
                    yield wanted, item, similarity

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        basket = set(query.basket.tolist())
        last = self.toolkit.vocabulary.numbers(query.history.latest_items()).tolist()
        lacking = [item for item in (*closing.removed[::-1].tolist(), *last) if item not in basket]
        news = basket.difference(last)
        if not (lacking and news):
            return Trial()
        wanted = np.array(lacking[:1], np.int32)
        query.population.prepare(wanted)
        listed = self.list_for(query, wanted)
        popular = most_popular(query, self.toolkit.catalogue, lacking[:1])[: query.top]
        return Trial([_best(ranks_in(listed, news))], [_best(ranks_in(popular, news))])


def _best(ranks: list[int]) -> int:
    return min((rank for rank in ranks if rank != UNLISTED), default=UNLISTED)
