"""How much more LightGBM gets out of the blend's own features.

The blend runs over a file as usual. Before it learns a basket, its shortlist and their features are
copied at a sample of the steps. Trees are fitted on earlier baskets, with the softmax loss over
each shortlist, and are scored on the same later steps as the blend. They are fitted twice: in place
of the second stage, from the first stage's logits, and on top of the whole blend's.

The trees can only reorder the shortlist. They stay as they were fitted, while the blend goes on
learning.
"""

import argparse
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import lightgbm
import numpy as np
from msgspec.structs import replace

from benchmarks.common import basket_files, interval
from benchmarks.scoring import FILES, TOP, Basket, baskets_in, score_ours
from nextevent.baskets.models.blend.context import CONTEXTS, SHORTLIST, BlendScratch
from nextevent.baskets.models.blend.declare import reranking_features
from nextevent.baskets.models.blend.model import Blend
from nextevent.core.models.model import Query, Ranking
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings

# Shares of the baskets, in order. Those before the first only warm up the counts.
_FIT_FROM = 0.2
_VALIDATE_FROM = 0.63
_TEST_FROM = 0.7
_UNLISTED = -1
_PARAMETERS = {
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 5,
    "lambda_l2": 50,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "metric": "None",
    "num_threads": 1,
    "force_col_wise": True,
    "seed": 0,
    "verbosity": -1,
}
_MOST_TREES = 300
_PATIENCE = 20
_FEATURES = len(reranking_features()) + CONTEXTS + 1
_STEP = np.dtype(
    [
        ("basket", "i8"),
        ("came", "i8"),  # The place in the shortlist of the item that came, or _UNLISTED.
        ("first_stage", "f4", SHORTLIST),  # Logits.
        ("blend", "f4", SHORTLIST),
        ("features", "f4", (SHORTLIST, _FEATURES)),
    ]
)


class Sample(NamedTuple):
    """The baskets to sample, and the most steps to take from each."""

    baskets: range
    steps: int


def _sample_of(sizes: np.ndarray, first: int, last: int, most_steps: int) -> Sample:
    steps = 1
    while steps < sizes.max() and sizes[first:last].clip(max=steps + 1).sum() <= most_steps:
        steps += 1
    return Sample(range(first, last), steps)


def _copy_step(scratch: BlendScratch, came: int, step: np.void) -> None:
    space = scratch.space
    shortlist = scratch.shortlist
    size = space.progress["shortlisted"].item()
    columns = shortlist.columns[:size]
    (places,) = np.nonzero(space.candidates["item"][columns] == came)
    step["came"] = places[0] if len(places) else _UNLISTED
    step["first_stage"][:] = step["blend"][:] = -np.inf
    step["first_stage"][:size] = shortlist.first_logits[:size]
    step["blend"][:size] = shortlist.logits[:size]
    features = step["features"][:size]
    features[:, : len(shortlist.values)] = shortlist.values[:, :size].T
    features[:, len(shortlist.values) : -1] = space.situation
    features[:, -1] = columns < space.progress["own_columns"].item()


def record(baskets: list[Basket], samples: list[Sample]) -> np.ndarray:
    """The sampled steps, in order. Each is ranked with the later items of its basket cut off."""
    counts = np.zeros(len(baskets), int)
    for sample in samples:
        counts[sample.baskets] = [min(sample.steps, len(baskets[n].items)) for n in sample.baskets]
    steps = np.zeros(counts.sum(), _STEP)
    steps["basket"] = np.repeat(np.arange(len(baskets)), counts)
    blank_steps = iter(steps)
    wanted = iter(counts)
    random = np.random.default_rng(0)
    rank_and_learn = Blend.rank_and_learn

    def copy_first(blend: Blend, query: Query, lists: int) -> Ranking:
        for length in random.permutation(len(query.basket))[: next(wanted)].tolist():
            blend.rank(replace(query, basket=query.basket[:length], first_ranked=length), 0)
            _copy_step(blend._scratch, query.basket[length], next(blank_steps))
        return rank_and_learn(blend, query, lists)

    with (
        mock.patch.object(Blend, "rank_and_learn", copy_first),
        Embedded(load_settings({"model": "blend", "top": TOP})) as runtime,
    ):
        score_ours(baskets, runtime)
    if list(wanted):
        raise RuntimeError("The blend did not learn from every basket, so the steps are misfiled.")
    return steps


def _chances(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _matrix(steps: np.ndarray) -> np.ndarray:
    return steps["features"].reshape(-1, _FEATURES)


def fit(fitting: np.ndarray, validating: np.ndarray, start: str) -> lightgbm.Booster:
    """Trees to add to the logits named `start`. Each step's item must be on its shortlist."""
    has_come = np.arange(SHORTLIST) == fitting["came"][:, None]

    def gradients(added: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        chances = _chances(fitting[start] + added.reshape(-1, SHORTLIST))
        return (chances - has_come).ravel(), (chances * (1 - chances)).ravel()

    def loss(added: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        chances = _chances(validating[start] + added.reshape(-1, SHORTLIST))
        is_higher_better = False
        mean = -np.log(chances[np.arange(len(chances)), validating["came"]]).mean()
        return "log loss", mean, is_higher_better

    data = lightgbm.Dataset(_matrix(fitting))
    return lightgbm.train(
        _PARAMETERS | {"objective": gradients},
        data,
        _MOST_TREES,
        valid_sets=[data.create_valid(_matrix(validating))],
        feval=loss,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )


def sums_of(steps: np.ndarray, logits: np.ndarray, baskets: list[Basket]) -> np.ndarray:
    """By subject, estimated from the sample: the sum of AvgCorrect, and the hits."""
    ranks = 1 + (logits > logits[np.arange(len(steps)), steps["came"], None]).sum(axis=1)
    is_shortlisted = steps["came"] != _UNLISTED
    of_steps = [baskets[number] for number in steps["basket"]]
    _, subjects = np.unique([each.subject for each in of_steps], return_inverse=True)
    shares = is_shortlisted / np.bincount(steps["basket"])[steps["basket"]]
    sizes = np.array([len(each.items) for each in of_steps])
    correct = np.bincount(subjects, shares * (ranks == 1))
    return np.array([correct, np.bincount(subjects, shares * sizes * (ranks <= TOP))])


def compare(baskets: list[Basket], fitting_steps: int, test_steps: int) -> None:
    sizes = np.array([len(basket.items) for basket in baskets])
    validate_from = int(_VALIDATE_FROM * len(baskets))
    test_from = int(_TEST_FROM * len(baskets))
    earlier = _sample_of(sizes, int(_FIT_FROM * len(baskets)), test_from, fitting_steps)
    later = _sample_of(sizes, test_from, len(baskets), test_steps)
    steps = record(baskets, [earlier, later])
    teaches = (steps["came"] != _UNLISTED) & (steps["basket"] < test_from)
    fitting = steps[teaches & (steps["basket"] < validate_from)]
    validating = steps[teaches & (steps["basket"] >= validate_from)]
    testing = steps[steps["basket"] >= test_from]

    ours = sums_of(testing, testing["blend"], baskets)
    totals = np.array([len(later.baskets), sizes[later.baskets].sum()])
    print(f"  {len(fitting):,} steps to fit, {len(testing):,} to test")
    print("  blend {:.4f} / {:.4f}".format(*ours.sum(axis=1) / totals))
    for start in ("first_stage", "blend"):
        trees = fit(fitting, validating, start)
        added = trees.predict(_matrix(testing), num_threads=1).reshape(-1, SHORTLIST)
        theirs = sums_of(testing, testing[start] + added, baskets)
        print(
            f"  {start} and {trees.best_iteration} trees",
            "{:.4f} / {:.4f}:".format(*theirs.sum(axis=1) / totals),
            "{} / {} times the blend's".format(*map(interval, theirs, ours)),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=basket_files(FILES))
    parser.add_argument("--fitting-steps", type=int, default=50_000, help="the most to sample")
    parser.add_argument("--test-steps", type=int, default=30_000, help="the most to sample")
    arguments = parser.parse_args()
    for path in arguments.files:
        print(f"{path.name}: AvgCorrect / hit rate, with 95% intervals over subjects")
        compare(baskets_in(path), arguments.fitting_steps, arguments.test_steps)


if __name__ == "__main__":
    main()
