"""Notices a catalogue whose ids are not those of the orders, such as SKUs where those have names.

Its stock, prices and attributes would then hold for nothing that is sold, and nothing else would
show it: an item with no listing is still offered.
"""

import numpy as np

from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.population.view import PopulationView
from nextevent.kernels.vocabulary import Vocabulary

_BEST_SELLERS = 1000


def misfit_of(
    catalogue: Catalogue, population: PopulationView, vocabulary: Vocabulary
) -> str | None:
    """A message, if the catalogue has none of the best-sellers. It names no item."""
    if not (catalogue.terms.is_assortment and catalogue.ledger.filed):
        return None
    support = population.popularity.support[: len(vocabulary)]
    leading = np.argsort(-support)[:_BEST_SELLERS].astype(np.int32)
    sold = set(vocabulary.names_of(leading[support[leading] > 0]))
    if not sold or not sold.isdisjoint(catalogue.listings):
        return None
    cure = "Give it the ids that the orders have, in a column called item."
    if any(listing.name in sold for listing in catalogue.listings.values()):
        cure = "The orders have its names in place of its ids, so call that column item."
    return (
        "The catalogue has none of the products that were ordered, so its stock, prices and "
        f"attributes hold for none of them. {cure}"
    )
