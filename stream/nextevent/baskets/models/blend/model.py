"""The blend as a `Model`. docs/blend.md describes it.

A serving blend and a shadow blend share their weights, unless only one reads the population.
"""

from itertools import compress
from typing import ClassVar

from nextevent.baskets.models.blend import reranking, softmax
from nextevent.baskets.models.blend.candidates import POPULAR_CANDIDATES
from nextevent.baskets.models.blend.context import BlendOptions, BlendScratch
from nextevent.baskets.models.blend.declare import reranking_features
from nextevent.baskets.models.blend.described import UNDESCRIBED, Descriptions
from nextevent.baskets.models.blend.features.taste import latest_items
from nextevent.baskets.models.blend.scorer import BlendScorer
from nextevent.baskets.models.days import days_ago
from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.models.without_rules import ModelWithoutRules
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import ITEM_SUMS, NEAR, NEXT, TOGETHER
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.models.model import Environment, Ranking
from nextevent.core.models.weights import contributions
from nextevent.core.population.statistic import mask_of
from nextevent.errors import SettingsError
from nextevent.settings import ModelSettings

# A longer list of the popular would slow the counting of every basket.
_MOST_POPULAR_SKIPPED = 100
_SUMS_MASK = mask_of(ITEM_SUMS)


class Blend(ModelWithoutRules):
    reads_time = True
    scores_one_step = True
    only_new: ClassVar[bool] = False
    """True for `discover`: see `BlendOptions`."""

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        if environment.terms.counts_subjects:
            raise SettingsError("The blend has no form for --visits. Leave out one of the two.")
        reads_population = settings.prior == "collaborative"
        self.statistics = (TOGETHER, NEAR, NEXT) if reads_population else ()
        self.learns_into = "discover" if self.only_new else settings.prior
        self.item_sums = ITEM_SUMS if reads_population else ()
        self._options = BlendOptions(reads_population, settings.min_score, self.only_new)
        learned = self._learned = environment.learned
        self._weights = learned.weights(self.learns_into, softmax.first_weights()).arrays
        name = f"{self.learns_into} reranking"
        self._reranking = learned.weights(name, reranking.first_weights()).arrays
        toolkit = environment.toolkit
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._descriptions = toolkit.shared(Descriptions)
        self._scratch = toolkit.scratch(BlendScratch)
        self._ranker = PrefixRanker(toolkit)

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        return self._rank(query, lists, learns=False)

    def rank_and_learn(self, query: CartQuery, lists: int) -> Ranking:
        self._learned.note_basket()
        return self._rank(query, lists, learns=True)

    def contributions(self, item: int) -> dict[str, float]:
        """What each feature added to the item's log odds, against the shortlist's mean."""
        space = self._scratch.space
        shortlist = self._scratch.shortlist
        is_used = shortlist.traits["needs"] & space.progress["lacking"] == 0
        parts = shortlist.parts[is_used, : space.progress["shortlisted"].item()]
        names = (each.name for each in compress(reranking_features(), is_used))
        items = space.candidates["item"][shortlist.columns[: parts.shape[1]]].tolist()
        # A campaign can list an item that the blend never scored.
        return contributions(names, parts.T, items.index(item)) if item in items else {}

    def _rank(self, query: CartQuery, lists: int, learns: bool) -> Ranking:
        population = query.population
        history = query.history
        if self.item_sums:
            population.item_sums.start_using(_SUMS_MASK)
            if population.load_rows:
                population.prepare(latest_items(history.index))
        self._scratch.make_room(len(history), query.depth)
        popular = query.depth + POPULAR_CANDIDATES
        if self.only_new:
            popular += min(history.index.slot_count, _MOST_POPULAR_SKIPPED)
        scorer = BlendScorer(
            self._options,
            history.index,
            *days_ago(history, query.time),
            self._scratch.space,
            self._scratch.shortlist,
            # Copies, so that what the basket teaches is not served to it.
            self._weights.served.copy() if learns else self._weights.served,
            self._reranking.served.copy() if learns else self._reranking.served,
            self._weights,
            self._reranking,
            learns,
            popularity_for(query, self._catalogue, popular),
            population.item_sums.arrays,
            population.top_rows[TOGETHER].arrays,
            population.top_rows[NEAR].arrays,
            population.top_rows[NEXT].arrays,
            traits_for(query, self._catalogue),
            self._descriptions.current() if self._options.reads_population else UNDESCRIBED,
            self._vocabulary.sort_keys,
            query.excluded,
            query.depth,
        )
        return self._ranker.rank(scorer, query, lists)
