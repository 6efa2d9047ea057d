"""Sequential rules as a `Model`. It learns nothing but the counts.

>>> from nextevent import Predictor
>>> predictor = Predictor()
>>> for _ in range(3):
...     predictor.learn("ann", ["milk", "salsa", "chips"])
>>> [entry.item for entry in predictor.recommend("ann", ["salsa"])]
['chips', 'milk']
"""

import math

from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.models.sequential.context import SequentialOptions, SequentialScratch
from nextevent.baskets.models.sequential.scorer import SequentialScorer
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import NEAR, NEXT, TRENDING_SHARE
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.models.model import Environment, Model, Ranking
from nextevent.settings import ModelSettings

_HALF_LIFE = 20.0
# With K = 0 a rule with no evidence would score 0 / 0. This makes it score its prior.
_LEAST_K = 1e-9


class Sequential(Model[CartQuery]):
    has_k = True
    scores_one_step = True
    statistics = NEAR, NEXT
    item_sums = (TRENDING_SHARE,)

    @classmethod
    def unusable(cls, settings: ModelSettings) -> tuple[str, ...]:
        return "prior", "directed", "max_left", "category_left", "frequent", "negate", "veto"

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self._options = SequentialOptions(
            k=max(_LEAST_K, settings.fixed_k),
            half_life=float(settings.half_life or _HALF_LIFE),
            least_score=max(math.ulp(0), settings.min_score),
        )
        toolkit = environment.toolkit
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._scratch = toolkit.scratch(SequentialScratch)
        self._ranker = PrefixRanker(toolkit)

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        population = query.population
        population.item_sums.start_using(TRENDING_SHARE.bit)
        scorer = SequentialScorer(
            self._options,
            query.history.index,
            self._scratch.space,
            popularity_for(query, self._catalogue, query.depth),
            population.item_sums.arrays,
            population.top_rows[NEAR].arrays,
            population.top_rows[NEXT].arrays,
            traits_for(query, self._catalogue),
            self._vocabulary.sort_keys,
            query.excluded,
            query.depth,
        )
        return self._ranker.rank(scorer, query, lists)
