"""The benchmark's newer peers, on cases small enough to work by hand.

Their kernels run as plain Python here, because compiling them takes far longer than the cases.
"""

import numpy as np
import pytest
from numba.extending import is_jitted

from benchmarks.peers.recommenders import markov, peer, popularity, vsknn

A, B, C, D, E = range(5)
ANN, BOB = range(2)


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    for module in (markov, peer, vsknn):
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
