"""Multi-value rule sets: positive if any rule fires, where a condition may allow several values."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from nextevent.classify import bitsets
from nextevent.classify.annealing import anneal
from nextevent.classify.bitsets import Bitsets
from nextevent.classify.decision_list import FORMAT, DecisionList, Label, Rule
from nextevent.classify.examples import Baskets, Examples
from nextevent.classify.features import Feature, codes_of, feature_of
from nextevent.classify.moves import RuleSet, bits_in
from nextevent.classify.posterior import Posterior, Priors
from nextevent.classify.scorer import Scorer
from nextevent.errors import InputError, SettingsError
from nextevent.kernels.arrays import Flags, Longs

_MOST_ITEMS, _MOST_CATEGORIES = 200, 2000
# Whether the likelihood is tied, the first temperature, and the share of the steps.
_PHASES = {"two-phase": [(False, 100.0, 0.3), (True, 5.0, 0.7)], "wang": [(False, 100.0, 1.0)]}


class Search(NamedTuple):
    likelihood: Literal["two-phase", "wang"] = "two-phase"
    priors: Priors = Priors()
    theta: float | Sequence[float] = 1.0
    steps: int = 2000
    restarts: int = 3
    seed: int = 0


def fit_rule_set(
    examples: Examples,
    is_positive: Flags,
    labels: tuple[Label, Label],
    search: Search,
    report: Callable[[], None] = lambda: None,
) -> DecisionList:
    """`report` is called after each restart."""
    features, codes = _encoded(examples, is_positive)
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    names = None if isinstance(examples, Baskets) else tuple(examples.columns)
    majority = Rule(
        (),
        positives > negatives,
        max(positives, negatives),
        len(examples),
        positives / len(examples),
    )
    constant = DecisionList(FORMAT, "rule-sets", labels, names, (majority,))
    if not (positives and negatives and features):
        return constant
    data, draw = Bitsets(features, codes, is_positive), random.Random(search.seed)
    phases = _PHASES[search.likelihood]
    theta, results = _theta_for(features, search), []
    scorers = [
        (Scorer(data, Posterior(search.priors, theta, positives, negatives, is_tied)), heat, share)
        for is_tied, heat, share in phases
    ]
    for _ in range(search.restarts):
        rules: list[bitsets.Rule] = []
        for scorer, heat, share in scorers:
            found = anneal(scorer, rules, heat, math.ceil(share * search.steps), draw)
            rules = found.rules
        results.append(found)
        report()
    best = max(results, key=lambda each: each.score)
    if best.tp + negatives - best.fp < positives:  # No rule can say "always positive".
        return constant
    return DecisionList(FORMAT, "rule-sets", labels, names, _as_rules(best, features, scorer))


def _encoded(examples: Examples, is_positive: Flags) -> tuple[list[Feature], Longs]:
    if isinstance(examples, Baskets):
        items = _most_telling(examples, is_positive)
        return [Feature(item, is_item=True) for item in items], np.array(
            list(map(examples.holding, items)), np.int64
        )
    features = [feature_of(examples, name) for name in examples.columns]
    for feature in features:
        if feature.size > _MOST_CATEGORIES:
            raise InputError(
                f"{feature.name!r} has {feature.size:,} different texts, as an identifier would. "
                "Leave the column out, such as with --drop."
            )
    return features, np.array([codes_of(examples, feature) for feature in features])


def _most_telling(baskets: Baskets, is_positive: Flags) -> list[str]:
    """By chi-squared, since the time of a step grows with the number of features."""
    rate = is_positive.mean()

    def association(item: str) -> float:
        holders = baskets.holders[item]
        surplus = is_positive[holders].sum() - rate * len(holders)
        return float(surplus**2 / (len(holders) * (1 + len(baskets) - len(holders))))

    return sorted(sorted(sorted(baskets.holders), key=association)[-_MOST_ITEMS:])


def _theta_for(features: Sequence[Feature], search: Search) -> list[float]:
    given = np.atleast_1d(np.asarray(search.theta, float))
    if len(given) not in (1, len(features)) or not np.all(given > 0):
        raise SettingsError(f"theta must be one number above 0, or {len(features)}: one a feature.")
    return list(np.broadcast_to(given, len(features)).tolist())


def _as_rules(found: RuleSet, features: Sequence[Feature], scorer: Scorer) -> tuple[Rule, ...]:
    """The largest first. The chances are the posterior means for covered and uncovered rows."""
    data, posterior, priors = scorer.data, scorer.posterior, scorer.posterior.priors
    tn, fn = posterior.negatives - found.fp, posterior.positives - found.tp
    covered = (found.tp + priors.alpha_covered) / (
        found.tp + found.fp + priors.alpha_covered + priors.beta_covered
    )
    uncovered = (fn + priors.beta_uncovered) / (
        tn + fn + priors.alpha_uncovered + priors.beta_uncovered
    )
    rules = []
    for rule in sorted(found.rules, key=lambda rule: (-data.cover(rule).bit_count(), rule)):
        conditions = (
            features[f].condition([b.bit_length() - 1 for b in bits_in(v)]) for f, v in rule
        )
        positives, negatives = data.tally(data.cover(rule))
        rules.append(Rule(tuple(conditions), True, positives, positives + negatives, covered))
    return *rules, Rule((), False, tn, tn + fn, uncovered)
