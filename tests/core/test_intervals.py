"""Intervals are over subjects, and hold however often they are looked at."""

import random

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.core.accuracy import calibration
from nextevent.core.accuracy.arm_sums import ArmSums, Moments, PerSubject
from nextevent.core.accuracy.intervals import Ratio
from nextevent.timelines.risk import forecasts
from nextevent.timelines.risk.windows import Windows
from nextevent.timelines.timeline import Forecast, Occurrence, Progress, Timeline
from tests.support.events import add, close, event, shop_for
from tests.support.intervals import interval

RUNS, DAYS = 300, 60
# How often subjects come, with a mean of 1.
TRAFFIC = {
    "even": lambda draw, size: np.ones(size),
    "skewed": lambda draw, size: draw.lognormal(-0.5, 1, size),
    "heavy": lambda draw, size: (1 + draw.pareto(1.5, size)) / 3,
}


def coverage(runs):
    """Of (truth, limits or None) by run and day: at the last look, and at all looks together."""
    missed = [[bool(lim) and not lim[0] <= truth <= lim[1] for truth, lim in run] for run in runs]
    assert np.mean([run[-1][1] is not None for run in runs]) > 0.7
    return 1 - np.mean([each[-1] for each in missed]), 1 - np.mean(list(map(any, missed)))


@pytest.mark.parametrize("traffic", TRAFFIC)
def test_accuracy_is_covered_at_one_look_and_at_daily_looks(traffic):
    """Each subject is as foreseeable as it is, day after day. Over all, that is 1 step in 10."""
    draw = np.random.default_rng(0)

    def run(subjects=200):
        n = draw.poisson(TRAFFIC[traffic](draw, subjects) / 3, (DAYS, subjects))
        s = draw.binomial(4 * n, draw.beta(0.5, 4.5, subjects)).cumsum(0) / 4
        n = n.cumsum(0)
        sums = np.array([each.sum(1) for each in (n > 0, n, s, n * n, s * s, s * n)])
        return [(0.1, Ratio(*day).limits()) for day in sums.T.tolist()]

    assert min(coverage([run() for _ in range(RUNS)])) >= 0.95


@pytest.mark.parametrize("traffic", TRAFFIC)
@pytest.mark.parametrize("lift", [1, 1.2])
def test_an_experiment_is_covered_at_one_look_and_at_daily_looks(traffic, lift):
    """A holdout of a tenth seldom has its share of the big spenders."""
    draw = np.random.default_rng(0)
    days = DAYS // 2

    def arm(subjects, factor):
        orders = draw.poisson(factor * TRAFFIC[traffic](draw, subjects) / 3, (days, subjects))
        spent = (orders * draw.exponential(1, orders.shape)).cumsum(0)
        sums = zip(spent.sum(1), (spent**2).sum(1), orders.sum(1).cumsum(), strict=True)
        return [ArmSums(subjects, revenue=Moments(a, b), orders=c) for a, b, c in sums]

    leads, means = [], []
    for _ in range(RUNS // 2):
        looks = zip(arm(70, 1), arm(630, lift), strict=True)
        figures = [PerSubject({"holdout": a, "main": b}, "revenue") for a, b in looks]
        for found, factor, estimates in (
            (leads, lift - 1, [each.lead("main", "holdout") for each in figures]),
            (means, lift, [each.of("main") for each in figures]),
        ):
            limits = [None if e.low is None else (e.low, e.high) for e in estimates]
            found.append([(factor * day / 3, each) for day, each in enumerate(limits, 1)])
    assert min(*coverage(leads), *coverage(means)) >= 0.95


def test_a_small_lift_is_found():
    draw = np.random.default_rng(0)
    spent = {name: draw.gamma(2, 20 * lift, 20_000) for name, lift in (("a", 1), ("b", 1.05))}
    arms = {n: ArmSums(len(x), revenue=Moments(x.sum(), x @ x)) for n, x in spent.items()}
    lead = PerSubject(arms, "revenue").lead("b", "a")
    assert 0 < lead.low < 0.05 * 40 < lead.high


def test_observed_risk_is_covered_though_a_patients_events_come_together():
    """A fifth of the patients get all five listed events, and half the records end early."""
    draw = random.Random(0)

    def run():
        bands, looks = {}, []
        for patient in range(1, 161):
            end = int(draw.uniform(1, 2000))
            onset = int(draw.uniform(1, 1000)) if draw.random() < 0.2 else np.inf
            had = [
                Occurrence("z", 0),
                *(Occurrence(each, onset) for each in "abcde" if onset < end),
            ]
            timeline = Timeline(Progress("", left_at=[end]), {0: had})
            forecast = Forecast(0, 0, dict.fromkeys("abcde", 0.2))
            forecasts.count(bands, forecast, timeline, Windows(1000), {})
            if patient % 10 == 0:
                (band,) = calibration.risk_bands(bands)
                looks.append((0.2, band.observed_high and (band.observed_low, band.observed_high)))
        return looks

    assert min(coverage([run() for _ in range(100)])) >= 0.95


def habits(subjects, baskets):
    """Half of the subjects always buy the same, so their baskets say one thing over and over."""
    draw = random.Random(1)
    for number in range(baskets):
        who = draw.randrange(subjects)
        items = ["tea", f"jam {who}"] if who % 2 else draw.sample("abcdefgh", 3)
        yield from shop_for(items, f"b{number}", f"s{who}")


def test_every_interval_is_that_of_the_subjects_through_restarts_and_merges(tmp_path):
    events = list(habits(80, 700))
    same = {f"s{n}": f"s{n + 40}" for n in range(20)}
    merges = [event("subjects-merged", guest, into=who) for guest, who in same.items()]
    later = [e for who in same.values() for e in shop_for("ab", "later", who)]
    records = []
    for piece in (events[:1000], events[1000:], merges + later):
        with Predictor(state=tmp_path, shadow=["support"], score_placement=["due"]) as predictor:
            records += predictor.process(piece).accuracy
            summary = predictor.summary()

    def expected(value):
        values = [(same.get(each.subject, each.subject), value(each.accuracy)) for each in records]
        return pytest.approx(interval(values), abs=1e-3)

    main, lead = summary.accuracy["main"], summary.accuracy["support"].versus_main
    assert (main.low, main.high) == expected(lambda by: by["main"].avg_correct)
    assert (lead.low, lead.high) == expected(
        lambda by: by["support"].avg_correct - by["main"].avg_correct
    )
    # Were the 720 baskets independent, the width would be under 0.08 whatever they held.
    for figure in (main, summary.slices["baseline"], summary.placements["due"]["baseline"]):
        assert figure.high - figure.low > 0.12


@pytest.mark.parametrize("crowd", [0, 60], ids=["few subjects", "one has most baskets"])
def test_there_is_no_interval_and_no_verdict_from_few_subjects(crowd):
    predictor = Predictor()
    predictor.process(habits(3, 300))
    predictor.process(e for n in range(crowd) for e in shop_for("ab", "b", f"other {n}"))
    main = predictor.summary().accuracy["main"]
    assert main.versus_baseline.baskets == 300 + crowd
    assert (main.low, main.high, main.versus_baseline.low) == (None, None, None)


def test_one_subject_does_not_choose_everybodys_k():
    """For this one, a pair that was seen once is a better guess than its usual milk."""
    predictor = Predictor(k="auto", prior="none")
    for n in range(100):
        for items in (["milk"], [f"cue {n}", f"partner {n}"], [f"cue {n}", f"partner {n}"]):
            predictor.process(shop_for(items, None, "bot"))
    accuracy = predictor.summary().accuracy
    assert accuracy["k=0.5"].avg_correct > accuracy["k=5"].avg_correct + 0.1
    assert predictor.summary().serving == "k=5"


def test_a_change_of_mind_counts_against_the_baseline_as_against_the_model():
    """The model is the baseline, so it can have no lead."""
    predictor = Predictor(model="support", k=0, prior="none")
    predictor.learn("ann", ["tea"])
    predictor.process([add("slip"), event("item-removed", item="slip"), add("tea"), close()])
    summary = predictor.summary()
    assert summary.slices["baseline"].steps == summary.accuracy["main"].steps == 2
    assert summary.accuracy["main"].versus_baseline.avg_correct == 0
