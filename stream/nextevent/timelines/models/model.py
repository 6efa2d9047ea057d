"""What the models of timelines share: each item's best rule, and the list that is made of them."""

from abc import abstractmethod
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np

from nextevent.core.accuracy.life_table import QUARTERS
from nextevent.core.catalogue.filters import traits_for
from nextevent.core.models.model import Environment, Model, Ranking
from nextevent.core.population.statistic import columns_for, mask_of
from nextevent.kernels.arrays import Floats, Ints, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys, sorts_before
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.settings import ModelSettings
from nextevent.timelines.models.best_rules import (
    RULE,
    SEX_COLUMNS,
    Evidence,
    RuleOptions,
    find_best_rules,
)
from nextevent.timelines.models.entries import Entries
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.risk.estimate import Outlook, find_risk_of_death, find_risks
from nextevent.timelines.statistics import (
    COLUMNS,
    HAVE_LEFT,
    KNOWN_PATIENTS,
    NEW_PATIENTS,
    statistics_of_rules,
)


class _Standing(NamedTuple):
    """By item."""

    rules: Records
    supports: Ints
    keys: SortKeys


@compiled
def _is_ahead(standing: _Standing, item: int, other: int) -> bool:
    lead = standing.rules[item].score - standing.rules[other].score
    if not lead:
        lead = standing.supports[item] - standing.supports[other]
    return lead > 0 if lead else sorts_before(standing.keys, item, other)


@kernel
def _choose(whole: _Standing, least_score: float, chosen: Ints) -> int:
    """Fill `chosen` with the best items, in order. Returns how many there are.

    numpy's partition and a sort took 33 microseconds, which came to 8% of a replay.
    """
    standing = reference(whole)
    length = 0
    for item, rule in enumerate(standing.rules):
        if rule.score <= 0 or rule.score < least_score:
            continue
        place = length
        length = min(length + 1, len(chosen))
        while place and _is_ahead(standing, item, chosen[place - 1]):
            if place < length:
                chosen[place] = chosen[place - 1]
            place -= 1
        if place < length:
            chosen[place] = item
    return length


_FIND_BEST_RULES = Pinned(find_best_rules)
_FIND_RISKS = Pinned(find_risks)
_FIND_RISK_OF_DEATH = Pinned(find_risk_of_death)
_CHOOSE = Pinned(_choose)
_ALPHA = 0.05
_LEAST_SHARE_LEFT = 0.01


class _Scratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.table = np.zeros((3, QUARTERS))

    def fit(self, items: int) -> None:
        self.rules = np.zeros(items, RULE)


class TimelineModel(Model[PatientQuery]):
    """Ties go to the commoner item, and then by name."""

    has_left_sides: ClassVar[bool] = True

    @abstractmethod
    def k_for(self, settings: ModelSettings) -> float: ...

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        terms = environment.terms
        self.statistics, self.item_sums = statistics_of_rules(terms.has_horizon)
        self._options = RuleOptions(self.k_for(settings), terms.least_count, terms.has_horizon)
        self.reads_time = terms.has_horizon
        self._is_complete = environment.toolkit.settings.subjects.follow_up == "complete"
        self._least_score = float(settings.min_score)
        toolkit = environment.toolkit
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._entries = Entries(toolkit, terms.least_count)
        self._scratch = toolkit.scratch(_Scratch)
        self._prepared_for: object = None

    def rank(self, query: PatientQuery, lists: int) -> Ranking:
        rules, evidence = self.best_rules(query)
        self.rescore(rules["score"], query)
        supports = query.population.popularity.support
        standing = _Standing(rules, supports, self._vocabulary.sort_keys)
        chosen = np.empty(query.top, np.int32)
        chosen = chosen[: _CHOOSE.call(standing, self._least_score, chosen)]
        ranking = Ranking([], [], chosen.tolist())
        if lists:
            self.explain(rules, chosen, evidence)
            ranking.entries = self._entries.of(chosen, rules, query)
        return ranking

    def rescore(self, scores: Floats, query: PatientQuery) -> None:
        """May replace the rules' scores, which are by item. One that is 0 must stay so."""
        return

    def explain(self, rules: Records, chosen: Ints, evidence: Evidence) -> None:
        """May give the chosen items other rules."""
        return

    def best_rules(self, query: PatientQuery) -> tuple[Records, Evidence]:
        """They are by item, and stand until any model of timelines is next asked."""
        evidence = self._evidence(query)
        rules = self._scratch.rules[: len(evidence.supports)]
        _FIND_BEST_RULES.call(rules, evidence, self._options)
        if self._options.has_horizon:
            options = self._options_for(query, evidence)
            _FIND_RISKS.call(rules, evidence, self._outlook(query, evidence), options)
        return rules, evidence

    def rule_for_death(self, query: PatientQuery) -> Records:
        """As one of `best_rules`, which gives only the `left` and the figure."""
        evidence = self._evidence(query)
        rules = np.zeros(1, RULE)
        options = self._options_for(query, evidence)
        _FIND_RISK_OF_DEATH.call(rules, evidence, self._outlook(query, evidence), options)
        return rules

    def _evidence(self, query: PatientQuery) -> Evidence:
        population = query.population
        if population is not self._prepared_for:
            # Nothing may have been counted yet, and kernels check no bounds.
            self._prepared_for = population
            population.column_rows.widen(columns_for(mask_of(self.statistics), COLUMNS))
            population.item_sums.start_using(mask_of(self.item_sums))
        items = len(self._vocabulary)
        is_barred = traits_for(query, self._catalogue).blocked[:items] | query.is_closed
        is_barred[query.basket] = is_barred[query.excluded] = True
        return Evidence(
            population.baskets,
            population.popularity.support[:items],
            population.item_sums.arrays.of,
            population.column_rows.arrays,
            query.basket if self.has_left_sides else NO_ITEMS,
            is_barred,
            SEX_COLUMNS[query.sex],
        )

    def _options_for(self, query: PatientQuery, evidence: Evidence) -> RuleOptions:
        """Bonferroni's correction, for each of the patient's items with every outcome."""
        outcomes = np.count_nonzero(evidence.supports >= self._options.least_count)
        tries = max(1, len(query.basket)) * max(1, int(outcomes))
        return self._options._replace(z=NormalDist().inv_cdf(1 - _ALPHA / 2 / tries))

    def _outlook(self, query: PatientQuery, evidence: Evidence) -> Outlook:
        sums = evidence.sums[: len(evidence.supports)]
        parts, totals = NEW_PATIENTS if query.is_new else KNOWN_PATIENTS
        # A stray statement or two do not show that the source tells of everyone who leaves.
        enough = max(self._options.least_count, _LEAST_SHARE_LEFT * evidence.patients)
        trusts_silence = self._is_complete or bool(sums[:, HAVE_LEFT.column].sum() >= enough)
        return Outlook(
            query.first_bins[: len(evidence.lefts)],
            query.cohort_bin,
            sums[:, totals[0].column : totals[-1].column + 1].sum(axis=0),
            parts[0].column,
            query.has_begun,
            trusts_silence,
            self._scratch.table,
        )
