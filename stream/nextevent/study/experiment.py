"""The experiment of Rudin et al.: learn from a few baskets, and predict others item by item."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from nextevent.errors import InputError
from nextevent.kernels.arrays import Floats, Ints
from nextevent.kernels.jit import kernel
from nextevent.rules.model import Model, score
from nextevent.settings import Settings
from nextevent.study.statistics import student_t_tail

_OWN_RULES = Settings().changed(prior="none")
ALGORITHMS = {
    "Support": _OWN_RULES.changed(model="support"),
    "Confidence": _OWN_RULES.changed(k=0),
    **{f"K={k}": _OWN_RULES.changed(k=k) for k in (0.0001, 0.001, 0.01, 0.1, 1, 5, 10, 15)},
    **{f"θ={n}": _OWN_RULES.changed(model="min-support", theta=n) for n in (1, 2, 3, 5, 10)},
}
_SIGNIFICANCE = 0.05


class Outcome(Struct):
    name: str
    mean: float
    sd: float
    near_best: bool
    """Not significantly below the best mean, by a paired t-test at 5%."""


@kernel
def _chance_correct(
    model: Model, counts: Floats, basket: Ints, best: Floats, ties: Ints, out: Floats
) -> None:
    """For each step, the share of the top rules that name the next item.

    `counts[a, b]` is #(a and b). Its last row is the empty left side, and its last column is #a.
    An item that training never saw is -1.
    """
    items, left = len(best), len(best)
    best[:], ties[:] = 0.0, 0
    for step, target in enumerate(basket):
        top, tied = 0.0, 0
        support = counts[left, items] if left >= 0 else 0.0
        for item in range(items):
            if best[item] >= 0 and support > 0 and support >= model.theta:
                offered = score(model, counts[left, item], support, 0.0, 1.0)
                if offered >= best[item]:
                    best[item], ties[item] = offered, 1 + ties[item] * (offered == best[item])
            if best[item] >= top:
                top, tied = best[item], ties[item] + tied * (best[item] == top)
        out[step] = ties[target] / tied if target >= 0 and 0 < top == best[target] else 0.0
        left = target if model.max_left else -1
        if target >= 0:
            best[target] = -1.0


def _trial(
    training: Sequence[Sequence[str]], tests: Sequence[Sequence[str]], draw: np.random.Generator
) -> list[float]:
    number_of = {item: n for n, item in enumerate(sorted(set().union(*training)))}
    held = np.zeros((len(training), len(number_of) + 1))
    for row, basket in zip(held, training, strict=True):
        row[[-1, *map(number_of.__getitem__, basket)]] = 1
    counts, models = held.T @ held, list(map(Model.of, ALGORITHMS.values()))
    best, ties = np.zeros(len(number_of)), np.zeros(len(number_of), np.int32)
    correct = np.zeros(len(models))
    for basket in tests:
        shuffled = draw.permutation(np.array([number_of.get(i, -1) for i in basket], np.int32))
        chances = np.zeros((len(models), len(basket)))
        for model, row in zip(models, chances, strict=True):
            _chance_correct(model, counts, shuffled, best, ties, row)
        # One draw a step breaks every algorithm's tie, so their differences carry less noise.
        correct += (draw.random(len(basket)) < chances).mean(axis=1)
    return list(correct / len(tests))


def run_trials(
    baskets: Sequence[Sequence[str]],
    trials: int,
    sizes: tuple[int, int],
    seed: int,
    report: Callable[[int], None],
) -> Floats:
    """AvgCorrect by trial and algorithm. `sizes` are those of the training and test sets."""
    if len(baskets) < sum(sizes):
        raise InputError(
            f"A trial needs {sum(sizes)} baskets, and there are {len(baskets)}. "
            "Lower --train and --test."
        )
    draw, results = np.random.default_rng(seed), []
    for trial in range(trials):
        drawn = [baskets[n] for n in draw.choice(len(baskets), sum(sizes), replace=False)]
        results.append(_trial(drawn[: sizes[0]], drawn[sizes[0] :], draw))
        report(trial + 1)
    return np.array(results)


def outcomes(results: Floats) -> list[Outcome]:
    best, trials = results[:, results.mean(axis=0).argmax()], len(results)

    def outcome(name: str, scores: Floats) -> Outcome:
        if trials < 2:
            return Outcome(name, float(scores.mean()), 0.0, True)
        gaps = best - scores
        error = gaps.std(ddof=1) / math.sqrt(trials)
        chance = 2 * student_t_tail(gaps.mean() / error, trials - 1) if error else not gaps.any()
        return Outcome(
            name, float(scores.mean()), float(scores.std(ddof=1)), chance > _SIGNIFICANCE
        )

    return list(map(outcome, ALGORITHMS, results.T))
