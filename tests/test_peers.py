"""The benchmark's newer peers, on cases small enough to work by hand.

Their kernels run as plain Python here, because compiling them takes far longer than the cases.
"""

import numpy as np
import pytest
from numba.extending import is_jitted
from scipy.special import expit

from benchmarks.peers.recommenders import gru, gru4rec, markov, peer, popularity, vsknn

A, B, C, D, E = range(5)
ANN, BOB = range(2)


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    for module in (gru, markov, peer, vsknn):
        for name, value in vars(module).items():
            if is_jitted(value):
                monkeypatch.setattr(module, name, value.py_func)


def ranks(kind, past, basket, items=5):
    """By setting, for a basket of Ann's. The past is of (subject, day, items)."""
    model = kind(2, items)
    for subject, day, bought in past:
        model.learn(subject, np.array(bought), day)
    return {setting: found.tolist() for setting, found in model.rank(ANN, np.array(basket))}


def test_decayed_popularity_forgets_at_its_half_life():
    past = [(BOB, 0, [A]), (BOB, 0, [A]), (BOB, 0, [A]), (BOB, 4, [B, C])]
    found = ranks(popularity.DecayedPopularity, past, [A, E])
    # B and C have 1 each. A has 3 / 2^(4/1) = 0.19, or 3 / 2^(4/3) = 1.19. Nobody has bought E.
    assert found["half-life 1, weight 1"] == [3, 0]
    assert found["half-life 3, weight 1"] == [1, 0]


def test_decayed_popularity_can_share_a_basket_among_its_items():
    past = [(BOB, 0, [A]), (BOB, 1, [B, C, D])]
    found = ranks(popularity.DecayedPopularity, past, [A])
    # A has 1/2. The others have 1 each, or 1/3.
    assert found["half-life 1, weight 1"] == [4]
    assert found["half-life 1, weight 1 / size"] == [1]


def test_lists_reach_further_down_as_the_basket_takes_the_leaders():
    past = [(BOB, 0, range(count)) for count in range(1, 21)]
    # Item n is the (n + 1)th most popular. With two leaders taken, item 12 is 11th and 11 is 10th.
    assert ranks(popularity.Popularity, past, [0, 1, 12, 11], items=20)[""] == [1, 1, 0, 10]


def test_the_chain_prefers_what_followed_lately():
    past = [(ANN, 0, [A, B])] * 4 + [(ANN, 0, [A, C])] * 3
    found = ranks(markov.Markov, past, [A, C])
    # At 0.8, C has 1 + 0.8 + 0.64 = 2.44 and B has 1.51. At 0.99, C has 2.97 and B has 3.82.
    assert found["decay 0.8, own 10, population 0"] == [1, 1]
    assert found["decay 0.99, own 10, population 0"] == [1, 2]


def test_the_chain_weighs_own_transitions_against_habit_and_everybody_elses():
    past = [(ANN, 0, [A, B]), (ANN, 0, [C]), (ANN, 0, [C])] + [(BOB, 0, [A, D])] * 3
    found = ranks(markov.Markov, past, [A, B])
    # After A, B has 0.25 + 0.49 own + 0.2 population, C has 0.5, and D has 0.6 population.
    assert found["decay 0.99, own 0.1, population 0"][1] == 2
    assert found["decay 0.99, own 1, population 0"][1] == 1
    assert found["decay 0.99, own 1, population 10"][1] == 2


def test_vsknn_favours_neighbours_that_share_the_latest_item():
    past = [(BOB, 0, [A, C])] * 3 + [(BOB, 0, [B, D])]
    found = ranks(vsknn.Vsknn, past, [A, B, D])
    # After A and B, C has 3 x 1 / 2 steps. D has 2^power, and an IDF of ln 5 against C's ln(5/3).
    assert found["sample 200, power 0, cosine False, k 10"] == [1, 2, 2]
    assert found["sample 200, power 2, cosine False, k 10"] == [1, 2, 1]
    assert found["sample 200, power 0, cosine False, k 10, IDF"] == [1, 2, 1]


def test_vsknn_keeps_the_nearest_k_of_the_latest_baskets():
    class Narrow(vsknn.Vsknn):
        SAMPLES = 1, 3
        NEIGHBOURS = 1, 3

    past = [(BOB, 0, [A, B]), (BOB, 0, [A, C, D]), (BOB, 0, [A, C, E])]
    found = ranks(Narrow, past, [A, B])
    # By cosine the oldest basket is the nearest, at 0.71 against 0.58 and 0.58.
    assert found["sample 3, power 0, cosine True, k 1"][1] == 1
    assert found["sample 3, power 0, cosine True, k 3"][1] == 2
    assert found["sample 1, power 0, cosine True, k 1"][1] == 3


def cross_entropy(own, baskets, weights, sample, chances, kept):
    """The network's loss, a step at a time, from the formulas that open its module."""
    loss = 0
    each_step = iter(zip(weights, kept, strict=True))
    for owner, items in baskets:
        x, h = own["owners"][owner], np.zeros(len(own["U"]))
        for step, item in enumerate(items):
            drive, echo = np.split(x @ own["W"] + own["b"][0], 3), np.split(h @ own["U"], 3)
            reset, update = expit(drive[0] + echo[0]), expit(drive[1] + echo[1])
            h = update * h + (1 - update) * np.tanh(drive[2] + reset * echo[2])
            weight, mask = next(each_step)
            scores = own["items"] @ (h * mask + own["owners"][owner]) + own["biases"][:, 0]
            rivals = [(n, p) for n, p in zip(sample, chances, strict=True) if n not in items[:step]]
            loss += weight * (np.log(sum(np.exp(scores[n]) / p for n, p in rivals)) - scores[item])
            x = own["items"][item]
    return loss


def test_the_networks_gradients_are_the_slopes_of_its_loss():
    draw = np.random.default_rng(0)
    network = gru.Network(owners=3, items=7, size=3, draw=draw, dtype=np.float64)
    own = network.parameters
    for values in own.values():
        values[:] = draw.normal(0, 0.7, values.shape)
    baskets = [(ANN, [A, C, B, D]), (BOB, [C]), (ANN, [D, A])]
    sample, chances = np.array([A, B, C, D, 6]), np.array([1, 1, 1, 1, 0.25])
    given = draw.uniform(0.5, 1, 7), sample, chances, 2.0 * draw.integers(2, size=(7, 3))

    for name, (rows, gradient) in network.gradients(gru.Steps.of(baskets), *given).items():
        found = np.zeros_like(own[name])
        found[rows] = gradient
        for place in np.ndindex(found.shape):
            own[name][place] += 1e-6
            above = cross_entropy(own, baskets, *given)
            own[name][place] -= 2e-6
            below = cross_entropy(own, baskets, *given)
            own[name][place] += 1e-6
            assert found[place] == pytest.approx((above - below) / 2e-6, abs=1e-6), (name, place)


def test_gru4rec_remembers_further_back_than_the_last_item_and_never_sees_ahead():
    class Small(gru4rec.Gru4rec):
        SETTINGS = (gru4rec.Setting(size=8, rate=0.2, dropout=0, replays=1),)

    # After C comes D or E, and only the item before C tells which.
    past = [(BOB, 0, [A, C, D]), (BOB, 0, [B, C, E])] * 25
    model = Small(2, 6)
    for subject, day, bought in past:
        model.learn(subject, np.array(bought), day)

    def found(*basket):
        ((_, ranks),) = model.rank(BOB, np.array(basket))
        return ranks.tolist()

    assert found(A, C, D)[1:] == found(B, C, E)[1:] == [1, 1]
    assert found(A, C, E)[2] > 1 and found(B, C, D)[2] > 1
    # Nobody has bought item 5. One of the two openers must come second.
    assert found(A, 5)[1] == 0 and found(A)[0] + found(B)[0] == 3
