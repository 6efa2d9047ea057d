"""At-risk rules, the blend, sex and death, and risk, against worked cases and known hazards."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from nextevent import Predictor
from nextevent.core.accuracy.life_table import life_table
from nextevent.core.population.column_rows import WIDTH
from nextevent.timelines.models.risk import steady_risk
from tests.support.events import DAY, add, event
from tests.support.oracle_timelines import at_risk, brute_counts, firsts

MODELS = pytest.mark.parametrize("model", ["adjusted-confidence", "blend"])


def taught(timelines, **settings):
    """Timelines are lists of (days, item)."""
    predictor = Predictor(profile="clinical", **settings)
    predictor.process(
        add(item, None, f"p{number}", time=round(days * DAY), backfill=True)
        for number, own in enumerate(timelines)
        for days, item in sorted(own)
    )
    return predictor


def in_turn(*items):
    return list(enumerate(items))


@MODELS
def test_a_rule_counts_only_those_at_risk(model):
    cohort = [in_turn("A", "B")] * 10 + [in_turn("B", "A")] * 30 + [in_turn("C")] * 60
    first = taught(cohort, model=model, min_subjects=1).recommend("new", ["A"])[0]
    assert (first.item, first.because.if_) == ("B", ("A",))
    assert (first.because.together, first.because.support) == (10, 10)


@MODELS
def test_a_common_but_slow_event_has_a_small_risk_and_comes_after_a_quick_one(model):
    """A third get gout within 16 years, which is 0.2% in any 30 days. A tenth get a rash."""
    draw, cohort = random.Random(0), []
    for _ in range(600):
        own = [(0, "drug"), *((365 * year, "check-up") for year in range(1, 17))]
        own += [(onset, "gout") for onset in [draw.expovariate(0.002 / 30)] if onset < 365 * 16]
        cohort.append(own + [(3, "rash")] * (draw.random() < 0.1))
    predictor = taught(cohort, horizon="30d", model=model, block=["check-up"])
    rash, gout = predictor.recommend("new", ["drug"])
    share = sum((3, "rash") in own for own in cohort) / 600
    assert (rash.item, rash.risk) == ("rash", pytest.approx(share, abs=1e-6))
    assert gout.because.base_rate == pytest.approx(0.32, abs=0.04)
    assert gout.risk == pytest.approx(0.002, rel=0.2) and gout.score < rash.score / 10


@MODELS
def test_a_hazard_drawn_out_from_short_records_is_unsure_and_yields_to_a_rule(model):
    cohort = [[(0, "A"), (4, "B")]] * 10 + [[(0, "B"), (4, "A")]] * 30 + [[(0, "C")]] * 60
    predictor = taught(cohort, horizon="30d", model=model, min_subjects=1)
    (ruled,) = predictor.recommend("new", ["A"], only=["B"])
    assert (ruled.because.if_, ruled.because.together, ruled.because.support) == (("A",), 10, 10)
    # If those whose records end never have A, it is 30 of the 90 who began without it.
    (unruled,) = predictor.recommend("new", ["C"], only=["A"])
    assert unruled.because.if_ == () and unruled.risk_low < 30 / 90


@pytest.mark.parametrize("rate", [0.02, 0.4])
def test_a_steady_hazards_interval_covers_the_truth_19_times_in_20(rate):
    draw, covered = np.random.default_rng(4), 0
    for _ in range(1000):
        delays, stays = draw.exponential(1 / rate, 400), draw.exponential(2, 400)
        onsets, at_risk_for = (delays < stays).sum(), np.minimum(delays, stays).sum()
        _, low, high = steady_risk(onsets, at_risk_for, stays.mean())
        covered += low <= 1 - math.exp(-rate) <= high
    assert 0.92 < covered / 1000 < 0.98


def test_a_life_table_is_as_worked_by_hand():
    # Of 100, 10 have it while 20 leave: 10 of 90. Of the 70 left, 7 have it in the last part.
    assert life_table([10, 0, 0, 7], [20, 0, 0, 0, 63]).value == pytest.approx(1 - 8 / 9 * 9 / 10)
    # With nobody leaving, it is a plain share.
    wilson = stats.binomtest(12, 80).proportion_ci(method="wilson")
    assert life_table([5, 4, 2, 1], [0, 0, 0, 0, 68]) == pytest.approx((0.15, *wilson), abs=1e-4)
    assert life_table([5, 0, 0, 0], [90, 0, 0, 0, 0]).high == 1


def cohort_with(draw, size, onset, mean_stay, ends_at_onset):
    """Each takes a drug, and has a last visit when they drop out."""
    for _ in range(size):
        delay, stay = onset(draw), draw.expovariate(1 / mean_stay)
        own = [(0, "drug"), *[(delay, "harm")] * (delay < stay)]
        yield own if ends_at_onset and delay < stay else [*own, (stay, "visit")]


HAZARDS = {
    "steady": (lambda draw: draw.expovariate(0.01), 1 - math.exp(-0.3)),
    "early": (lambda draw: draw.uniform(0, 4) if draw.random() < 0.4 else 1e6, 0.4),
    "rising": (lambda draw: draw.weibullvariate(40, 3), 1 - math.exp(-(0.75**3))),
}


def test_risk_is_near_the_truth_and_its_interval_covers_it_despite_drop_out():
    """Each cohort has a drug and a harm of its own, so that one population holds them all."""
    draw, timelines, truths = random.Random(1), [], []
    for number in range(36):
        onset, truth = list(HAZARDS.values())[number % 3]
        cohort = cohort_with(draw, 600, onset, (30, 90)[number % 2], number % 4 < 2)
        timelines += [[(days, f"{item} {number}") for days, item in own] for own in cohort]
        truths.append(truth)
    predictor, covered, backed = taught(timelines, horizon="30d"), 0, 0
    for number, truth in enumerate(truths):
        (entry,) = predictor.recommend("new", [f"drug {number}"], only=[f"harm {number}"])
        covered += entry.risk_low <= truth <= entry.risk_high
        if entry.because.together >= 100:
            backed += 1
            assert entry.risk == pytest.approx(truth, rel=0.2)
    assert backed > 25 and covered >= 32


@pytest.mark.parametrize("hazard", HAZARDS)
def test_the_interval_covers_the_truth_19_times_in_20(hazard):
    onset, truth = HAZARDS[hazard]
    draw, covered = random.Random(2), 0
    for _ in range(300):
        onsets, followed = [0] * 4, [0] * 5
        for _ in range(300):
            delay, stay = onset(draw), draw.expovariate(1 / 60)
            if delay < min(stay, 30):
                onsets[int(delay / 7.5)] += 1
            else:
                followed[min(4, int(stay / 7.5))] += 1
        _, low, high = life_table(onsets, followed)
        covered += low <= truth <= high
    assert 0.91 < covered / 300 < 0.985


def test_predicted_and_observed_risk_agree_until_the_hazard_changes():
    draw = random.Random(3)

    def band_after(rate):
        predictor = taught(cohort_with(draw, 1000, *HAZARDS["steady"][:1], 60, False),
                           horizon="30d", block=["visit", "drug"])  # fmt: skip
        later = cohort_with(draw, 700, lambda draw: draw.expovariate(rate), 60, False)
        predictor.process(
            add(item, None, f"q{number}", time=round(days * DAY))
            for number, own in enumerate(later)
            for days, item in sorted(own)
        )
        return max(predictor.summary().calibration, key=lambda band: band.predictions)

    band = band_after(0.01)
    assert band.observed_low < band.predicted < band.observed_high
    assert band.observed == pytest.approx(1 - math.exp(-0.3), rel=0.2)
    band = band_after(0.001)
    assert band.observed_high < 0.1 and band.predicted > 0.15


def ward(women=30, men=30, **settings):
    predictor = Predictor(profile="clinical", **settings)
    for sex, count in (("female", women), ("male", men)):
        for patient in (f"{sex} {number}" for number in range(count)):
            predictor.process([event("subject-described", patient, sex=sex)])
            predictor.learn(patient, ["pain"])
            predictor.learn(patient, ["hysterectomy" if sex == "female" else "x-ray", "aspirin"])
    return predictor


def listed(predictor, *arguments, **question):
    return {entry.item for entry in predictor.recommend(*arguments, **question)}


@pytest.mark.parametrize("model", ["adjusted-confidence", "support", "blend"])
def test_an_event_of_one_sex_is_not_offered_to_the_other(model):
    predictor = ward(model=model)
    outputs = predictor.process(
        [event("subject-described", "al", sex="male"), add("pain", None, "al")]
    )
    assert {entry.item for entry in outputs.recommendations[0].items} == {"x-ray", "aspirin"}
    assert listed(predictor, "al") == {"x-ray", "aspirin"}
    assert listed(predictor, "new", ["pain"], sex="female") == {"hysterectomy", "aspirin"}
    assert listed(predictor, "new", ["pain"]) == {"hysterectomy", "x-ray", "aspirin"}


def test_one_sex_by_chance_is_no_bar_and_one_miscoded_record_lifts_none():
    assert "hysterectomy" in listed(ward(women=30, men=1), "new", ["pain"], sex="male")
    predictor = ward(women=200, men=200)
    predictor.learn("male 0", ["hysterectomy"])
    assert "hysterectomy" not in listed(predictor, "new", ["pain"], sex="male")


def test_the_dead_get_no_list_until_that_is_corrected():
    predictor = ward()
    died = event("subject-described", "al", deceased=True)
    assert not predictor.process([died, add("pain", None, "al")]).recommendations
    assert not listed(predictor, "al") and not listed(predictor, "new", deceased=True)
    predictor.process([died | {"deceased": False}])
    assert "aspirin" in listed(predictor, "al")


def test_history_and_static_facts_stand_on_the_left_and_are_not_listed():
    predictor = Predictor(profile="clinical")
    for number in range(40):
        fact = ("asthma", "history") if number % 2 else ("tall", "static")
        predictor.process([add(fact[0], None, f"p{number}", category=fact[1])])
        predictor.learn(f"p{number}", ["wheeze" if number % 2 else "fall"])
    assert listed(predictor, "new") == {"wheeze", "fall"}
    assert predictor.recommend("new", ["asthma"])[0].because.if_ == ("asthma",)


def random_cohort(seed, patients, items, length):
    draw = random.Random(seed)
    weights = [1 / (rank + 3) for rank in range(items)]
    names = [f"i{number}" for number in range(items)]
    return [
        [(draw.randrange(7), item) for item in draw.choices(names, weights, k=length)]
        for _ in range(patients)
    ]


def test_the_blends_features_are_those_of_its_formulas():
    cohort = random_cohort(4, patients=60, items=9, length=6)
    counts = brute_counts(dict(enumerate(cohort)))
    n, least = counts["supports"], 4
    leads, ties = (
        counts["leads"],
        Counter({p: c for p, c in counts["ties"].items() if p[0] != p[1]}),
    )
    recent = Counter({pair: weight / 128 for pair, weight in counts["recent"].items()})
    both = leads + counts["trails"] + ties
    hazard = {b: (n[b] + 0.5) / (n.total() - counts["followers"][b] + 20) for b in n}
    share = {b: (n[b] + 0.5) / (n.total() + len(n) / 2) for b in n}

    def lift(table, backing, a, b, expected):
        row = {x: table[a, x] for x in n if x != a}
        hidden = [count for x, count in row.items() if backing[a, x] < least]
        value = math.log((row[b] + 1) / (expected * sum(row.values()) + 1))
        if backing[a, b] < least:
            return min(0, value + math.log((np.mean(hidden) + 1) / (row[b] + 1)))
        return value

    def features(b, had):
        u = {a: 0.5**age / (2 - 0.5 ** (len(had) - 1)) for age, a in enumerate(had)}
        r = {
            a: at_risk(dict(enumerate(cohort)), a, b) / n[a] if leads[a, b] >= least else 1
            for a in had
        }
        return (
            math.log(hazard[b]),
            sum(u[a] * lift(recent, leads, a, b, hazard[b] * r[a]) for a in had),
            sum(lift(both, both, a, b, share[b]) for a in had) / math.sqrt(len(had)),
            sum(u[a] * lift(ties, ties, a, b, share[b]) for a in had),
        )

    predictor, had = taught(cohort, model="blend", min_subjects=least), ["i7", "i0", "i4"]
    weights = predictor._runtime.shard.learned.stored_form()["timelines"]
    weights = np.array([np.frombuffer(row, "<f4")[0] for row in weights[1].values()])
    odds = {b: math.exp(weights @ features(b, had)) for b in n if b not in had}
    scores = {entry.item: entry.score for entry in predictor.recommend("new", had, top=9)}
    assert scores == pytest.approx({b: each / sum(odds.values()) for b, each in odds.items()})
    assert not np.allclose(weights, (1, 1, 0.5, 0), atol=0.01)


def test_a_row_that_is_too_long_to_hold_keeps_true_counts_and_notices_a_new_rule():
    cohort = [[(-1, "start"), *own] for own in random_cohort(5, 150, 3 * WIDTH, 12)]
    predictor = taught(cohort, top=40)
    assert predictor.recommend("new", ["start"])
    for number in range(40):
        cohort[number].append((9, "novelty"))
        predictor.process([add("novelty", None, f"p{number}", time=9 * DAY)])
    assert len({item for own in cohort for item in firsts(own)}) > 2 * WIDTH
    view = predictor._runtime.shard.population.counts.view
    names = predictor._runtime.engine.vocabulary
    items, counts = view.column_rows.row(names.number_of["start"])
    held = dict(zip(names.names_of(items[1:]), counts[1:, 0].tolist(), strict=True))
    had = Counter(item for own in cohort for item in firsts(own))
    assert held == {item: had[item] for item in held} and held["novelty"] == 40
    assert max(had[item] for item in had.keys() - held.keys() - {"start"}) <= min(held.values()) + 6
