"""The experiment of Rudin et al.: learn from a few baskets, and predict others item by item.

Every algorithm sees the same baskets in the same order, and ties are broken at random, as in the
paper. So this has a kernel of its own, but the scoring rules are the models'.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from nextevent.baskets.models.adjusted_confidence import AdjustedConfidence
from nextevent.baskets.models.min_support import MinSupport
from nextevent.baskets.models.rules.formula import Formula
from nextevent.baskets.models.support import Support
from nextevent.errors import InputError
from nextevent.kernels.arrays import NOTHING, Floats, Ints
from nextevent.kernels.jit import kernel
from nextevent.kernels.references import reference
from nextevent.research.studies.statistics import student_t_tail
from nextevent.settings import ModelSettings

_KS = (0.0001, 0.001, 0.01, 0.1, 1, 5, 10, 15)
_THETAS = (1, 2, 3, 5, 10)
ALGORITHMS = {
    "Support": Support.rule_for(ModelSettings()),
    "Confidence": AdjustedConfidence.rule_for(ModelSettings(k=0)),
    **{f"K={k}": AdjustedConfidence.rule_for(ModelSettings(k=k)) for k in _KS},
    **{f"θ={theta}": MinSupport.rule_for(ModelSettings(theta=theta)) for theta in _THETAS},
}
_LEVEL = 0.05


class Outcome(Struct):
    name: str
    mean: float
    sd: float
    near_best: bool
    """Not significantly below the best mean, by a paired t-test at 5%."""


@kernel
def _chance_correct(
    whole_formula: Formula,
    least_support: int,
    has_left_sides: bool,
    counts: Floats,
    basket: Ints,
    best: Floats,
    ties: Ints,
    out: Floats,
) -> None:
    """For each step, the share of the top rules that name the next item.

    `counts[a, b]` is #(a and b). Its last row is the empty left side, and its last column is #a.
    An item that training never saw is NOTHING. `best` and `ties` are room for each item's best
    score, which is negative once it is in the basket, and for how many rules reach it.
    """
    formula = reference(whole_formula)
    items = len(best)
    left = items
    best[:] = 0.0
    ties[:] = 0
    for step, came in enumerate(basket):
        top = 0.0
        tied = 0
        support = 0.0 if left == NOTHING else counts[left, items]
        for item in range(items):
            if best[item] >= 0 and support > 0 and support >= least_support:
                score = formula.score(counts[left, item], support, 0.0, 1.0)
                if score >= best[item]:
                    ties[item] = ties[item] + 1 if score == best[item] else 1
                    best[item] = score
            if best[item] >= top:
                tied = tied + ties[item] if best[item] == top else ties[item]
                top = best[item]
        out[step] = ties[came] / tied if came != NOTHING and 0 < top == best[came] else 0.0
        left = came if has_left_sides else NOTHING
        if came != NOTHING:
            best[came] = -1.0


def _trial(
    training: Sequence[Sequence[str]], tests: Sequence[Sequence[str]], draw: np.random.Generator
) -> list[float]:
    number_of = {item: n for n, item in enumerate(sorted(set().union(*training)))}
    held = np.zeros((len(training), len(number_of) + 1))
    for row, basket in zip(held, training, strict=True):
        row[[-1, *map(number_of.__getitem__, basket)]] = 1
    counts = held.T @ held
    best = np.zeros(len(number_of))
    ties = np.zeros(len(number_of), np.int32)
    correct = np.zeros(len(ALGORITHMS))
    for basket in tests:
        items = draw.permutation(np.array([number_of.get(i, NOTHING) for i in basket], np.int32))
        chances = np.zeros((len(ALGORITHMS), len(basket)))
        for rule, row in zip(ALGORITHMS.values(), chances, strict=True):
            formula, _, least_support, has_left_sides = rule
            _chance_correct(formula, least_support, has_left_sides, counts, items, best, ties, row)
        # One draw a step breaks every algorithm's tie, so their differences carry less noise.
        correct += (draw.random(len(basket)) < chances).mean(axis=1)
    return list(correct / len(tests))


def run_trials(
    baskets: Sequence[Sequence[str]], trials: int, train: int, test: int, seed: int
) -> Iterator[list[float]]:
    """For each trial, every algorithm's AvgCorrect on `test` baskets after learning `train`."""
    if len(baskets) < train + test:
        raise InputError(
            f"A trial needs {train + test} baskets, and there are {len(baskets)}. "
            "Lower --train and --test."
        )
    draw = np.random.default_rng(seed)
    for _ in range(trials):
        drawn = [baskets[n] for n in draw.choice(len(baskets), train + test, replace=False)]
        yield _trial(drawn[:train], drawn[train:], draw)


def outcomes(results: Floats) -> list[Outcome]:
    """`results` is by trial, and then by algorithm."""
    best = results[:, results.mean(axis=0).argmax()]
    trials = len(results)

    def outcome(name: str, scores: Floats) -> Outcome:
        if trials < 2:
            return Outcome(name, float(scores.mean()), 0.0, True)
        gaps = best - scores
        error = gaps.std(ddof=1) / math.sqrt(trials)
        chance = 2 * student_t_tail(gaps.mean() / error, trials - 1) if error else not gaps.any()
        return Outcome(name, scores.mean().item(), scores.std(ddof=1).item(), chance > _LEVEL)

    return list(map(outcome, ALGORITHMS, results.T))
