"""The vectorised helpers against numpy."""

import numpy as np
import pytest

from nextevent.kernels.jit import kernel
from nextevent.kernels.selection import select_largest, selection_space
from nextevent.kernels.vectors import take_logs


@kernel
def _select(values, wanted, floor, chosen, space):
    return select_largest(values, len(values), wanted, floor, chosen, space)


@kernel
def _logs(out, values):
    take_logs(out, values, len(values), 1.0)


@pytest.mark.parametrize("distinct", [2, 30, 10**6])
def test_selection_is_a_stable_sort_cut_short(distinct):
    draw = np.random.default_rng(distinct)
    for _ in range(200):
        size, wanted = draw.integers(0, 3000), draw.choice([1, 5, 32, 200])
        values = draw.integers(0, distinct, size).astype(np.float32)
        if draw.random() < 0.3:
            values[:: 2 * wanted] += distinct  # All the largest in one lane.
        floor = draw.choice([-1.0, 0.0, distinct * 0.99 // 1])
        chosen = np.zeros(wanted, np.int32)
        found = _select(values, wanted, floor, chosen, selection_space(size))
        best = np.argsort(-values, kind="stable")[:wanted]
        assert chosen[:found].tolist() == sorted(best[values[best] > floor])


def test_logarithms_are_right_to_single_precision():
    values = np.concatenate(([0], np.logspace(-6, 12, 999))).astype(np.float32)
    out = np.zeros_like(values)
    _logs(out, values)
    assert out[0] == 0 and out == pytest.approx(np.log1p(values.astype(float)), rel=3e-7, abs=2e-7)
