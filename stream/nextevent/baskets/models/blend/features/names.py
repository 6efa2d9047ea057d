"""How like a candidate b's name is to those in the basket and in the subject's history.

These need no sales, so they speak for a product that is new. s(a) is the similarity of a's name and
b's, from 0 to 1: see `core.catalogue.similarity`. b's *rarity* is 5 / (5 + the population's #b).
"""

import math

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, faded, lacks
from nextevent.baskets.models.blend.described import NAMES
from nextevent.core.catalogue.similarity import add_name, dot_name, most_similar
from nextevent.kernels.arrays import NOTHING, Singles
from nextevent.kernels.jit import inlined
from nextevent.kernels.sparse import clear, length_of, scale

LAST = declare.feature("name like last", causes.SIMILAR, 0.5, needs=NAMES)
"""2.5 s(the item added last)."""
LATEST = declare.feature("name like latest", causes.SIMILAR, 0.5, needs=NAMES)
"""The sum of s(a) over the basket, each multiplied by 0.7 for every later item."""
RARE_LAST = declare.feature("rare and like last", causes.SIMILAR, 0.5, needs=NAMES)
RARE_LATEST = declare.feature("rare and like latest", causes.SIMILAR, 0.5, needs=NAMES)
"""The two above, times the rarity."""
HISTORY = declare.feature("name like history", causes.NONE, needs=NAMES)
"""2.5 times the cosine with the sum of the subject's distinct names, each weighted 0.9^age."""

RARITY = declare.fine_feature("rarity", causes.NONE, NAMES)
"""Twice the rarity."""
SECOND_LAST = declare.fine_feature("name like second last", causes.SIMILAR, NAMES)
"""2.5 s(the item before the last)."""
BASKET = declare.fine_feature("name like basket", causes.SIMILAR, NAMES)
"""2.5 times the cosine with the sum of the basket's names."""
RANK = declare.fine_feature("name rank", causes.SIMILAR, NAMES)
"""2 / sqrt(r), if b has the r-th of the 20 names most like the last item's."""

# The vectors of `described.by_word`.
_OF_LAST, _OF_SECOND_LAST, _OF_LATEST, _OF_BASKET, _OF_HISTORY = range(5)
_RANGE = 2.5
"""Spreads a cosine over the second stage's curves."""
_FADING = 0.7
_FEW_SALES = 5


@inlined
def _rarity(context: BlendContext, item: int) -> float:
    return float(_FEW_SALES / (_FEW_SALES + context.popularity.support[item]))


@declare.on_begin
def sum_history_names(context: BlendContext) -> None:
    if lacks(context.space, NAMES):
        return
    history = context.history
    sums = context.described.by_word
    for vector in range(len(sums.counts)):
        clear(sums, vector)
    for slot in history.slots[: history.slot_count]:
        age = history.basket_count - 1 - history.purchases[slot.latest].basket
        add_name(context.described.names, slot.item, faded(age), sums, _OF_HISTORY)
    scale(sums, _OF_HISTORY, _RANGE / length_of(sums, _OF_HISTORY))


@declare.on_columns
def compare_with_history(context: BlendContext, first: int, last: int) -> None:
    space = context.space
    if lacks(space, NAMES):
        return
    names, sums = context.described.names, context.described.by_word
    for column in range(first, last):
        item = space.candidates[column].item
        space.features[HISTORY, column] = dot_name(names, item, sums, _OF_HISTORY)


@declare.on_item
def sum_basket_names(context: BlendContext, item: int, position: int) -> None:
    if lacks(context.space, NAMES):
        return
    added = context.described.added
    names, sums = context.described.names, context.described.by_word
    added[position] = item
    clear(sums, _OF_LAST)
    add_name(names, item, _RANGE, sums, _OF_LAST)
    if position:
        clear(sums, _OF_SECOND_LAST)
        add_name(names, added[position - 1], _RANGE, sums, _OF_SECOND_LAST)
    scale(sums, _OF_LATEST, _FADING)
    add_name(names, item, 1.0, sums, _OF_LATEST)
    add_name(names, item, 1.0, sums, _OF_BASKET)


@declare.on_list
def compare_with_latest(context: BlendContext, length: int) -> None:
    space = context.space
    if lacks(space, NAMES) or not length:
        return
    names, sums = context.described.names, context.described.by_word
    for column in range(space.progress[0].columns):
        item = space.candidates[column].item
        latest = dot_name(names, item, sums, _OF_LATEST)
        last = dot_name(names, item, sums, _OF_LAST) if latest else 0.0
        rarity = _rarity(context, item)
        space.features[LAST, column] = last
        space.features[LATEST, column] = latest
        space.features[RARE_LAST, column] = rarity * last
        space.features[RARE_LATEST, column] = rarity * latest


@declare.on_shortlisted
def set_rarity(context: BlendContext, column: int, values: Singles) -> None:
    if not lacks(context.space, NAMES):
        values[RARITY] = 2 * _rarity(context, context.space.candidates[column].item)


@declare.on_shortlist
def compare_with_basket(context: BlendContext, size: int) -> None:
    space = context.space
    last = space.progress[0].last_item
    if lacks(space, NAMES) or last == NOTHING:
        return
    names, sums = context.described.names, context.described.by_word
    values = context.shortlist.values
    to_cosine = _RANGE / length_of(sums, _OF_BASKET)
    for place in range(size):
        item = space.candidates[context.shortlist.columns[place]].item
        values[SECOND_LAST, place] = dot_name(names, item, sums, _OF_SECOND_LAST)
        values[BASKET, place] = to_cosine * dot_name(names, item, sums, _OF_BASKET)
    for rank, match in enumerate(most_similar(names, last, context.sort_keys)):
        place = space.candidates[space.column_of[match.item]].place
        if place != NOTHING:
            values[RANK, place] = 2 / math.sqrt(1 + rank)
