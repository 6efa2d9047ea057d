"""Attribution, arms, and the figures of an experiment."""

import random
from collections import Counter, defaultdict

import msgspec
import numpy as np
import pytest
from scipy import stats

from nextevent import InputError, Predictor
from nextevent.core.accuracy.assignment import Assignment
from nextevent.core.records import Sales
from nextevent.settings import EvaluationSettings
from nextevent.settings.arms import arms_of
from tests.support.commands import eventually
from tests.support.events import add, close, event
from tests.support.intervals import standard_errors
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
    predictor = priced(**ARMS, model="adjusted-confidence", k=1)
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
        beside_tea = predictor.recommend(subject, ["tea"], placement="together")
        assert bool(beside_tea) == (listed.arm != "holdout")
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


def visits(count=600, subjects=240):
    """The events, and by subject: the items, revenue, lists, adds and orders of each."""
    draw = random.Random(0)
    events, figures = [], defaultdict(lambda: np.zeros(5))
    for number in range(count):
        subject = f"s{draw.randrange(subjects)}"
        items = draw.sample(list(PRICES), draw.randrange(4))
        events.append(shown(f"due-{number}", subject, items=["tea"]))
        events += [add(item, str(number), subject, list=f"due-{number}") for item in items]
        events += [close(str(number), subject)] * bool(items)
        figures[subject] += len(items), sum(map(PRICES.get, items)), 1, "tea" in items, bool(items)
    return events, figures


def assert_figures(experiment, figures):
    """`experiment` is as in JSON."""
    by_arm = {
        arm: np.array([own for who, own in figures.items() if ASSIGNMENT.arm_of(who) == arm]).T
        for arm in ("holdout", "b", "main")
    }
    assert experiment["control"] == "holdout" and "warning" not in experiment
    for arm, (items, revenue, lists, adds, _) in by_arm.items():
        found = experiment["arms"][arm]
        assert found["subjects"] == len(items)
        for name, values in (("items_per_subject", items), ("revenue_per_subject", revenue)):
            assert found[name]["value"] == pytest.approx(values.mean())
        if arm == "holdout":
            assert found["lists"] == {"shown": 0, "adds": 0, "revenue": 0}
            continue
        assert found["lists"] == {
            "shown": lists.sum(),
            "adds": adds.sum(),
            "revenue": 4 * adds.sum(),
        }
        assert found["adds_per_list"]["value"] == pytest.approx(adds.sum() / lists.sum())
        control = by_arm["holdout"][1]
        lead = found["versus_control"]["revenue_per_subject"]
        assert lead["value"] == pytest.approx(revenue.mean() - control.mean())
        # Each arm is taken to vary at least as much as the subjects do within all of them.
        pooled = np.average(
            [each[1].var(ddof=1) for each in by_arm.values()],
            weights=[len(each[1]) - 1 for each in by_arm.values()],
        )
        variance = sum(max(pooled, each.var(ddof=1)) / len(each) for each in (revenue, control))
        orders = by_arm[arm][4].sum() + by_arm["holdout"][4].sum()
        margin = standard_errors(len(revenue) + len(control) + orders) * variance**0.5
        assert (lead["low"], lead["high"]) == pytest.approx(
            (lead["value"] - margin, lead["value"] + margin)
        )


def test_the_figures_are_those_of_the_subjects_and_survive_restarts(tmp_path):
    events, figures = visits()
    for start in range(0, len(events), 700):
        with priced(state=tmp_path, **ARMS) as predictor:
            predictor.process(events[start : start + 700])
            summary = predictor.summary()
    assert_figures(msgspec.to_builtins(summary.experiment), figures)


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
