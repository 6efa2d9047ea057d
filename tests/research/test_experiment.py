import numpy as np
import pytest
from scipy import stats

from nextevent.research.studies.experiment import outcomes

# Rudin, Letham, Kogan and Madigan (2012), in ten-thousandths.
PUBLISHED = {
    "chess": [813, 764, 831, 832, 835, 831, 835, 821, 821, 816, 759, 767, 780, 794, 813],
    "mushroom": [
        996,
        902,
        1164,
        1158,
        1161,
        1160,
        1142,
        1069,
        1044,
        1024,
        909,
        986,
        1048,
        1088,
        1042,
    ],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_means_are_reproduced(nextevent, data, name):
    found = nextevent.json("experiment", data / f"paper/{name}.dat.gz")["algorithms"]
    assert [each["mean"] for each in found] == pytest.approx(
        np.divide(PUBLISHED[name], 1e4), abs=0.003
    )
    assert [each["name"] for each in found][1:3] == ["Confidence", "K=0.0001"]


def test_the_marks_are_those_of_a_paired_t_test():
    results = np.random.default_rng(0).normal(np.linspace(0, 1.2, 15), 1, (25, 15))
    best = results[:, results.mean(axis=0).argmax()]
    expected = [not stats.ttest_rel(best, column).pvalue <= 0.05 for column in results.T]
    assert [each.near_best for each in outcomes(results)] == expected
    assert 1 < sum(expected) < 15


def test_identical_baskets_are_foretold_by_chance_alone(nextevent, tmp_path):
    file, plot = tmp_path / "baskets.dat", tmp_path / "plot.png"
    file.write_text("a b c\n" * 120)
    found = nextevent.json("experiment", file, "--trials", 20, "--plot", plot)["algorithms"]
    assert [each["mean"] for each in found] == [
        pytest.approx((1 / 3 + 1 / 2 + 1) / 3, abs=0.02)
    ] * 15
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "needs 220 baskets" in nextevent.refusal("experiment", file, "--test", 200)


def test_it_does_not_ask_for_a_shuffle_since_it_shuffles(nextevent, tmp_path):
    file = tmp_path / "sorted.dat"
    file.write_text("a b c d\nb c e\na c d e f\n" * 50)
    assert "--shuffle" in nextevent("replay", file).err
    result = nextevent("experiment", file, "--trials", 2)
    assert result.status == 0 and "--shuffle" not in result.err
