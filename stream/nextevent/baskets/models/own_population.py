"""The population's counts by the names of items, for a user's own model to read.

This is a public interface: docs/add-a-model.md shows it. It is valid during one call of `score`.
"""

from nextevent.baskets.statistics import TOGETHER
from nextevent.core.population.view import PopulationView
from nextevent.kernels.vocabulary import Vocabulary


class Population:
    """Everybody's closed baskets. Under `--prior none` nothing is counted, so all of it is 0."""

    def __init__(self, view: PopulationView, vocabulary: Vocabulary) -> None:
        self._view = view
        self._vocabulary = vocabulary

    @property
    def baskets(self) -> int:
        return self._view.baskets

    def support(self, item: str) -> int:
        """How many of them hold the item."""
        number = self._vocabulary.number_of.get(item)
        return 0 if number is None else int(self._view.popularity.support[number])

    def together(self, item: str) -> dict[str, int]:
        """The 50 items that are most often in a basket with it, and in how many."""
        known = self._vocabulary.known([item])
        if not len(known):
            return {}
        self._view.prepare(known)
        others, counts, _ = self._view.top_rules(TOGETHER, known.item())
        return dict(zip(self._vocabulary.names_of(others), counts.tolist(), strict=True))

    def popular(self, count: int = 50) -> dict[str, int]:
        """So many of the items with the largest supports, and those."""
        count = max(0, min(count, len(self._vocabulary)))
        popularity = self._view.with_popular(count)
        leaders = popularity.popular["item"][: min(count, popularity.sizes["popular"].item())]
        supports = popularity.support[leaders].tolist()
        return dict(zip(self._vocabulary.names_of(leaders), supports, strict=True))
