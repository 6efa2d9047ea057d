"""Risks against known truth, an independent estimator, and real data."""

import math
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter
from scipy import stats

from nextevent import InputError, Predictor
from nextevent.core.accuracy.life_table import aalen_johansen, wilson
from tests.support import cohorts
from tests.support.cohorts import Scenario, answer_for, at, events_of
from tests.support.events import add, event

CLINIC = {"profile": "clinical", "horizon": "90d", "follow_up": "complete"}


def taught(timelines, backfill=True, **settings):
    """Each timeline is a list of (day, item). Its patient enters on a day of their own."""
    predictor = Predictor(**CLINIC | settings)
    events = [
        add(item, None, f"p{number}", time=at(number % 300 + day), backfill=backfill)
        for number, own in enumerate(timelines)
        for day, item in own
    ]
    events += [add("end", None, f"last {n}", time=at(600)) for n in range(5)]
    predictor.process(sorted(events, key=lambda each: each["time"]))
    return predictor


def test_a_life_table_is_as_worked_by_hand():
    # Of 100, 10 have it while 20 leave: 10 of 90. Of the 70 left, 7 have it in the last part.
    found = aalen_johansen([90, 70, 70, 70], [10, 0, 0, 7], [0] * 4)
    assert found.value == pytest.approx(1 - 8 / 9 * 9 / 10)
    # With nobody lost it is a plain share, however many die.
    found = aalen_johansen([80, 65, 51, 44], [5, 4, 2, 1], [10, 10, 5, 3])
    limits = stats.binomtest(12, 80).proportion_ci(method="wilson")
    assert wilson(found.value, found.trials) == pytest.approx((0.15, *limits), abs=1e-4)
    assert not found.is_thin and aalen_johansen([80, 60, 19, 19], [5, 0, 0, 0], [0] * 4).is_thin
    assert not aalen_johansen([80, 3, 3, 3], [7, 0, 0, 0], [70, 0, 0, 0]).is_thin


@pytest.mark.parametrize("name", cohorts.NUMBERS)
def test_the_interval_holds_the_truth(name):
    """One cohort of each kind. benchmarks/risk.py measures the bias and the coverage."""
    scenario = cohorts.NUMBERS[name]
    answer = answer_for(scenario._replace(patients=1500), 1)
    assert answer.status == "ok"
    # The interval is stretched to 99.9%, since nine are tried.
    assert abs(answer.risk - scenario.truth) < 0.84 * (answer.risk_high - answer.risk_low) < 0.06


def test_there_is_only_a_range_where_nobody_says_who_was_lost():
    (scenario,) = cohorts.RANGES.values()
    answer = answer_for(scenario, 1)
    assert (answer.status, answer.risk) == ("range", None) and "--follow-up" in answer.reason
    assert answer.risk_low < scenario.truth < answer.risk_high


@pytest.mark.parametrize("name", cohorts.NO_NUMBER)
def test_records_of_30_days_give_no_number(name):
    answer = answer_for(cohorts.NO_NUMBER[name], 1)
    assert (answer.status, answer.risk, answer.risk_high) == ("too-few", None, None)
    assert "followed for 90 days" in answer.reason


@pytest.mark.filterwarnings("ignore")
def test_the_estimate_is_that_of_lifelines():
    scenario = Scenario(loss_rate=cohorts.HALF, death_rate=cohorts.rate_for(0.3), patients=2000)
    entries, ends = {}, {}
    for each in events_of(scenario, 2):
        if each.item == "a":
            entries[each.subject] = each.time
        elif each.item != "visit":
            ends.setdefault(each.subject, (each.time, 1 if each.item else 2 * bool(each.deceased)))
    days, kinds = [], []
    for patient, entry in entries.items():
        end, kind = ends.get(patient, (at(scenario.feed_days), 0))
        days.append((end - entry) / cohorts.DAY)
        kinds.append(kind)
    curve = AalenJohansenFitter(calculate_variance=False).fit(days, kinds, 1).cumulative_density_
    assert answer_for(scenario, 2).risk == pytest.approx(curve.loc[:90].iloc[-1, 0], abs=0.003)


def test_returns_to_the_emergency_room_are_as_observed(data, nextevent, tmp_path):
    file = data / "clinical/sepsis.csv.gz"
    firsts = pd.read_csv(file, parse_dates=["time"]).pivot_table("time", "subject", "item", "min")
    delays = (firsts["Return ER"] - firsts["Release A"])[firsts["Release A"].notna()]
    assert (len(delays), (delays <= pd.Timedelta(days=28)).sum()) == (671, 104)
    flags = "--profile", "clinical", "--horizon", "28d", "--backfill", "--state", tmp_path
    assert nextevent("replay", file, *flags).status == 0
    with Predictor(state=tmp_path) as predictor:
        answer = predictor.risk(items=["Release A"], outcome="Return ER")
        assert answer.status == "range" and answer.risk_low < 104 / 671 < answer.risk_high
    with Predictor(state=tmp_path, follow_up="complete") as predictor:
        answer = predictor.risk(items=["Release A"], outcome="Return ER")
        assert answer.because.if_ == ("Release A",)
        assert answer.risk == pytest.approx(104 / 671, abs=0.005)


@pytest.fixture(scope="module")
def noisy():
    """Ten outcomes at 5%, and ten of 40 meaningless codes a patient. A drug makes the first 30%."""
    draw, codes = random.Random(1), [f"code {number}" for number in range(40)]
    timelines = []
    for _ in range(1000):
        own = [(0, code) for code in draw.sample(codes, 10)] + [(0, "drug")] * (draw.random() < 0.1)
        chances = [0.3 if (0, "drug") in own else 0.05] + [0.05] * 9
        own += [
            (draw.uniform(1, 89), f"outcome {n}") for n in range(10) if draw.random() < chances[n]
        ]
        timelines.append(own)
    return taught(timelines, top=3), [draw.sample(codes, 10) for _ in range(100)]


def test_a_meaningless_code_is_seldom_a_reason(noisy):
    predictor, patients = noisy
    lists = [predictor.recommend(None, own) for own in patients]
    assert sum(any(entry.because.if_ for entry in each) for each in lists) <= 10
    assert np.mean([each[1].risk for each in lists]) < 0.075
    answers = [predictor.risk(items=own, outcome="outcome 3") for own in patients]
    assert Counter(each.basis for each in answers)["cohort"] >= 90
    assert "cohort's average" in answers[0].reason and "cohort's average" in lists[0][0].in_words()


def test_a_true_effect_is_found_among_them(noisy):
    predictor, patients = noisy
    for own in patients[:20]:
        answer = predictor.risk(items=[*own, "drug"], outcome="outcome 0")
        assert answer.because.if_ == ("drug",) and answer.risk_low < 0.3 < answer.risk_high
        listed = predictor.recommend(None, [*own, "drug"])[0]
        assert (listed.item, listed.risk, listed.basis) == ("outcome 0", answer.risk, "rule")


def test_a_few_old_dates_do_not_swamp_the_risk():
    cohort = [[(0, "trial"), *[(20, "itch")] * (number % 10 == 0)] for number in range(300)]
    for own in cohort[1:150:10]:
        own.append((-9000, "old scar"))
    assert taught(cohort).risk(items=["trial"], outcome="itch").risk == pytest.approx(0.1, abs=0.01)


def test_a_known_patient_is_compared_with_known_patients():
    """Half have a rash soon after they first come, and a twentieth of the rest after a check-up."""
    cohort = [
        [
            (0, "check-up"),
            (200, "check-up"),
            *[(5 if n % 2 else 205, "rash")] * (n % 2 or n % 40 == 0),
        ]
        for n in range(400)
    ]
    predictor = taught(cohort)
    assert predictor.risk(items=["check-up"], outcome="rash").risk == pytest.approx(0.5)
    predictor.process([add("check-up", None, "known", time=at(day)) for day in (100, 600)])
    assert predictor.risk("known", outcome="rash").risk == pytest.approx(0.05, abs=0.005)


def test_death_is_an_outcome():
    scenario = Scenario(death_rate=cohorts.rate_for(0.4))
    predictor = Predictor(**CLINIC)
    predictor.process(each.as_json() for each in events_of(scenario, 3))
    answer = predictor.risk(items=["a"], outcome="Death")
    assert answer.risk_low < 0.4 < answer.risk_high < 0.5


def test_predicted_and_observed_risk_agree_until_the_hazard_changes():
    """Nobody returns unless they are ill, which a check that ended records there would not see."""

    def band_after(later_risk):
        draw, predictor, events = random.Random(3), Predictor(**CLINIC, top=1, block=["a"]), []
        for number in range(1500):
            risk = 0.3 if number < 900 else later_risk
            entry = number / 2 + 200 * (number >= 900)
            events.append(add("a", None, f"p{number}", time=at(entry), backfill=number < 900))
            if (delay := draw.expovariate(-math.log(1 - risk) / 90)) < 90:
                events.append(add("b", None, f"p{number}", time=at(entry + delay)))
        predictor.process(sorted(events, key=lambda each: each["time"]))
        return max(predictor.summary().calibration, key=lambda band: band.predictions)

    band = band_after(0.3)
    assert band.observed_low < band.predicted < band.observed_high
    assert band.observed == pytest.approx(0.3, abs=0.05)
    band = band_after(0.03)
    assert band.observed_high < 0.12 and band.predicted > 0.2


@pytest.fixture(scope="module")
def ward():
    """Of 100 with a catheter 40 get an infection, and of 300 others 15."""
    cohort = [
        [(0, "admitted"), *[(0, "catheter")] * (n < 100), *[(9, "sct|uti")] * (n < 40 or n >= 385)]
        + [(5, "rare")] * (n == 7)
        + [(95, "discharge")]
        for n in range(400)
    ]
    predictor = taught(cohort, competing=["discharge"], sensitive=["sct|uti"])
    present = {
        "high": [(599, "catheter")],
        "usual": [(599, "admitted")],
        "had": [(598, "catheter"), (599, "sct|uti")],
        "dead": [(599, "catheter")],
        "stale": [(500, "catheter")],
        "home": [(598, "catheter"), (599, "discharge")],
        "moved": [(599, "catheter")],
    }
    predictor.process(
        [
            *(add(item, None, p, time=at(day)) for p, own in present.items() for day, item in own),
            event("subject-described", "moved", time=at(599), location="West"),
            *(event("subject-described", p, time=at(598), location="East") for p in present),
            event("subject-described", "dead", time=at(599.5), deceased=True),
        ]
    )
    return predictor


def test_a_ward_is_ranked_and_nobody_drops_off_it(ward):
    found = ward.at_risk("uti", location="east")
    assert [(each.subject, each.status, each.basis) for each in found.patients] == [
        ("high", "ok", "rule"),
        ("usual", "ok", "cohort"),
        ("home", "too-few", None),
        ("stale", "too-few", None),
        ("dead", "dead", None),
        ("had", "had", None),
    ]
    assert [each.risk for each in found.patients[:2]] == pytest.approx([0.4, 55 / 400], abs=0.01)
    assert "no event in the last 90 days" in found.patients[3].reason
    first = ward.at_risk("uti", ["nobody", "usual", "moved", "usual"], top=1)
    assert [each.subject for each in first.patients] == ["moved"]
    assert first.statuses == {"ok": 2, "unknown-subject": 1}


def test_a_question_may_be_about_an_earlier_day(ward):
    for patient, day in (("stale", 501), ("had", 598.5), ("dead", 599.2), ("home", 598.5)):
        assert ward.risk(patient, outcome="uti", time=at(day)).risk == pytest.approx(0.4, abs=0.01)


def test_a_rare_outcome_gets_no_number(ward):
    answer = ward.risk("usual", outcome="rare")
    assert (answer.status, answer.risk_high) == ("too-few", None) and "needs 5" in answer.reason


def test_an_item_that_can_tell_nothing_is_named(ward):
    answer = ward.risk(items=["cathetr", "rare", "admitted"], outcome="uti")
    assert (answer.basis, answer.unknown_items) == ("cohort", ["cathetr", "rare"])
    assert "no account of the `unknown_items`" in answer.reason


def test_an_event_may_be_given_by_its_name_as_an_outcome_may(ward):
    answer = ward.risk(items=["CATHETER"], outcome="uti")
    assert (answer.risk, answer.unknown_items) == (pytest.approx(0.4, abs=0.01), [])


def test_a_question_that_cannot_be_answered_says_why(ward):
    for ask, message in [
        (
            lambda: ward.risk("high", outcome="cathetr"),
            "no outcome 'cathetr'. Did you mean 'catheter'",
        ),
        (lambda: ward.at_risk("uti", location="North"), "No patient is in 'North'"),
        (lambda: ward.at_risk("uti"), "either `subjects` or a `location`"),
        (lambda: ward.at_risk("uti", range(10_001)), "length <= 10000"),
        (lambda: Predictor(profile="clinical").risk("p", outcome="uti"), "has no --horizon"),
        (lambda: Predictor().risk("p", outcome="uti"), "--profile clinical"),
        (lambda: Predictor(profile="clinical", follow_up="complete"), "without --horizon"),
        (lambda: taught([], competing=["dicharge"]).risk(outcome="end"), "Correct --competing"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()
