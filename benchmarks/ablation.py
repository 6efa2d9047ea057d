"""What the blend loses when one of its features is held at a weight of zero."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import baskets_in, default_files, rates, score_ours
from nextevent.models.blend.context import CONTEXTS
from nextevent.models.blend.weights import FEATURES
from nextevent.runtime.embedded import Embedded
from nextevent.settings.loading import load_settings
from nextevent.state import codec

# With endless past gradients, AdaGrad takes no step.
_HELD_AT_ZERO = [0.0] * 2 * CONTEXTS + [np.inf] * CONTEXTS


def without(baskets: list, names: list[str]) -> np.ndarray:
    with Embedded(load_settings({"model": "blend", "top": 10})) as runtime:
        weights = {"collaborative": (0, dict.fromkeys(names, _HELD_AT_ZERO))}
        runtime.store.write({codec.LEARNED_KEY: codec.LEARNED.encode(weights)})
        runtime.reload()
        return np.array(rates(score_ours(baskets, runtime)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=default_files())
    files = {path.name: baskets_in(path) for path in parser.parse_args().files}
    whole = {name: without(baskets, []) for name, baskets in files.items()}
    print("Percent of AvgCorrect / hit rate lost:", *files)
    for feature in FEATURES:
        losses = (100 - 100 * without(files[name], [feature.name]) / whole[name] for name in files)
        print(f"| {feature.name} |", *(f"{a:.1f} / {b:.1f} |" for a, b in losses), flush=True)


if __name__ == "__main__":
    main()
