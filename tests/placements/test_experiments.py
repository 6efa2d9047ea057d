"""Attribution, arms, and the figures of an experiment."""

import random
from collections import Counter, defaultdict

import msgspec
import numpy as np
import pytest
from scipy import stats

from nextevent import InputError, Predictor
from nextevent.evaluation.assignment import Assignment
from nextevent.evaluation.experiment import ArmDesign, ArmSums, Experiment
from nextevent.records import Sales
from nextevent.settings import EvaluationSettings
from nextevent.settings.arms import arms_of
from nextevent.subjects.exposure import Outcomes
from tests.support.commands import eventually
from tests.support.events import add, close, event
from tests.support.server import Client

PRICES = {"milk": 1.0, "tea": 4.0, "jam": 2.5}
ARMS = {"holdout": 0.2, "arm": ["b=0.4:support"]}
FLAGS = "--holdout", "0.2", "--arm", "b=0.4:support"
ASSIGNMENT = Assignment(arms_of(EvaluationSettings(holdout=0.2, arm=tuple(ARMS["arm"]))))


def priced(**settings):
    predictor = Predictor(**settings)
    predictor.update_catalogue({"item": item, "price": price} for item, price in PRICES.items())
    return predictor


def shown(list_id, subject="ann", **fields):
    return event("list-shown", subject, list=list_id, **fields)


def test_revenue_is_credited_only_for_what_was_shown_and_then_bought():
    predictor = priced()
    predictor.update_catalogue([{"item": "tea", "price": 5, "store": "dear"}])
    predictor.process(
        [
            shown("due-1", items=["tea", "jam"]),
            shown("cart-7"),
            shown("due-2", items=[]),
            add("tea", list="due-1", quantity=2, store="dear"),
            add("tea", list="due-1"),  # The same add again is more tea, not another add.
            add("jam", list="due-1"),
            event("item-removed", item="jam"),
            add("milk", list="due-1"),  # Not among what was seen.
            add("bread", list="together-9"),  # Never shown.
            add("milk", "b2", list="cart-7"),
            event("basket-abandoned", basket="b2"),
            add("tea", subject="bob", list="due-1"),  # Shown to somebody else.
            close(subject="bob"),
            close(),
        ]
    )
    assert predictor.summary().lists == {"due": Sales(1, 2, 15.0), "next": Sales(1, 1, 0.0)}


def test_credit_follows_a_guest_who_logs_in():
    predictor = priced()
    guest = [shown("due-1", "guest"), add("tea", subject="guest", list="due-1"), add("milk")]
    merge = event("subjects-merged", "guest", into="ann")
    predictor.process([*guest, merge, add("jam", list="due-1"), close()])
    assert predictor.summary().lists == {"due": Sales(1, 2, 6.5)}


def test_each_arm_is_served_its_own_model_and_the_holdout_nothing():
    predictor = priced(**ARMS, k=1)
    for items in (["tea", "jam"], ["tea", "jam"], ["milk"], ["milk"], ["milk"]):
        predictor.process(close(None, f"s{n}", items=items) for n in range(60))
    expected = {
        "main": ("adjusted-confidence k=1", ["jam", "milk"]),
        "b": ("support k=1", ["milk", "jam"]),
        "holdout": ("adjusted-confidence k=1", []),
    }
    sizes = Counter()
    for subject in (f"s{n}" for n in range(60)):
        listed = predictor.recommend(subject, ["tea"])
        (record,) = predictor.process([add("tea", subject=subject)]).recommendations
        assert (listed.model, [entry.item for entry in listed]) == expected[listed.arm]
        assert (record.model, record.items) == (listed.model, listed)
        assert bool(predictor.recommend(subject, placement="due")) == (listed.arm != "holdout")
        (scores,) = predictor.process(
            [add("jam", subject=subject), close(subject=subject)]
        ).accuracy
        assert bool(scores.accuracy["main"].revenue) == (listed.arm != "holdout")
        predictor.retract(subject, "b")
        sizes[listed.arm] += 1
    assert sizes.keys() == expected.keys()


def test_the_shares_hold_and_adding_an_arm_leaves_the_holdout_as_it_was():
    alone = Assignment(arms_of(EvaluationSettings(holdout=0.2)))
    subjects = [f"s{number}" for number in range(20_000)]
    sizes = Counter(map(ASSIGNMENT.arm_of, subjects))
    found = [sizes["main"], sizes["b"], sizes["holdout"]]
    assert stats.chisquare(found, [8000, 8000, 4000]).pvalue > 0.01
    assert all(
        (alone.arm_of(s) == "holdout") == (ASSIGNMENT.arm_of(s) == "holdout") for s in subjects
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arm": ["a=0.6:blend", "b=0.3:k=1"], "holdout": 0.2}, "add up to 1.1"),
        ({"arm": ["a=0.1:blend", "a=0.1:k=1"]}, "the name 'a' is taken"),
        ({"arm": ["a=half:blend"]}, "NAME=SHARE:MODEL"),
        ({"arm": ["a=0:blend"]}, "has no share"),
        ({"arm": ["a=0.5:blnd"]}, "a's model"),
        ({"arm": ["a=0.5:support"], "profile": "clinical"}, "no meaning with --profile clinical"),
    ],
)
def test_wrong_arms_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Predictor(**settings)


def visits(count=600, subjects=120):
    """The events, and by subject: the items, revenue, lists and adds that they come to."""
    draw = random.Random(0)
    events, figures = [], defaultdict(lambda: np.zeros(4))
    for number in range(count):
        subject = f"s{draw.randrange(subjects)}"
        items = draw.sample(list(PRICES), draw.randrange(4))
        events.append(shown(f"due-{number}", subject, items=["tea"]))
        events += [add(item, str(number), subject, list=f"due-{number}") for item in items]
        events += [close(str(number), subject)] * bool(items)
        figures[subject] += len(items), sum(map(PRICES.get, items)), 1, "tea" in items
    return events, figures


def assert_figures(experiment, figures):
    """`experiment` is as in JSON."""
    by_arm = {
        arm: np.array([own for who, own in figures.items() if ASSIGNMENT.arm_of(who) == arm]).T
        for arm in ("holdout", "b", "main")
    }
    assert experiment["control"] == "holdout" and "warning" not in experiment
    for arm, (items, revenue, lists, adds) in by_arm.items():
        found = experiment["arms"][arm]
        assert found["subjects"] == len(items)
        for name, values in (("items_per_subject", items), ("revenue_per_subject", revenue)):
            low, high = stats.norm.interval(0.95, values.mean(), stats.sem(values))
            assert found[name] == pytest.approx(
                {"value": values.mean(), "low": low, "high": high}, abs=1e-3
            )
        if arm == "holdout":
            assert found["lists"] == {"shown": 0, "adds": 0, "revenue": 0}
            continue
        assert found["lists"] == {
            "shown": lists.sum(),
            "adds": adds.sum(),
            "revenue": 4 * adds.sum(),
        }
        resampled = stats.bootstrap(
            (adds, lists), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=0
        )
        rate = found["adds_per_list"]
        assert (rate["low"], rate["high"]) == pytest.approx(resampled.confidence_interval, abs=0.01)
        welch = stats.ttest_ind(revenue, by_arm["holdout"][1], equal_var=False)
        lead = found["versus_control"]["revenue_per_subject"]
        assert lead["value"] / (lead["high"] - lead["value"]) * 1.96 == pytest.approx(
            welch.statistic
        )


def test_the_figures_are_scipys_survive_restarts_and_start_afresh_on_a_change(tmp_path):
    events, figures = visits()
    for start in range(0, len(events), 700):
        with priced(state=tmp_path, **ARMS) as predictor:
            predictor.process(events[start : start + 700])
            summary = predictor.summary()
    assert_figures(msgspec.to_builtins(summary.experiment), figures)
    with Predictor(state=tmp_path) as predictor:
        predictor.learn("s1", ["tea"])
        assert predictor.summary().experiment == summary.experiment
    for settings in ({"holdout": 0.5}, ARMS):
        with Predictor(state=tmp_path, **settings) as predictor:
            predictor.process(
                [close(None, "s1", items=["tea"]), close(None, "s2", items=["jam"], backfill=True)]
            )
            assert sum(arm.subjects for arm in predictor.summary().experiment.arms.values()) == 1


def test_the_figures_survive_a_rebalance_and_a_kill(cluster):
    events, figures = visits()
    cluster.start_ready("a", *FLAGS)
    client = Client(cluster.workers[0].port)
    assert (
        client.call("POST", "/v1/catalogue", [{"item": i, "price": p} for i, p in PRICES.items()])[
            0
        ]
        == 200
    )
    cluster.send(events[:700])
    second = cluster.start("b", *FLAGS)
    eventually(lambda: second.is_ready() and second.partitions())
    cluster.send(events[700:1400])
    cluster.workers[0].process.kill()
    cluster.send(events[1400:])
    cluster.await_handled(len(events))
    assert_figures(Client(second.port).call("GET", "/v1/accuracy")[1]["experiment"], figures)


def test_arms_of_the_wrong_size_get_a_warning():
    predictor = Predictor(holdout=0.5)
    browsers = (f"s{number}" for number in range(200))
    predictor.process(shown("1", who) for who in browsers if predictor.recommend(who).arm == "main")
    assert "The arm holdout has 0 of" in predictor.summary().experiment.warning


def simulated_lead(seed, subjects, lift):
    """Subjects differ widely in how often they come, so their baskets are far from independent."""
    draw = np.random.default_rng(seed)
    experiment = Experiment((ArmDesign("main", 0.5, ""), ArmDesign("b", 0.5, "")))
    for name, factor in (("main", 1), ("b", 1 + lift)):
        sums = experiment.sums[name] = ArmSums(subjects)
        for baskets in draw.poisson(draw.gamma(2, 2 * factor, subjects)).tolist():
            sums.change(Outcomes(), Outcomes(items=10 * baskets))
    return experiment.result().arms["b"].versus_control.items_per_subject


def test_identical_arms_differ_about_once_in_twenty_and_a_small_lift_is_found():
    leads = [simulated_lead(seed, 300, 0) for seed in range(400)]
    assert 10 <= sum(not lead.low <= 0 <= lead.high for lead in leads) <= 30
    lead = simulated_lead(0, 20_000, 0.05)
    assert 0 < lead.low < 0.05 * 40 < lead.high
