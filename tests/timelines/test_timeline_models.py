"""At-risk rules, the blend, and sex and death, against worked cases."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.core.population.column_rows import WIDTH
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
def test_a_common_but_slow_event_comes_after_a_quick_one(model):
    """A third get gout within 16 years, which is 0.2% in any 30 days. A tenth get a rash."""
    draw, cohort = random.Random(0), []
    for _ in range(600):
        own = [(0, "drug"), *((365 * year, "check-up") for year in range(1, 17, 5))]
        own += [(onset, "gout") for onset in [draw.expovariate(0.002 / 30)] if onset < 365 * 16]
        cohort.append(own + [(3, "rash")] * (draw.random() < 0.1))
    predictor = taught(cohort, horizon="30d", model=model, follow_up="complete")
    rash, gout = predictor.recommend("new", ["drug"], only=["rash", "gout"])
    share = sum((3, "rash") in own for own in cohort) / 600
    assert (rash.item, rash.risk) == ("rash", pytest.approx(share, abs=1e-6))
    assert gout.because.base_rate == pytest.approx(0.32, abs=0.04)
    assert gout.risk is None and gout.score < rash.score / 10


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
