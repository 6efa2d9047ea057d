"""Expected values are published test vectors, good to the digits shown."""

import math

import pytest
from msgspec.structs import astuple

from nextevent.baskets.margin_loss import MarginLoss
from nextevent.core.domain import domain_of
from nextevent.research.studies.bounds import THEOREMS, BoundInputs
from nextevent.research.studies.sample import Sample
from nextevent.settings import Settings


def bounds(theorem, **numbers):
    return THEOREMS[theorem](BoundInputs(**numbers))


def near(expected):
    return pytest.approx(expected, rel=5e-6)


def test_the_vc_bound():
    assert bounds("vc", error=0.1, m=10_000, left_sides=50)[0].bound == near(0.308626)
    assert bounds("vc", m=1000, left_sides=10)[0].bound == near(0.263916)
    assert bounds("vc", m=10, left_sides=21, error=0.25)[0].bound == 1
    counted = math.sqrt((math.log(2 * 24 * 16) + math.log(20)) / 200)
    assert bounds("vc", m=100, left_sides=4)[1].bound == near(counted)


@pytest.mark.parametrize(
    ("m", "theta", "k_r", "beta", "slack"),
    [
        (100, 10, 0, 0.2, 10.3134),
        (100, 10, 5, 0.933333, 47.6803),
        (10**6, 10**5, 0, 2e-5, 0.0991737),
    ],
)
def test_the_min_support_formula_is_never_called_a_guarantee(m, theta, k_r, beta, slack):
    (found,) = bounds("min-support", m=m, theta=theta, reference_k=k_r)
    assert (found.beta, found.slack) == near((beta, slack))
    assert (found.guarantee, found.vacuous) == (False, slack >= 1)


@pytest.mark.parametrize(
    ("m", "p", "k", "k_r", "gamma", "expected"),
    [
        (100_000, 0.3, 0, 0, 1, (0.000666673, 0.000666689, 0.283024)),
        (100_000, 0.3, 5, 10, 1, (0.00399865, 0.00399886, 0.692793)),
        (1000, 0.1, 5, 0, 0.5, (2.37336, 2.41442, 17.0218)),
    ],
)
def test_the_large_sample_bound(m, p, k, k_r, gamma, expected):
    exact, lead = bounds("large-sample", m=m, left_sides=10, p=p, k=k, reference_k=k_r, gamma=gamma)
    assert (lead.beta, exact.beta, exact.slack) == near(expected)
    assert (exact.guarantee, lead.guarantee) == (True, False)


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (1, (4.371137, 4.363097, 3.183170)),
        (2, (2.650884, 2.642097, 2.214593)),
        (5, (1.139001, 1.133009, 1.132329)),
        (10, (0.162, 0.162, 0.162)),
        (15, (0.598654, 0.594880, 0.720315)),
        (20, (0.904657, 0.898757, 1.162673)),
        (50, (1.739766, 1.731947, 2.582197)),
    ],
)
def test_figure_3(k, expected):
    numbers = {"m": 20, "p": 0.3, "k": k, "reference_k": 10}
    exact, _, rough = bounds("sequences", **numbers)
    assert (bounds("classification", **numbers)[0].beta, exact.beta, rough.beta) == near(expected)


def test_the_small_sample_bounds_at_their_edges():
    assert bounds("sequences", m=20, p=0.3, k=10, reference_k=10)[0].slack == near(4.465423)
    for theorem, cap in (("classification", 1.999871), ("sequences", 1.999788)):
        published, capped, *_ = bounds(theorem, m=20, p=0.3, k=5)
        assert (published.beta, capped.beta) == (math.inf, near(cap))
    large = bounds("sequences", m=100_000, p=0.3, k=2000, reference_k=2000)[0]
    assert (large.beta, large.slack) == near((0.000705885, 0.291215))


@pytest.mark.parametrize(
    ("basket", "chosen", "k_r", "expected"),
    [
        ("abc", {"k": 0}, 0, (0, 2 / 3, 0, 0)),
        ("abcd", {"k": 0}, 0, (0, 2 / 3, 0, 0)),
        ("dca", {"k": 0}, 0, (2 / 3, 5 / 6, 2 / 3, 1 / 2)),
        ("dca", {"k": 5}, 5, (2 / 3, 35 / 39, 2 / 3, 14 / 39)),
        ("dca", {"k": 5}, 0, (2 / 3, 5 / 6, 2 / 3, 7 / 12)),
        ("dca", {"model": "min-support", "theta": 3}, 0, (2 / 3, 5 / 6, 2 / 3, 7 / 12)),
    ],
)
def test_the_margin_losses(basket, chosen, k_r, expected):
    sample = Sample(["ab", "ab", "abc", "ac", "bd", "a", "cd", "a"])
    settings = Settings().changed(**{"model": "adjusted-confidence"} | chosen).ranking
    rule = domain_of(Settings().subjects).model_class(settings.model).rule_for(settings)
    losses = sample.losses_of(basket, rule, MarginLoss(k_r, 0.5))
    assert astuple(losses) == pytest.approx(expected)


def test_the_command_says_what_is_vacuous_or_estimated(nextevent, tmp_path):
    (tmp_path / "baskets.dat").write_text("a b\na b c\na c\nb d\n")
    shown = nextevent("bound", tmp_path / "baskets.dat").out
    assert "vacuous" in shown and "estimates" in shown
    found = nextevent.json("bound", "--m", 1000, "--left-sides", 10, "--theorem", "vc")
    assert found["bounds"][0]["bound"] == near(0.263916)
    assert len(nextevent.json("bound", "--m", 20, "--left-sides", 3, "--p", 0.3)["bounds"]) == 10
    assert "needs --p" in nextevent.refusal("bound", "--m", 9, "--theorem", "sequences")
    assert "--delta" in nextevent.refusal("bound", "--m", 9, "--delta", 2)
