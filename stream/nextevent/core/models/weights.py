"""The one online learner: named features in, a score out, and one rule that learns the weights.

A score is the sum of a candidate's features, each times its weight. The model says what the scores
mean, as log odds or as the logits of a softmax, and so what the gradient of its loss is. The rule
is AdaGrad. Its latest weights are too jumpy to serve, so a running mean of them is served, while
gradients are always taken at the latest.

Weights are stored by the names of their features, so a release can add a feature or drop one. A
feature that the stored weights do not name keeps its first weight.

>>> weights = Weights({"constant": 0.0, "on offer": 0.0}, rate=0.5)
>>> features = np.zeros(4, weights.record)
>>> features["constant"], features["on offer"] = 1, [1, 1, 0, 0]
>>> for _ in range(2000):
...     weights.learn(features, lambda scores: logistic(scores) - [1, 1, 1, 0])
>>> logistic(weights.scores(features)).round(1).tolist()
[1.0, 1.0, 0.5, 0.5]

A kernel does the same with `Weights.arrays`: `weighted_sum` to score, and `add_gradient` and
`descend` to learn.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nextevent.kernels.arrays import Floats, Records, Singles
from nextevent.kernels.jit import inlined, vectorised

StoredWeights: TypeAlias = tuple[int, dict[str, bytes]]
"""The steps taken and, by feature, its `served`, `latest` and `squares` as little-endian singles.
"""

# Past gradients fade over a million steps, so that it never stops adapting.
_SQUARES_KEPT = np.float32(1 - 1e-6)


class WeightArrays(NamedTuple):
    """Each array but `steps` has an element for each weight, feature after feature."""

    served: Singles
    latest: Singles
    squares: Singles
    """The sum of the squares of past gradients."""
    caution: Singles
    """Added to `squares`, so that the first few baskets cannot throw the weight."""
    gradients: Singles
    """Of the loss, for the next step. They are 0 between steps."""
    steps: Floats
    """One number: how many have been taken."""
    rate: float


@inlined
def weighted_sum(weights: Singles, values: Floats) -> float:
    """Each value times the weight in its place. There may be more weights than values."""
    total = 0.0
    for index in range(len(values)):
        total += weights[index] * values[index]
    return total


@inlined
def add_gradient(gradients: Singles, values: Floats, slope: float) -> None:
    """For a `weighted_sum` of these values. `slope` is how the loss changes with that sum."""
    for index in range(len(values)):
        gradients[index] += slope * values[index]


@vectorised
def descend(weights: WeightArrays) -> None:
    """One step: each latest weight moves by -rate x gradient / sqrt(caution + squares)."""
    served, latest = weights.served, weights.latest
    squares, caution, gradients = weights.squares, weights.caution, weights.gradients
    weights.steps[0] += 1
    rate = np.float32(weights.rate)
    # The mean spans the last fifth of the steps, and at most about 500.
    follow = np.float32(max(0.002, 5 / (5 + weights.steps[0])))
    for index in range(len(gradients)):
        gradient = gradients[index]
        gradients[index] = 0
        square = squares[index] = _SQUARES_KEPT * squares[index] + gradient * gradient
        latest[index] -= rate * gradient / np.sqrt(caution[index] + square)
        served[index] += follow * (latest[index] - served[index])


class Weights:
    """Give them to `Learned.weights`, which stores them and shares them between workers."""

    def __init__(self, first: Mapping[str, ArrayLike], rate: float, caution: ArrayLike = 100.0):
        """`first` has each feature's weight before anything is learned.

        A model that learns in a kernel may give every feature a row of weights instead, and
        `caution` may then be a row too. A weight's first step is less than `rate`.
        """
        self.names = list(first)
        rows = np.array(list(first.values())).reshape(len(first), -1)
        arrays = np.zeros((5, *rows.shape), np.float32)
        arrays[:2], arrays[3] = rows, caution
        self.arrays = WeightArrays._make((*arrays.reshape(5, -1), np.zeros(1), rate))
        self._stored = arrays[:3].swapaxes(0, 1)
        """By feature: a view of the three arrays that are stored."""
        fields: Any = {name: ("f8", 8 * place) for place, name in enumerate(first)}
        self.record = np.dtype(fields | {"all": (f"({len(first)},)f8", 0)})
        """A candidate's features: a field for each, and `all`, which is the same as one array."""

    def parts(self, features: Records) -> Floats:
        """What each feature adds to each candidate's score. `features` are of type `record`."""
        values: Floats = features["all"]
        return values * self.arrays.served

    def scores(self, features: Records) -> Floats:
        """Not a matrix product, which can round two equal candidates differently."""
        scores: Floats = self.parts(features).sum(axis=1)
        return scores

    def learn(self, features: Records, slopes: Callable[[Floats], Floats]) -> None:
        """One step. From the candidates' scores, `slopes` finds how the loss changes with each.

        For the log loss that is a candidate's chance, less 1 if it came.
        """
        values = features["all"]
        self.arrays.gradients[:] = slopes(values @ self.arrays.latest) @ values
        descend(self.arrays)

    def stored_form(self) -> StoredWeights:
        rows = map(np.ndarray.tobytes, np.ascontiguousarray(self._stored, "<f4"))
        return int(self.arrays.steps.item()), dict(zip(self.names, rows, strict=True))

    def mix_in(self, stored: StoredWeights, share: float) -> None:
        """Move this share of the way to other weights. A row of another length is passed over."""
        steps, by_name = stored
        self.arrays.steps[0] = max(steps, self.arrays.steps.item())
        for name, own in zip(self.names, self._stored, strict=True):
            if len(row := by_name.get(name, b"")) == own.nbytes:
                own[:] = (1 - share) * own + share * np.frombuffer(row, "<f4").reshape(own.shape)


def logistic(log_odds: Floats) -> Floats:
    """1 / (1 + e^-x), in a form that cannot overflow."""
    chances: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return chances


def contributions(names: Iterable[str], parts: Floats | Singles, chosen: int) -> dict[str, float]:
    """How far each feature put one candidate ahead of the mean. `parts` has a row for each."""
    leads = (parts[chosen] - parts.mean(axis=0)).tolist()
    # Adding 0.0 turns -0.0 into 0.0.
    return {name: round(lead, 6) + 0.0 for name, lead in zip(names, leads, strict=True)}
