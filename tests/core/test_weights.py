"""The one learner, as Python uses it. tests/baskets/test_blend.py checks it within a kernel."""

import numpy as np
import pytest
from scipy.optimize import minimize

from nextevent.core.models.learned import Learned
from nextevent.core.models.weights import Weights, logistic
from nextevent.state import codec


def candidates(weights, **features):
    records = np.zeros(len(next(iter(features.values()))), weights.record)
    for name, values in features.items():
        records[name] = values
    return records


def by_name(weights):
    rows = weights.arrays.served.reshape(len(weights.names), -1)
    return dict(zip(weights.names, rows.tolist(), strict=True))


def stored(baskets, **weights):
    """As it comes back from a store."""
    forms = {name: each.stored_form() for name, each in weights.items()}
    return codec.LEARNED.decode(codec.LEARNED.encode(forms | {"baskets": baskets}))


def test_two_steps_worked_by_hand():
    weights = Weights({"a": 1.0, "b": 2.0}, rate=0.5, caution=16)
    one = candidates(weights, a=[1], b=[0])
    seen = []
    for slope in (3.0, -12.0):
        weights.learn(one, lambda scores: seen.append(scores.item()) or np.array([slope]))
    # The latest weight goes to 1 - 0.5 x 3 / 5 = 0.7, and then up by 0.5 x 12 / 13.
    assert seen == pytest.approx([1.0, 0.7])
    # The served one follows it by 5/6 of the way, to 0.75, and then by 5/7.
    served = 0.75 + 5 / 7 * (0.7 + 6 / 13 - 0.75)
    assert weights.scores(candidates(weights, a=[1, 0], b=[0, 1])) == pytest.approx([served, 2])


def test_a_logistic_model_settles_where_scipy_finds_the_least_loss():
    draw = np.random.default_rng(0)
    values = draw.normal(size=(2000, 10, 3))
    came = values @ [1.5, -1.0, 0.0] + draw.logistic(size=(2000, 10)) > 0
    weights = Weights(dict.fromkeys("abc", 0.0), rate=0.3)
    for (a, b, c), outcome in zip(values.swapaxes(1, 2), came, strict=True):
        weights.learn(candidates(weights, a=a, b=b, c=c), lambda s: logistic(s) - outcome)
    best = minimize(lambda w: (np.logaddexp(0, values @ w) - came * (values @ w)).mean(), [0, 0, 0])
    assert weights.arrays.served == pytest.approx(best.x, abs=0.05)


def test_stored_weights_outlive_a_new_feature_a_dropped_one_and_a_new_order():
    learned = Learned()
    earlier = Weights({"dropped": [1, 2], "kept": [3, 4], "moved": [5, 6]}, rate=0.1)
    learned.take_if_newer(stored(1, model=earlier))
    later = Weights({"moved": [0, 0], "new": [7, 8], "kept": [0, 0]}, rate=0.1)
    assert by_name(learned.weights("model", later)) == {
        "moved": [5, 6],
        "new": [7, 8],
        "kept": [3, 4],
    }


def test_a_worker_moves_towards_another_by_the_steps_behind_each():
    learned = Learned()
    own = learned.weights("model", Weights({"a": 1.0}, rate=0.1))
    learned.note_basket()
    others = Weights({"a": 5.0}, rate=0.1)
    own.arrays.steps[0], others.arrays.steps[0] = 10, 30
    theirs = stored(1, model=others, other=Weights({"z": 9.0}, rate=0.1))
    learned.average_with(theirs)
    assert by_name(own) == {"a": [4.0]}
    assert learned.stored_form()["other"] == theirs["other"]
