"""The network of GRU4Rec: one GRU layer between a basket's items and the scores of the next.

With x the vector of the item just added, and h the state, which is 0 when a basket begins:

    reset, update = sigmoid(x W + b + h U), each from its own third of the columns
    fresh = tanh(x W + b + reset * (h U)), from the last third
    h = update * h + (1 - update) * fresh

An item scores (h + owner) . its vector + its bias, so input and output share the items' vectors.
The owner's vector also stands in for x at the first step. Gradients are worked out by hand, and
tests/test_peers.py checks them against differences of the loss.
"""

from typing import NamedTuple

import numba
import numpy as np


class Steps(NamedTuple):
    """Some baskets, end to end, with a row for each item that is to be predicted."""

    items: np.ndarray
    positions: np.ndarray
    """How many items its basket had before it."""
    owners: np.ndarray

    @classmethod
    def of(cls, baskets: list[tuple[int, np.ndarray]]) -> "Steps":
        """From each basket's owner and items."""
        owners, contents = zip(*baskets, strict=True)
        positions = np.concatenate([np.arange(len(each)) for each in contents])
        return cls(np.concatenate(contents), positions, np.repeat(owners, list(map(len, contents))))


Gradients = dict[str, tuple[np.ndarray, np.ndarray]]
"""By the name of a parameter: some of its rows, each once, and their gradient."""


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _forward(drive, recurrent, positions):
    """`drive` is x W + b. Returns h before and after each step, the three gates, and h U."""
    size = len(recurrent)
    before = np.zeros((len(drive), size), drive.dtype)
    after = np.empty_like(before)
    gates = np.empty_like(drive)
    echo = np.zeros_like(drive)
    for row in range(len(drive)):
        if positions[row]:
            for unit in range(size):
                state = before[row, unit] = after[row - 1, unit]
                for column in range(3 * size):
                    echo[row, column] += state * recurrent[unit, column]
        for column in range(2 * size):
            gates[row, column] = 1 / (1 + np.exp(-drive[row, column] - echo[row, column]))
        for unit in range(size):
            reset, update, last = gates[row, unit], gates[row, size + unit], 2 * size + unit
            fresh = gates[row, last] = np.tanh(drive[row, last] + reset * echo[row, last])
            after[row, unit] = update * before[row, unit] + (1 - update) * fresh
    return before, after, gates, echo


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _backward(by_after, before, gates, echo, recurrent, positions):
    """From the gradient by each state, which it overwrites, to those by x W + b and by h U."""
    size = len(recurrent)
    by_drive = np.empty_like(gates)
    by_echo = np.empty_like(gates)
    for row in range(len(gates) - 1, -1, -1):
        for unit in range(size):
            middle, last = size + unit, 2 * size + unit
            reset, update, fresh = gates[row, unit], gates[row, middle], gates[row, last]
            by_fresh = by_after[row, unit] * (1 - update) * (1 - fresh * fresh)
            by_update = by_after[row, unit] * (before[row, unit] - fresh) * update * (1 - update)
            by_reset = by_fresh * echo[row, last] * reset * (1 - reset)
            by_drive[row, unit] = by_echo[row, unit] = by_reset
            by_drive[row, middle] = by_echo[row, middle] = by_update
            by_drive[row, last] = by_fresh
            by_echo[row, last] = by_fresh * reset
        if positions[row]:
            for unit in range(size):
                total = by_after[row, unit] * gates[row, size + unit]
                for column in range(3 * size):
                    total += by_echo[row, column] * recurrent[unit, column]
                by_after[row - 1, unit] += total
    return by_drive, by_echo


@numba.njit(cache=True)
def hide_taken(scores, columns, positions):
    """No basket holds an item twice. `columns` are those of each row's own item."""
    for row in range(len(scores)):
        for earlier in range(row - positions[row], row):
            scores[row, columns[earlier]] = -np.inf


@numba.njit(cache=True)
def _add_rows(sums, rows, values):
    """As `np.add.at`, which is many times slower on whole rows."""
    for index, row in enumerate(rows):
        for column in range(values.shape[1]):
            sums[row, column] += values[index, column]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _adagrad(values, squares, rows, gradient, rate, floor):
    for index in range(len(rows)):
        row = rows[index]
        for column in range(values.shape[1]):
            slope = gradient[index, column]
            squares[row, column] += slope * slope
            values[row, column] -= rate * slope / np.sqrt(squares[row, column] + floor)


class Network:
    def __init__(
        self, owners: int, items: int, size: int, draw: np.random.Generator, dtype=np.float32
    ) -> None:
        self._dtype = dtype
        bound = np.sqrt(3 / size)
        first = {
            "items": draw.uniform(-0.02, 0.02, (items, size)),
            "biases": np.zeros((items, 1)),
            "owners": np.zeros((owners, size)),
            "W": draw.uniform(-bound, bound, (size, 3 * size)),
            "U": draw.uniform(-bound, bound, (size, 3 * size)),
            "b": np.zeros((1, 3 * size)),
        }
        self.parameters = {name: values.astype(dtype) for name, values in first.items()}
        self._squares = {name: np.zeros_like(values) for name, values in self.parameters.items()}

    def scores(self, steps: Steps, count: int) -> np.ndarray:
        """By step, for the first `count` items."""
        own = self.parameters
        _, (_, after, _, _) = self._run(steps)
        # With the long side first, BLAS has less to copy.
        by_item = own["items"][:count] @ (after + own["owners"][steps.owners]).T
        return by_item.T + own["biases"][:count, 0]

    def gradients(
        self,
        steps: Steps,
        weights: np.ndarray,
        sample: np.ndarray,
        chances: np.ndarray,
        kept: np.ndarray,
    ) -> Gradients:
        """Of the steps' cross-entropies, each times its weight, in a softmax over `sample`.

        The sample is sorted, and holds the steps' own items. Each of its items stands for 1 / its
        chance of being there. `kept` multiplies the states on their way out, for dropout.
        """
        own = self.parameters
        inputs, (before, after, gates, echo) = self._run(steps)
        queries = after * kept + own["owners"][steps.owners]
        vectors = own["items"][sample]
        columns = np.searchsorted(sample, steps.items)
        scores = queries @ vectors.T
        scores += own["biases"][sample, 0] - np.log(chances)
        hide_taken(scores, columns, steps.positions)

        scores -= scores.max(axis=1, keepdims=True)
        by_scores = np.exp(scores, out=scores)
        by_scores *= (weights / by_scores.sum(axis=1))[:, None]
        by_scores[np.arange(len(columns)), columns] -= weights
        by_queries = by_scores @ vectors
        by_vectors = by_scores.T @ queries
        by_drive, by_echo = _backward(
            by_queries * kept, before, gates, echo, own["U"], steps.positions
        )
        by_inputs = by_drive @ own["W"].T

        is_first = steps.positions == 0
        later = np.flatnonzero(~is_first)
        _add_rows(by_vectors, columns[later - 1], by_inputs[later])
        owners, slots = np.unique(steps.owners, return_inverse=True)
        by_owners = np.zeros((len(owners), len(own["U"])), self._dtype)
        _add_rows(by_owners, slots, by_queries + by_inputs * is_first[:, None])
        units = np.arange(len(own["U"]))
        return {
            "items": (sample, by_vectors),
            "biases": (sample, by_scores.sum(axis=0)[:, None]),
            "owners": (owners, by_owners),
            "W": (units, inputs.T @ by_drive),
            "U": (units, before.T @ by_echo),
            "b": (units[:1], by_drive.sum(axis=0)[None]),
        }

    def descend(self, gradients: Gradients, rate: float, floor: float) -> None:
        """One step of Adagrad. `floor` is added to the sums of squares, to temper the first."""
        rate, floor = self._dtype(rate), self._dtype(floor)
        for name, (rows, gradient) in gradients.items():
            _adagrad(self.parameters[name], self._squares[name], rows, gradient, rate, floor)

    def _run(self, steps: Steps) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Each step's x, and what `_forward` makes of them."""
        own = self.parameters
        inputs = own["items"][steps.items[np.arange(len(steps.items)) - 1]]
        is_first = steps.positions == 0
        inputs[is_first] = own["owners"][steps.owners[is_first]]
        return inputs, _forward(inputs @ own["W"] + own["b"], own["U"], steps.positions)
