"""Choosing K: by how well it foretells later baskets, and by empirical Bayes."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from msgspec import Struct

from nextevent.core.accuracy.leads import lead_over_subjects
from nextevent.core.events import Batch
from nextevent.core.records import Difference
from nextevent.errors import InputError
from nextevent.kernels.arrays import Floats
from nextevent.research.studies.statistics import log_gamma
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.state.subjects import subjects_in

KS = (0, 0.1, 0.5, 1, 2, 5, 10, 20, 50, 100)
_BAYES_KS = np.geomspace(0.01, 10_000, 121)
_SAMPLED_SUBJECTS, _LEFT_SIDES, _RIGHT_SIDES = 2_000, 200, 50


class Trial(Struct):
    k: float
    folds: list[float]
    avg_correct: float
    versus_best: Difference | None


class Tuning(Struct):
    k: float
    trials: list[Trial]
    empirical_bayes_k: float | None


def tune(batches: Iterable[Batch], settings: Settings, folds: int) -> Tuning:
    """Every basket is scored before it is learned. The first of `folds + 1` periods only trains."""
    shadows = [f"k={k}" for k in KS]
    scores = []
    subjects = []
    chosen = settings.changed(model="adjusted-confidence", k=KS[0], shadow=tuple(shadows[1:]))
    with Embedded(chosen) as runtime:
        for batch in batches:
            closed = runtime.process(batch).accuracy
            scores += [[each.avg_correct for each in basket.accuracy.values()] for basket in closed]
            subjects += [basket.subject for basket in closed]
        shoppers = subjects_in(runtime.store, runtime.engine.domain, runtime.engine.vocabulary)
        bayes = empirical_bayes([[b.items for b in each.export().baskets] for each in shoppers])
    if len(scores) <= folds:
        raise InputError(
            f"Only {len(scores)} baskets could be scored. Give more, or fewer --folds."
        )
    edges = np.linspace(0, len(scores), folds + 2).astype(int)[1:]
    table = np.array(scores)
    later = table[edges[0] :]
    best = int(later.mean(axis=0).argmax())

    def trial(column: int) -> Trial:
        by_fold = [float(table[start:end, column].mean()) for start, end in pairwise(edges)]
        gaps = later[:, column] - later[:, best]
        lead = lead_over_subjects(zip(subjects[edges[0] :], gaps.tolist(), strict=True))
        return Trial(KS[column], by_fold, float(later[:, column].mean()), lead)

    return Tuning(KS[best], list(map(trial, range(len(KS)))), bayes)


def empirical_bayes(histories: list[list[tuple[str, ...]]]) -> float | None:
    """The K under which subjects' counts are likeliest, if each one's rate is Beta(Kp, K(1 - p)).

    It looks at the rules among the commonest items. None if no subject has a left side twice,
    since one basket says nothing about how subjects differ.
    """
    supports = Counter(item for history in histories for basket in history for item in basket)
    common = sorted(supports, key=lambda item: (-supports[item], item))[:_LEFT_SIDES]
    column_of = {item: column for column, item in enumerate(common)}
    stride = math.ceil(len(histories) / _SAMPLED_SUBJECTS) or 1
    counted = [_rule_counts(history, column_of) for history in histories[::stride]]
    if not counted:
        return None
    # The last row is the empty left side, and the last column is #a.
    overall = np.sum(counted, axis=0, dtype=float)
    with np.errstate(invalid="ignore"):
        rates = overall[:, :-1] / overall[:, -1:]
    cases = []
    for counts in counted:
        informative = (counts[:, -1:] > 1) & (rates > 0) & (rates < 1)
        rows, columns = np.nonzero(informative)
        cases.append(np.stack([rows, columns, counts[rows, columns], counts[rows, -1]], axis=1))
    distinct, weights = np.unique(np.concatenate(cases), axis=0, return_counts=True)
    if not len(distinct):
        return None
    rows, columns, together, support = distinct.T
    return _likeliest_k(together, support, rates[rows, columns], weights.astype(float))


def _rule_counts(history: list[tuple[str, ...]], column_of: dict[str, int]) -> Floats:
    held = np.zeros((len(history), len(column_of) + 1), np.float32)
    for row, basket in zip(held, history, strict=True):
        row[[-1, *(column_of[item] for item in basket if item in column_of)]] = 1
    rights = [*range(min(_RIGHT_SIDES, len(column_of))), -1]
    return (held.T @ held[:, rights]).astype(np.int32)


def _likeliest_k(together: Floats, support: Floats, p: Floats, weights: Floats) -> float:
    def likelihood(k: float) -> float:
        hits = log_gamma(together + k * p) - log_gamma(k * p)
        misses = log_gamma(support - together + k * (1 - p)) - log_gamma(k * (1 - p))
        return float(weights @ (hits + misses - log_gamma(support + k) + math.lgamma(k)))

    # The likelihood has one peak, so halve towards it.
    def is_past_the_peak(place: int) -> bool:
        return likelihood(_BAYES_KS[place]) >= likelihood(_BAYES_KS[place + 1])

    peak = bisect_left(range(len(_BAYES_KS) - 1), True, key=is_past_the_peak)
    return float(f"{_BAYES_KS[peak]:.2g}")
