"""The blend as a `Model`. docs/blend.md describes it.

A serving blend and a shadow blend share their weights, unless only one reads the population.
"""

import math
from collections.abc import Collection

import numpy as np

from nextevent.errors import SettingsError
from nextevent.kernels.arrays import Floats
from nextevent.models.blend.candidates import POPULAR_CANDIDATES
from nextevent.models.blend.context import BlendOptions, BlendScratch
from nextevent.models.blend.feature import FEATURES
from nextevent.models.blend.scorer import BlendScorer
from nextevent.models.blend.weights import Weights
from nextevent.models.model import Environment, Model, Query, Ranking
from nextevent.models.ranking import PrefixRanker
from nextevent.population.statistics.near import NEAR
from nextevent.population.statistics.next import NEXT
from nextevent.population.statistics.together import TOGETHER
from nextevent.settings import ModelSettings
from nextevent.subjects.history import History

_RULE_FAMILIES = (
    "directed",
    "max_left",
    "category_left",
    "frequent",
    "negate",
    "veto",
    "half_life",
)
_DAY = 86_400_000
_USUAL_GAP_DAYS = 7.0


class Blend(Model):
    @classmethod
    def unusable(cls, settings: ModelSettings) -> Collection[str]:
        is_prior_usable = settings.prior in ("collaborative", "none")
        return _RULE_FAMILIES if is_prior_usable else ("prior", *_RULE_FAMILIES)

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        if environment.terms.counts_subjects:
            raise SettingsError("The blend counts baskets, not patients. Choose another model.")
        reads_population = settings.prior == "collaborative"
        self.statistics = (TOGETHER, NEAR, NEXT) if reads_population else ()
        self.learns_into = "collaborative" if reads_population else "none"
        self._options = BlendOptions(reads_population, max(math.ulp(0), settings.min_score))
        self._learned = environment.learned
        self._weights = environment.learned.parameters(self.learns_into, Weights).arrays
        toolkit = environment.toolkit
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._scratch = toolkit.scratch(BlendScratch)
        self._ranker = PrefixRanker(toolkit)

    def rank(self, query: Query, lists: int) -> Ranking:
        return self._rank(query, lists, self._weights.served, learns=False)

    def rank_and_learn(self, query: Query, lists: int) -> Ranking:
        self._learned.note_change()
        # A copy, so that what the basket teaches is not served to it.
        return self._rank(query, lists, self._weights.served.copy(), learns=True)

    def contributions(self, item: int) -> dict[str, float]:
        """What each feature added to the item's log odds."""
        space = self._scratch.space
        leads = space.features[:, space.column_of[item]] - space.means
        # Adding 0.0 turns -0.0 into 0.0.
        parts = (round(part, 6) + 0.0 for part in (leads * space.weights).tolist())
        return {feature.name: part for feature, part in zip(FEATURES, parts, strict=True)}

    def _rank(self, query: Query, lists: int, served: Floats, learns: bool) -> Ranking:
        population = query.population
        skipped = len(query.basket) + len(query.excluded) + self._catalogue.passed_over
        scorer = BlendScorer(
            self._options,
            query.history.index,
            days_ago(query.history, query.time),
            self._scratch.space,
            served,
            self._weights,
            learns,
            population.with_popular(query.top + POPULAR_CANDIDATES + skipped),
            population.top_rows[TOGETHER].arrays,
            population.top_rows[NEAR].arrays,
            population.top_rows[NEXT].arrays,
            self._catalogue.traits,
            self._vocabulary.sort_keys,
            query.excluded,
            query.top,
        )
        return self._ranker.rank(scorer, query, lists)


def days_ago(history: History, now: int | None) -> Floats:
    """By basket. Without times, baskets are a week apart. Without `now`, the usual gap is over."""
    times = [basket.opened for basket in history]
    if not times or None in times:
        return np.arange(_USUAL_GAP_DAYS * len(times), 0, -_USUAL_GAP_DAYS, dtype=np.float64)
    days = np.array(times, np.float64) / _DAY
    if now is not None:
        return np.maximum(now / _DAY - days, 0)
    gap = np.ptp(days) / (len(days) - 1) if len(days) > 1 else _USUAL_GAP_DAYS
    ago: Floats = days.max() + gap - days
    return ago
