"""The published test vectors, and the bounds against exhaustive search."""

import random
from itertools import combinations, product
from math import exp

import numpy as np
import pytest

from nextevent.errors import SettingsError
from nextevent.research.classify.annealing import anneal
from nextevent.research.classify.bitsets import Bitsets
from nextevent.research.classify.features import Feature
from nextevent.research.classify.moves import RuleSet
from nextevent.research.classify.posterior import Posterior, Priors
from nextevent.research.classify.scorer import RuleSetScorer

LINE = [1, 1, 1, 0, 0, 0, 0, 0, 0]
VECTORS = {
    "A": (Priors(), [1] * 3, [(2, 1, 0), (0, 0, 1)], (40, 60, 35, 4)),
    "B": (Priors(), [1] * 9, [LINE] * 8, (626, 332, 626, 0)),
    "C": (
        Priors(10, 2, 20, 3, 3, 50, 2, 5),
        [0.5, 1, 2, 1],
        [(3, 0, 1, 0), (0, 2, 0, 0), (1, 1, 1, 1)],
        (300, 700, 240, 50),
    ),
    "D": (Priors(2, 1, 2, 1, 0.5, 10, 1, 2), [1, 1], [], (20, 2, 0, 0)),
}
EXPECTED = {
    "A": (-18.945380, -37.817931, -0.806476, 0.00625586, 1.89125296, 1363.5, 7, 2),
    "B": (-121.722970, -3.445635, -3.445635, 0.00231265, 0.17898278, 4090.5, 14, 2),
    "C": (-39.631319, -342.461572, -17.386503, 0.00417623, 0.06280281, 165.24, 71, 1),
    "D": (-0.047655, -9.964206, -3.091042, 0.20952381, 0.17391304, 198, 1, 3),
}


def log_prior(posterior, rules):
    of_rules = (
        posterior.of_length(sum(r)) + sum(map(posterior.of_items, range(9), r)) for r in rules
    )
    return posterior.of_count(len(rules)) + sum(of_rules)


@pytest.mark.parametrize("name", VECTORS)
def test_the_vectors(name):
    priors, theta, rules, (positives, negatives, tp, fp) = VECTORS[name]
    posterior = Posterior(priors, theta, positives, negatives, is_tied=False)
    scores = log_prior(posterior, rules), posterior.likelihood(tp, fp)
    bounds = posterior.omega(), posterior.most_rules(sum(scores)), posterior.least_support()
    found = *scores, posterior.best_likelihood(), *posterior.worst_factors(), *bounds
    assert found == pytest.approx(EXPECTED[name], abs=1e-6)


def test_the_tied_likelihood_and_the_reward_for_reusing_a_feature():
    posterior = Posterior(Priors(), [1] * 3, 40, 60, is_tied=True)
    assert posterior.likelihood(35, 4) == pytest.approx(-35.347527, abs=1e-6)
    priors = [log_prior(posterior, [rule]) for rule in ((1, 1, 1), (2, 1, 0), (3, 0, 0))]
    assert priors == pytest.approx([-12.420717, -11.727570, -10.628958], abs=1e-6)


def test_uncovering_a_negative_can_cost_more_than_the_published_worst_case():
    posterior = Posterior(Priors(2, 1, 2, 1), [1], 20, 2, is_tied=False)
    factor = exp(posterior.likelihood(0, 1) - posterior.likelihood(0, 2))
    assert factor == pytest.approx(0.173913, abs=1e-6) == min(posterior.worst_factors())


def scorer_for(rows, sizes, priors, is_tied=False, numeric=()):
    """Each row is its values and then its label."""
    features = [
        Feature(str(n), cuts=range(size - 1)) if n in numeric else Feature(str(n), range(size))
        for n, size in enumerate(sizes)
    ]
    *codes, labels = np.array(rows).T
    posterior = Posterior(priors, [1] * len(sizes), labels.sum(), (1 - labels).sum(), is_tied)
    return RuleSetScorer(Bitsets(features, np.array(codes), labels == 1), posterior)


def optimum(scorer, most_rules):
    def conditions(feature, every):
        is_interval = scorer.data.is_numeric[feature]
        masks = [m for m in range(1, every) if not (is_interval and "0" in f"{m:b}".strip("0"))]
        return [(), *(((feature, mask),) for mask in masks)]

    choices = [conditions(*each) for each in enumerate(scorer.data.every_value)]
    rules = [sum(parts, ()) for parts in product(*choices)][1:]
    sets = (RuleSet(some, scorer) for n in range(most_rules + 1) for some in combinations(rules, n))
    return max((each for each in sets if each.tp >= each.fp), key=lambda each: each.score)


def test_the_corrected_bounds_admit_the_optima_that_the_published_ones_exclude():
    rows = [(0, 1, 1), (1, 0, 1), (0, 0, 0)] * 10
    scorer = scorer_for(rows, (2, 2), Priors(alpha_rules=0.1, beta_rules=1))
    best = optimum(scorer, 4)
    assert (len(best.rules), best.score) == (2, pytest.approx(-9.028112, abs=1e-6))
    assert scorer.posterior.most_rules(best.score) == 3
    scorer = scorer_for(
        [(1, 0, 1)] + [(0, 0, 0)] * 10, (2, 2), Priors(alpha_rules=2, beta_rules=20)
    )
    assert optimum(scorer, 4).score == pytest.approx(-4.751441, abs=1e-6)
    assert scorer.posterior.least_support() == 1


@pytest.mark.parametrize("seed", range(24))
def test_the_search_finds_the_exhaustive_optimum_and_it_respects_both_bounds(seed):
    draw, sizes = random.Random(seed), (3, 3)
    chances = {cell: draw.choice([0.05, 0.1, 0.95]) for cell in product(*map(range, sizes))}
    cells = draw.choices(list(chances), k=draw.choice([30, 120]))
    rows = [(0, 0, 0), (1, 1, 1), *((*cell, int(draw.random() < chances[cell])) for cell in cells)]
    priors = draw.choice(
        [Priors(), Priors(5, 1, 5, 1, 0.5, 2, 1, 2), Priors(9, 2, 9, 2, 3, 5, 2, 3)]
    )
    scorer = scorer_for(rows, sizes, priors, is_tied=seed % 2, numeric=[0] * (seed % 3 == 0))
    best = optimum(scorer, 3)
    found = max((anneal(scorer, [], 10, 400, draw) for _ in range(3)), key=lambda each: each.score)
    assert found.score == pytest.approx(best.score)

    covered = [any(all(v >> row[f] & 1 for f, v in rule) for rule in found.rules) for row in rows]
    assert (found.tp, found.fp) == tuple(
        sum(c and r[2] == n for c, r in zip(covered, rows, strict=True)) for n in (1, 0)
    )
    assert len(best.rules) <= scorer.posterior.most_rules(best.score)
    assert all(
        scorer.data.cover(r).bit_count() >= scorer.posterior.least_support() for r in best.rules
    )


@pytest.mark.parametrize("wrong", [{"alpha_rules": 100}, {"beta_length": 1}, {"beta_covered": 0}])
def test_priors_that_void_the_bounds_are_refused(wrong):
    with pytest.raises(SettingsError):
        Priors(**wrong)
