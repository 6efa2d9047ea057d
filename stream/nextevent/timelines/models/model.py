"""What the models of timelines share: each item's best rule, and the list that is made of them."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from nextevent.baskets.lists.entries import Lists, end_list, new_entry, pick
from nextevent.core.catalogue.filters import traits_for
from nextevent.core.models.model import Environment, Model, Query, Ranking
from nextevent.core.population.floor import shown_count
from nextevent.core.population.statistic import ItemSum, Statistic, columns_for, mask_of
from nextevent.kernels.arrays import Floats, Ints, Record, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys, sorts_before
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.settings import ModelSettings
from nextevent.timelines import statistics
from nextevent.timelines.models.best_rules import (
    RULE,
    SEX_COLUMNS,
    Evidence,
    RuleOptions,
    find_best_rules,
)
from nextevent.timelines.statistics import COLUMNS


def statistics_of_rules(has_horizon: bool) -> tuple[list[Statistic], list[ItemSum]]:
    """What `best_rules` reads."""
    pairs = [statistics.LEADS, statistics.TRAILS, statistics.TIES]
    sums = [statistics.WOMEN, statistics.MEN]
    if has_horizon:
        pairs += statistics.WITHIN, *statistics.ONSETS, *statistics.REACHED
        sums += statistics.INCIDENT, statistics.TIME_SINCE, statistics.TIME_OBSERVED
    return pairs, sums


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
    """Fill `chosen` with the best items, in order. Returns how many there are."""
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


@compiled
def _pick(
    lists: Lists, item: int, rule: Record, base_rate: float, is_base_rate_bound: bool
) -> None:
    index = new_entry(lists, item, rule.score)
    entry = lists.entries[index]
    entry.from_population = True
    entry.first = rule.left
    entry.prior_together = rule.together
    entry.prior_support = rule.support
    entry.base_rate = base_rate
    entry.risk = rule.risk
    entry.risk_low = rule.risk_low
    entry.risk_high = rule.risk_high
    entry.kind = rule.kind
    entry.is_bound = rule.is_bound or is_base_rate_bound
    entry.cause_item = rule.companion
    entry.cause_together = rule.both
    entry.cause_support = rule.companion_support
    pick(lists, index)


@kernel
def _append(
    all_lists: Lists, standing: _Standing, chosen: Ints, patients: int, least_count: int
) -> None:
    lists = reference(all_lists)
    for item in chosen:
        had = shown_count(standing.supports[item], patients, least_count)
        _pick(lists, item, standing.rules[item], had / patients, had != standing.supports[item])
    end_list(lists)


_FIND_BEST_RULES = Pinned(find_best_rules)
_CHOOSE = Pinned(_choose)
_APPEND = Pinned(_append)


class _Scratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.followed = np.zeros(statistics.QUARTERS + 1, np.int32)

    def fit(self, items: int) -> None:
        self.rules = np.zeros(items, RULE)


class TimelineModel(Model):
    """A query's `basket` is the left-hand items, latest first. All that were had are `excluded`.

    Ties go to the commoner item, and then by name.
    """

    has_left_sides: ClassVar[bool] = True

    @abstractmethod
    def k_for(self, settings: ModelSettings) -> float: ...

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        terms = environment.terms
        self.statistics, self.item_sums = statistics_of_rules(terms.has_horizon)
        self._options = RuleOptions(self.k_for(settings), terms.least_count, terms.has_horizon)
        self._least_score = float(settings.min_score)
        toolkit = environment.toolkit
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._writer = toolkit.writer
        self._scratch = toolkit.scratch(_Scratch)
        self._prepared_for: object = None

    def rank(self, query: Query, lists: int) -> Ranking:
        rules, evidence = self.best_rules(query)
        self.rescore(rules["score"], query)
        supports = query.population.popularity.support
        standing = _Standing(rules, supports, self._vocabulary.sort_keys)
        chosen = np.empty(query.top, np.int32)
        chosen = chosen[: _CHOOSE.call(standing, self._least_score, chosen)]
        if lists:
            self.explain(rules, chosen, evidence)
            least_count = self._options.least_count
            _APPEND.call(self._writer.lists, standing, chosen, evidence.patients, least_count)
        risks = rules["risk"][chosen].tolist() if self._options.has_horizon else ()
        return Ranking([], [], chosen.tolist(), risks)

    def rescore(self, scores: Floats, query: Query) -> None:
        """May replace the rules' scores, which are by item. One that is 0 must stay so."""
        return

    def explain(self, rules: Records, chosen: Ints, evidence: Evidence) -> None:
        """May give the chosen items other rules."""
        return

    def best_rules(self, query: Query) -> tuple[Records, Evidence]:
        """They are by item, and stand until any model of timelines is next asked."""
        population = query.population
        if population is not self._prepared_for:
            # Nothing may have been counted yet, and kernels check no bounds.
            self._prepared_for = population
            population.column_rows.widen(columns_for(mask_of(self.statistics), COLUMNS))
            population.item_sums.start_using(mask_of(self.item_sums))
        items = len(self._vocabulary)
        is_barred = traits_for(query, self._catalogue).blocked[:items] | query.is_closed
        is_barred[query.basket] = is_barred[query.excluded] = True
        evidence = Evidence(
            population.baskets,
            population.popularity.support[:items],
            population.item_sums.arrays.of,
            population.column_rows.arrays,
            query.basket if self.has_left_sides else NO_ITEMS,
            is_barred,
            SEX_COLUMNS[query.sex],
            self._scratch.followed,
        )
        rules = self._scratch.rules[:items]
        _FIND_BEST_RULES.call(rules, evidence, self._options)
        return rules, evidence
