import random
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from nextevent import InputError, MaxScoreClassifier, RuleSetClassifier


@parametrize_with_checks([RuleSetClassifier(steps=100, restarts=1), MaxScoreClassifier(max_left=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def patients(count=600):
    draw = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": np.where(draw.random(count) < 0.1, np.nan, 10 * draw.integers(2, 9, count)),
            "ward": draw.choice(np.array(["east", "north", "south", None]), count),
            "smokes": draw.random(count) < 0.5,
        }
    )
    at_risk = table.age.between(40, 60) & table.ward.isin(["east", "north"])
    return table, np.where(at_risk | (table.ward.isna() & table.smokes), "ill", "well")


def test_a_planted_rule_set_is_found_printed_and_named_behind_each_prediction(tmp_path):
    model = RuleSetClassifier(positive="ill", random_state=1).fit(*patients())
    rules = ["IF 40 <= age < 70 AND ward in {east, north} THEN ill"]
    rules += ["IF ward = (missing) AND smokes = True THEN ill", "ELSE well"]
    assert [line.partition("  (")[0] for line in str(model).splitlines()] == rules
    new = pd.DataFrame(
        {"age": [69.9, 20, np.nan, 50], "ward": ["east", None, "east", "west"], "smokes": True}
    )
    model.save(tmp_path / "model.json")
    for each in (model, RuleSetClassifier.load(tmp_path / "model.json")):
        assert each.explain(new) == [*rules, rules[2]]
        assert each.predict(new).tolist() == ["ill", "ill", "well", "well"]
        ill = (patients()[1] == "ill").sum()
        assert each.predict_proba(new)[0].tolist() == pytest.approx(
            [(ill + 100) / (ill + 101), 1 / (ill + 101)]
        )
    with pytest.raises(InputError, match="rule-sets model"):
        MaxScoreClassifier.load(tmp_path / "model.json")


@pytest.mark.parametrize("likelihood", ["two-phase", "wang"])
def test_equal_random_states_give_equal_models_and_none_is_worse_than_no_rules(likelihood):
    table, labels = patients(200)[0], np.random.default_rng(1).random(200) < 0.3
    models = [
        RuleSetClassifier(likelihood=likelihood, steps=300, random_state=5).fit(table, labels)
        for _ in "12"
    ]
    assert str(models[0]) == str(models[1])
    assert models[0].score(table, labels) >= (~labels).mean()


def test_one_class_gives_the_constant_classifier():
    for model in (RuleSetClassifier(), MaxScoreClassifier()):
        assert model.fit([["a"], ["b"]], ["x", "x"]).predict([["c"]]).tolist() == ["x"]


def brute_label(baskets, labels, basket, k, theta, max_left):
    def score(left, label):
        own = [y for b, y in zip(baskets, labels, strict=True) if set(left) <= set(b)]
        is_usable = own and len(own) >= (theta or 0)
        return Fraction(own.count(label), len(own) + (0 if theta else k)) if is_usable else 0

    lefts = [left for n in range(max_left + 1) for left in combinations(sorted(basket), n)]
    return min((-score(left, y), len(left), left, y) for left in lefts for y in (0, 1))[-1]


@pytest.mark.parametrize("seed", range(12))
def test_max_score_matches_brute_force_whole_or_in_parts(seed):
    draw = random.Random(seed)
    k, theta, max_left = draw.choice([0, 1, 5]), draw.choice([None, None, 4]), 1 + seed % 3
    baskets = [draw.sample("abcdefg", draw.randrange(6)) for _ in range(80)]
    labels = [
        int(draw.random() < (0.85 if {"a", "b"} & set(b) and "c" not in b else 0.2))
        for b in baskets
    ]
    whole, parts = (
        MaxScoreClassifier(k=k, theta=theta, max_left=max_left, baskets=True) for _ in "12"
    )
    for start in range(0, 80, 7):
        parts.partial_fit(baskets[start : start + 7], labels[start : start + 7], classes=[0, 1])
    assert str(parts) == str(whole.fit(baskets, labels))
    every = [basket for n in range(8) for basket in combinations("abcdefz", n)]
    expected = [brute_label(baskets, labels, basket, k, theta, max_left) for basket in every]
    assert whole.predict(every).tolist() == expected
    assert [
        whole._model.label_of(whole._model.fired_by(set(basket))) for basket in every
    ] == expected


def test_the_worked_example_turns_with_k():
    baskets, labels = [["a"]] * 2 + [["b"]] * 7 + [[]], [1] * 4 + [-1] * 6
    models = [MaxScoreClassifier(k=k, baskets=True).fit(baskets, labels) for k in (0, 5)]
    assert [model.predict([["a", "b"]]).item() for model in models] == [1, -1]
    assert str(models[0]) == "IF a THEN 1  (2 of 2)\nELSE -1  (6 of 10)"


def test_the_vc_bound_counts_every_left_side_that_could_have_been_mined():
    column = [[f"v{number % 9}"] for number in range(1000)]
    labels = [value < ["v4"] for value in column]
    bound = MaxScoreClassifier().fit(column, labels).vc_bound(column, labels)
    assert bound == pytest.approx(0.263916, abs=1e-6)


def test_a_basket_with_too_many_triples_is_refused():
    with pytest.raises(InputError, match="max-left"):
        MaxScoreClassifier(baskets=True).fit([range(2000), [1]], [0, 1])


def test_max_score_learns_a_threshold_from_few_rows():
    ages = [[age] for age in range(90)]
    labels = [age >= 45 for (age,) in ages]
    assert MaxScoreClassifier().fit(ages, labels).score(ages, labels) == 1


def test_with_nothing_to_go_by_a_rule_set_gives_the_majority():
    assert RuleSetClassifier().fit([["a"]] * 9, [0, 1, 1] * 3).predict([["a"]]).tolist() == [1]


def test_accents_are_composed_except_in_an_item_too_long_to_be_a_name():
    marks = "a" + "\u0301" * 2_000 + "\u0316" * 2_000
    baskets = [["cafe\u0301"], [marks], ["x"], ["y"], ["z"]]
    fitted = MaxScoreClassifier(baskets=True).fit(baskets * 20, [1, 1, 0, 0, 0] * 20)
    assert "IF caf\xe9 " in str(fitted)
    assert f"IF {marks} " in str(fitted)
