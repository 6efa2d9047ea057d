"""The bridge between item names and the scoring kernels."""

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import Pinned
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.kinds import rule_kind
from nextevent.rules.blend.blender import Blender, Occasion
from nextevent.rules.blend.field import POPULAR_CANDIDATES
from nextevent.rules.board import CANDIDATE, NOW, PRIOR, RULE, Scene, Workspace
from nextevent.rules.catalogue import Catalogue
from nextevent.rules.model import Model
from nextevent.rules.population import Population
from nextevent.rules.publisher import Publisher
from nextevent.rules.scoring import rank_prefixes
from nextevent.rules.table import Table
from nextevent.settings import Settings

_RANK = Pinned(rank_prefixes)
_new = tuple.__new__


class Ranker:
    """Ranks items for any subject. It has one workspace, so use it from one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self.vocabulary = Vocabulary()
        by_price = any(each.ranking.prior == "revenue" for each in settings.models().values())
        self.catalogue = Catalogue(settings, self.vocabulary, by_price)
        self.publisher = Publisher(self.vocabulary, self.catalogue)
        self._kind = rule_kind(settings)
        self._most_baskets = 64
        self._blender: Blender | None = None
        self.vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        board, rules, priors = (np.zeros(items, dtype) for dtype in (CANDIDATE, RULE, PRIOR))
        touched, contenders, leaders, ranks, partners = np.zeros((5, items + 1), np.int32)
        holders = np.zeros(3 * self._most_baskets, np.int32)
        by_item = board, rules, priors, self.vocabulary.scratch, touched, contenders, leaders
        self._space = Workspace._make((*by_item, ranks, partners, holders, np.zeros(1, NOW)))
        # Reading a few numbers through these costs a fraction of what numpy takes.
        self._ranks, self._leaders = ranks.data, leaders.data

    def rank(
        self,
        table: Table,
        population: Population,
        model: Model,
        basket: Ints,
        first: int,
        lists: int,
        excluded: Ints = NO_ITEMS,
        occasion: Occasion | None = None,
    ) -> tuple[list[int], int]:
        """Rank `basket[:n]`, from n = `first` up, and publish the last so many lists.

        Returns `Workspace.ranks` for those steps, and how many of their items were bought before.
        """
        size, catalogue = len(basket), self.catalogue
        if table.basket_count > self._most_baskets:
            self._most_baskets = 2 * table.basket_count
            self.fit(len(self._space.board))
        wanted = model.top + size + len(excluded) + catalogue.passed_over
        if (wanted := wanted + POPULAR_CANDIDATES * model.blends) > len(
            population.popularity.popular
        ):
            population.know_popular(2 * wanted)
        crowd = population.popularity, population.tops[self._kind]
        scene = _new(
            Scene,
            (table, model, self._space, *crowd, catalogue.traits, self.vocabulary.order, excluded),
        )
        out, published = self.publisher.lists, size + 1 - lists
        if occasion:
            repeats = self.blender.rank(
                scene, population, occasion, out, basket, (first, published)
            )
        else:
            repeats = _RANK.call(scene, out, basket, first, published)
        return self._ranks[: max(0, size - first)].tolist(), repeats

    @property
    def blender(self) -> Blender:
        if self._blender is None or self._blender.shared is not self._space:
            self._blender = Blender(self._space)
        return self._blender

    @property
    def opens_with_repeat(self) -> bool:
        """Whether the first step that was last ranked added an item bought before."""
        return bool(self._space.now.item(0)[3])

    def last_list(self, top: int) -> list[str]:
        """The items of the list that was ranked last."""
        items, names = self._leaders[: top + 1].tolist(), self.vocabulary.names
        return [names[item] for item in items[: items.index(NOTHING)]]
