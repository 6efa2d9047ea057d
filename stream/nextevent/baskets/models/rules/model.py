"""`RuleModel`: the `Model` that a scoring rule becomes, with every prior and rule family."""

import math
from abc import abstractmethod

from nextevent.baskets.models.priors.none import NoPrior
from nextevent.baskets.models.priors.prior import Prior
from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.models.rules.context import RuleOptions, RuleScratch
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.scorer import RuleScorer
from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.domain import domain_of
from nextevent.core.models.model import Environment, Model, Ranking
from nextevent.settings import ModelSettings
from nextevent.settings.registry import prior_class


class RuleModel(Model[CartQuery]):
    """A subclass gives `rule_for`, and nothing else. It learns nothing but the counts."""

    has_losses = True

    @staticmethod
    @abstractmethod
    def rule_for(settings: ModelSettings) -> ScoringRule: ...

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        rule = self.scoring_rule = self.rule_for(settings)
        toolkit = environment.toolkit
        domain = domain_of(toolkit.settings.subjects)
        prior_type: type[Prior] = domain.refined(prior_class(settings.prior))
        if rule.prior_weight is None and not prior_type.can_fill:
            prior_type = NoPrior
        self._formula = rule.formula
        self._prior = prior_type.build(settings, rule, environment)
        self._statistic = environment.terms.statistic(settings.directed)
        self.statistics = [self._statistic] if prior_type.reads_population else []
        self._options = RuleOptions(
            least_support=rule.least_support,
            least_score=max(math.ulp(0), settings.min_score),
            prior_only_fills=rule.prior_weight is None,
            window=prior_type.window(settings),
            half_life=float(settings.half_life or 0),
            directed=settings.directed,
            max_left=settings.max_left if rule.has_left_sides else 0,
            frequent=settings.frequent,
            max_partners=settings.max_partners,
            is_discreet=environment.terms.counts_subjects,
        )
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._scratch = toolkit.scratch(RuleScratch)
        self._ranker = PrefixRanker(toolkit)

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        history = query.history.index
        scorer = RuleScorer(
            self._formula,
            self._prior,
            self._options,
            history,
            self._scratch.for_history(history.basket_count),
            popularity_for(query, self._catalogue, query.depth),
            query.population.top_rows[self._statistic].arrays,
            traits_for(query, self._catalogue),
            self._vocabulary.sort_keys,
            query.excluded,
            query.depth,
        )
        return self._ranker.rank(scorer, query, lists)
