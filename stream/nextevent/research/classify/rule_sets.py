"""Multi-value rule sets: positive if any rule fires, where a condition may allow several values.

Fitting encodes the examples, anneals from several fresh starts, and writes the best set as a
decision list. Where no set beats the majority label, that label is the model.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from nextevent.errors import InputError, SettingsError
from nextevent.kernels.arrays import Bools, Longs
from nextevent.research.classify.annealing import anneal
from nextevent.research.classify.bitsets import Bitsets, Conjunction
from nextevent.research.classify.decision_list import FORMAT, DecisionList, Label, Rule
from nextevent.research.classify.examples import BasketExamples, Examples, places_in
from nextevent.research.classify.features import Feature, codes_of, feature_of
from nextevent.research.classify.moves import RuleSet
from nextevent.research.classify.posterior import Posterior, Priors
from nextevent.research.classify.scorer import RuleSetScorer

_MOST_ITEMS = 200
_MOST_CATEGORIES = 2000


class _Phase(NamedTuple):
    """One run of annealing, which starts from the rules of the one before."""

    is_tied: bool
    temperature: float
    share_of_steps: float


Likelihood = Literal["two-phase", "wang"]
_PHASES = {
    "two-phase": [
        _Phase(is_tied=False, temperature=100.0, share_of_steps=0.3),
        _Phase(is_tied=True, temperature=5.0, share_of_steps=0.7),
    ],
    "wang": [_Phase(is_tied=False, temperature=100.0, share_of_steps=1.0)],
}


class Search(NamedTuple):
    likelihood: Likelihood = "two-phase"
    priors: Priors = Priors()
    theta: float | Sequence[float] = 1.0
    steps: int = 2000
    restarts: int = 3
    seed: int = 0


def fit_rule_set(
    examples: Examples,
    is_positive: Bools,
    labels: tuple[Label, Label],
    search: Search,
    report: Callable[[], None] = lambda: None,
) -> DecisionList:
    """`report` is called after each restart."""
    features, codes = _encoded(examples, is_positive)
    positives = int(is_positive.sum())
    negatives = int((~is_positive).sum())
    names = None if isinstance(examples, BasketExamples) else tuple(examples.columns)
    majority = Rule.of_majority((), positives, negatives)
    constant = DecisionList(FORMAT, "rule-sets", labels, names, (majority,))
    if not (positives and negatives and features):
        return constant
    data = Bitsets(features, codes, is_positive)
    theta = _theta_for(features, search)
    scorers = [
        RuleSetScorer(data, Posterior(search.priors, theta, positives, negatives, phase.is_tied))
        for phase in _PHASES[search.likelihood]
    ]
    best = _best_of_restarts(scorers, search, report)
    if best.tp + negatives - best.fp < positives:  # No rule can say "always positive".
        return constant
    return DecisionList(FORMAT, "rule-sets", labels, names, _as_rules(best, features, scorers[-1]))


def _best_of_restarts(
    scorers: Sequence[RuleSetScorer], search: Search, report: Callable[[], None]
) -> RuleSet:
    """Takes one scorer for each phase."""
    draw = random.Random(search.seed)
    results = []
    for _ in range(search.restarts):
        rules: list[Conjunction] = []
        for phase, scorer in zip(_PHASES[search.likelihood], scorers, strict=True):
            steps = math.ceil(phase.share_of_steps * search.steps)
            found = anneal(scorer, rules, phase.temperature, steps, draw)
            rules = found.rules
        results.append(found)
        report()
    return max(results, key=lambda each: each.score)


def _encoded(examples: Examples, is_positive: Bools) -> tuple[list[Feature], Longs]:
    """The features, and their codes by feature and then by row."""
    if isinstance(examples, BasketExamples):
        items = _most_telling(examples, is_positive)
        presence = np.array(list(map(examples.holding, items)), np.int64)
        return [Feature(item, is_item=True) for item in items], presence
    features = [feature_of(name, column) for name, column in examples.columns.items()]
    for feature in features:
        if feature.size > _MOST_CATEGORIES:
            raise InputError(
                f"{feature.name!r} has {feature.size:,} different texts, as an identifier would. "
                "Leave the column out, such as with --drop."
            )
    return features, np.array([codes_of(examples, feature) for feature in features])


def _most_telling(baskets: BasketExamples, is_positive: Bools) -> list[str]:
    """By chi-squared, since the time of a step grows with the number of features."""
    rate = is_positive.mean()

    def association(item: str) -> float:
        holders = baskets.holders[item]
        surplus = is_positive[holders].sum() - rate * len(holders)
        return float(surplus**2 / (len(holders) * (1 + len(baskets) - len(holders))))

    # Sorting by name first makes ties independent of the order of the rows.
    weakest_first = sorted(sorted(baskets.holders), key=association)
    return sorted(weakest_first[-_MOST_ITEMS:])


def _theta_for(features: Sequence[Feature], search: Search) -> list[float]:
    given = np.atleast_1d(np.asarray(search.theta, float))
    if len(given) not in (1, len(features)) or not np.all(given > 0):
        raise SettingsError(f"theta must be one number above 0, or {len(features)}: one a feature.")
    return list(np.broadcast_to(given, len(features)).tolist())


def _as_rules(
    found: RuleSet, features: Sequence[Feature], scorer: RuleSetScorer
) -> tuple[Rule, ...]:
    """The largest first, and then the rule for the rows that none covers."""
    data = scorer.data
    tn = scorer.posterior.negatives - found.fp
    fn = scorer.posterior.positives - found.tp
    covered, uncovered = scorer.posterior.chances(found.tp, found.fp)
    rules = []
    for rule in sorted(found.rules, key=lambda rule: (-data.cover(rule).bit_count(), rule)):
        conditions = tuple(features[f].condition(places_in(v).tolist()) for f, v in rule)
        tp, fp = data.tally(data.cover(rule))
        rules.append(Rule(conditions, True, together=tp, support=tp + fp, chance=covered))
    return *rules, Rule((), is_positive=False, together=tn, support=tn + fn, chance=uncovered)
