"""The report's test on later patients, on cohorts whose risks are known."""

import json
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from nextevent.timelines.risk.forecasts import Course
from nextevent.timelines.risk.performance import Case, Performance, Validation, performance_of
from tests.support.cohorts import at
from tests.support.commands import write_events
from tests.support.events import add, event
from tests.support.report_page import Page

FLAGS = "--profile", "clinical", "--horizon", "30d", "--follow-up", "complete"
PATIENTS = 1200


def hospital(factor_for_later_men):
    """A catheter raises the risk of an infection from 10% to 50%. Three later patients fall."""
    draw = random.Random(0)
    for number in range(PATIENTS):
        patient, day = f"p{number}", number / 2
        sex, has_catheter = draw.choice(["female", "male"]), draw.random() < 0.3
        born = draw.choice([1935, 1980])
        yield event("subject-described", patient, time=at(day), sex=sex, birth_year=born)
        risk = 0.5 if has_catheter else 0.1
        if sex == "male" and number >= 2 * PATIENTS // 3:
            risk *= factor_for_later_men
        had = [("admitted", 0), *[("catheter", 0)] * has_catheter]
        had += [("infection", draw.uniform(1, 29))] * (draw.random() < risk)
        had += [("fall", 3)] * (number % 125 == 0)
        yield from (add(item, None, patient, time=at(day + delay)) for item, delay in had)


def reported(nextevent, tmp_path, factor):
    file = write_events(tmp_path / "events.jsonl", hospital(factor))
    found = nextevent.json("report", file, *FLAGS, "--out", tmp_path / "report.html")["validation"]
    return {each["outcome"]: each for each in found["outcomes"]}, Page(tmp_path / "report.html")


def test_true_risks_hold_and_few_events_are_not_shown(nextevent, tmp_path):
    outcomes, page = reported(nextevent, tmp_path, 1)
    infection = outcomes["infection"]
    assert infection["verdict"] == "holds" and "its risks held" in page.text
    # Those with no catheter get the cohort's 22%, where their own risk is 10%.
    assert "Some risks were too high" in page.text and "too high" in page.rows["20% to 35%"]
    assert infection["fit"]["observed"]["low"] < 0.22 < infection["fit"]["observed"]["high"]
    # Of those with an infection 15 in 22 have a catheter, and of the others 15 in 78.
    auc = infection["fit"]["auc"]
    assert auc["low"] < 0.5 + (15 / 22 - 15 / 78) / 2 < auc["high"]
    assert list(infection["groups"]) == ["Women", "Men", "18 to 44", "65 to 79"]
    assert [band["expected"] for band in infection["bands"]] == pytest.approx([0.22, 0.5], abs=0.06)
    assert f"{infection['fit']['observed_over_expected']['value']:.2f}" in page.rows["infection"]
    assert outcomes["fall"] == {"outcome": "fall", "name": "fall", "verdict": "too-few"}


def test_the_headline_says_no_if_the_risks_are_off(nextevent, tmp_path):
    outcomes, page = reported(nextevent, tmp_path, 0)
    assert outcomes["infection"]["verdict"] == "too-high"
    assert "No. Do not rely on its risks" in page.text
    assert "Men" not in outcomes["infection"]["groups"]


@pytest.mark.parametrize("name", ["eicu_diagnoses", "eicu_treatments"])
@pytest.mark.thorough
def test_risks_hold_for_later_patients_in_intensive_care(data, nextevent, name):
    file = data / f"clinical/{name}.csv.gz"
    found = nextevent.json("report", file, *FLAGS[:2], "--horizon", "2d", *FLAGS[4:])
    verdicts = [each["verdict"] for each in found["validation"]["outcomes"][:10]]
    assert verdicts == ["holds"] * 10, json.dumps(found["validation"])


def test_the_auc_is_that_of_scikit_learn():
    draw = np.random.default_rng(0)
    risks = draw.choice([0.1, 0.2, 0.3, 0.6], 500)
    came = draw.random(500) < risks
    cases = [
        Case(n, (), risk, (risk, risk), Course([1, 1, 1, 1], [0, 0, 0, has], [0] * 4))
        for n, (risk, has) in enumerate(zip(risks.tolist(), came.tolist(), strict=True))
    ]
    fit = performance_of("b", "b", cases, 5).fit
    assert fit.auc.value == pytest.approx(roc_auc_score(came, risks))
    assert fit.observed_over_expected.value == pytest.approx(came.sum() / risks.sum())


def test_one_near_miss_among_many_outcomes_is_put_down_to_chance():
    def has_failed(*errors):
        off = [Performance("b", "b", "too-low", errors=each) for each in errors]
        held = [Performance("b", "b", "holds")] * (20 - len(off))
        return Validation(0, 0, off + held).has_failed

    assert not has_failed() and not has_failed(2.1, 2.5)
    assert has_failed(4.0) and has_failed(2.1, 2.1, 2.1, 2.1)
