"""What the blend loses when some of its weights are held at zero, in both stages.

A group is the features of one file under models/blend/features/. Only weights are held: the
candidates that a file adds, and the situation, stay as they are.
"""

import argparse
import pkgutil
import runpy
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks.common import basket_files
from benchmarks.scoring import TOP, Basket, baskets_in, rates, score_ours
from nextevent.baskets.models.blend import declare, features, reranking, softmax
from nextevent.baskets.models.blend.context import CONTEXTS
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from nextevent.state import codec

_STAGES = {
    "collaborative": softmax.first_weights,
    "collaborative reranking": reranking.first_weights,
}
_NAMES = [each.name for each in declare.reranking_features()]
# After such past gradients, AdaGrad's steps are negligible. It is finite, because the update
# is compiled with fast maths, which does not hold a weight still with an infinite one.
_HUGE_SQUARES = 1e30
_NEGLIGIBLE = 1e-6


class Held(NamedTuple):
    """What is held at zero."""

    names: Collection[str] = ()
    """Features, in both stages."""
    of_every_feature: slice = slice(0)
    """Among a feature's weights in the second stage."""


def _declared_in(file: str) -> list[str]:
    """A feature does not know its file, so run the file again and see what it declares."""
    declared = mock.Mock(return_value=0)
    with (
        mock.patch.multiple(declare, feature=declared, fine_feature=declared),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        runpy.run_module(f"{features.__name__}.{file}")
    return [call.args[0] for call in declared.call_args_list]


def groups() -> dict[str, Held]:
    files = [module.name for module in pkgutil.iter_modules(features.__path__)]
    return {file: Held(_declared_in(file)) for file in files} | {
        "the curves": Held(of_every_feature=slice(CONTEXTS, None)),
        "the second stage": Held(of_every_feature=slice(None)),
    }


def single_features() -> dict[str, Held]:
    return {name: Held([name]) for name in _NAMES}


def _masks(held: Held) -> tuple[np.ndarray, np.ndarray]:
    """Which weights are held, as an index into each stage's arrays."""
    first = np.repeat([each.name in held.names for each in declare.FEATURES], CONTEXTS)
    second = np.zeros_like(reranking.first_weights().arrays.served, bool).reshape(len(_NAMES), -1)
    second[[name in held.names for name in _NAMES]] = True
    second[:, held.of_every_feature] = True
    return first, second.ravel()


def without(baskets: list[Basket], held: Held) -> np.ndarray:
    """AvgCorrect and hit rate."""
    stages = {name: first_weights() for name, first_weights in _STAGES.items()}
    masks = dict(zip(stages, _masks(held), strict=True))
    for name, weights in stages.items():
        weights.arrays.served[masks[name]] = 0
        weights.arrays.latest[masks[name]] = 0
        weights.arrays.squares[masks[name]] = _HUGE_SQUARES
    stored = {name: weights.stored_form() for name, weights in stages.items()}

    with Embedded(load_settings({"model": "blend", "top": TOP})) as runtime:
        runtime.store.write({codec.LEARNED_KEY: codec.LEARNED.encode(stored)})
        runtime.reload()
        found = rates(score_ours(baskets, runtime))
        learned = codec.LEARNED.decode(runtime.shard.take_writes()[codec.LEARNED_KEY])

    for name, first_weights in _STAGES.items():
        after = first_weights()
        after.mix_in(learned[name], 1.0)
        if not np.all(np.abs(after.arrays.served[masks[name]]) < _NEGLIGIBLE):
            raise RuntimeError(f"Weights of {name!r} moved, though they were to be held at zero.")
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=basket_files())
    parser.add_argument("--single", action="store_true", help="one feature at a time, not groups")
    parser.add_argument("--baskets", type=int, help="only so many of each file's first")
    arguments = parser.parse_args()
    files = {path.name: baskets_in(path)[: arguments.baskets] for path in arguments.files}
    whole = {name: without(baskets, Held()) for name, baskets in files.items()}
    print("Percent of AvgCorrect / hit rate lost:", *files)
    print("| the whole blend scores |", *(f"{a:.4f} / {b:.4f} |" for a, b in whole.values()))
    for label, held in (single_features() if arguments.single else groups()).items():
        losses = (100 - 100 * without(files[name], held) / whole[name] for name in files)
        print(f"| {label} |", *(f"{a:.1f} / {b:.1f} |" for a, b in losses), flush=True)


if __name__ == "__main__":
    main()
