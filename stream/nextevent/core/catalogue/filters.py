"""Which items a list may hold: by the catalogue, a store's stock, and a request's own filters.

Filters apply before the list is cut, so a model must also find its candidates among what is
allowed.
"""

from collections.abc import Iterable

import numpy as np

from nextevent.core.catalogue.catalogue import Catalogue, Traits
from nextevent.core.models.model import Query
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Bools, Ints
from nextevent.kernels.vocabulary import NO_ITEMS


def blocked_for(
    catalogue: Catalogue,
    store: str | None,
    only: Ints | None = None,
    categories: Iterable[str] | None = None,
) -> Bools | None:
    """By item, or None if it is as the catalogue has it.

    To name a sensitive item is to ask for it.
    """
    traits = catalogue.traits.of
    stock = (
        catalogue.stores.stock(store, traits) if store and catalogue.stores.knows(store) else None
    )
    if categories is not None:
        members = np.concatenate([NO_ITEMS, *map(catalogue.items_in, set(categories))])
        is_unasked = traits["sensitive_itself"][members]
        only = members[~is_unasked] if only is None else np.intersect1d(only, members)
    if only is None:
        return stock.blocked if stock else None
    unavailable = stock.unavailable if stock else traits["unavailable"]
    blocked = np.ones(len(traits), np.bool_)
    blocked[only] = unavailable[only] | traits["forbidden"][only]
    return blocked


def without_categories(
    blocked: Bools | None, catalogue: Catalogue, categories: Iterable[str]
) -> Bools:
    """From what `blocked_for` gave."""
    narrowed = (catalogue.traits.blocked if blocked is None else blocked).copy()
    for category in set(categories):
        narrowed[catalogue.items_in(category)] = True
    return narrowed


def traits_for(query: Query, catalogue: Catalogue) -> Traits:
    traits = catalogue.traits
    return traits if query.blocked is None else traits._replace(blocked=query.blocked)


def popularity_for(query: Query, catalogue: Catalogue, wanted: int) -> Popularity:
    """With at least so many popular items that are neither blocked nor in the query."""
    if query.reserves is not None:
        return query.reserves
    wanted += len(query.basket) + len(query.excluded)
    if query.blocked is None:
        return query.population.with_popular(wanted + catalogue.passed_over)
    return query.population.with_popular_among(
        query.blocked, wanted + len(catalogue.traits.vetoable)
    )
