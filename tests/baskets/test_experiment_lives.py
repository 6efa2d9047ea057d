"""A subject is in an experiment once, and what has ended can still be read."""

import time
from datetime import UTC, datetime

import pytest

from nextevent import Predictor
from nextevent.core.accuracy import dates
from nextevent.core.accuracy.accuracy import ZERO
from nextevent.core.accuracy.experiment import ArmDesign
from nextevent.core.accuracy.totals import Totals, combined
from nextevent.core.domain import domain_of
from nextevent.core.records import Sales
from nextevent.core.subjects.exposure import Outcomes
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Stored
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import ModelSettings, SubjectSettings
from nextevent.state import codec
from tests.baskets.test_experiments import (
    ARMS,
    FLAGS,
    PRICES,
    assert_figures,
    priced,
    shown,
    visits,
)
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import add, close, event, shop_for
from tests.support.server import Client

DAY = 86_400
OTHER_ARMS = {"holdout": 0.5, "arm": []}
NO_ARMS = {"holdout": 0, "arm": []}
SUBJECTS = [f"s{n}" for n in range(40)]


@pytest.fixture
def clock(monkeypatch):
    """The seconds by which experiments and periods are dated, as a list of one."""
    seconds = [int(time.time())]
    monkeypatch.setattr(dates, "now", lambda: seconds[0])
    return seconds


def everyone_orders(state, **settings):
    with Predictor(state=state, **settings) as predictor:
        predictor.process(e for who in SUBJECTS for e in shop_for(["tea"], None, who))
        return predictor.summary()


def size_of(experiment):
    """Its subjects and their items."""
    arms = [arm for arm in experiment.arms.values() if arm.subjects]
    items = sum(arm.subjects * arm.items_per_subject.value for arm in arms)
    return sum(arm.subjects for arm in arms), round(items)


def test_the_length_of_the_lists_does_not_end_an_experiment(tmp_path):
    everyone_orders(tmp_path, **ARMS)
    summary = everyone_orders(tmp_path, top=6, **ARMS)
    assert size_of(summary.experiment) == (40, 80) and not summary.earlier_experiments


def test_an_experiment_that_ends_is_kept_with_its_dates(tmp_path, clock, nextevent):
    state, start = tmp_path / "state", clock[0]
    first = everyone_orders(state, **ARMS).experiment
    for settings in (OTHER_ARMS, NO_ARMS, ARMS):
        clock[0] += 10 * DAY
        summary = everyone_orders(state, **settings)
        assert (summary.experiment is None) == (settings is NO_ARMS)
    kept = summary.earlier_experiments
    assert [list(each.arms) for each in kept] == [["holdout", "b", "main"], ["holdout", "main"]]
    assert kept[0].arms == first.arms
    days = [datetime.fromtimestamp(start + n * DAY, UTC) for n in (0, 10, 10, 20)]
    assert [date for each in kept for date in (each.started, each.ended)] == days
    # The same arms, long after, are another experiment.
    assert size_of(summary.experiment) == (40, 40)

    assert nextevent("backup", tmp_path / "backup", "--state", state).status == 0
    assert nextevent("restore", tmp_path / "backup", "--state", tmp_path / "new").status == 0
    assert everyone_orders(tmp_path / "new", **ARMS).earlier_experiments == kept


def test_arms_that_come_back_soon_resume_their_experiment(tmp_path):
    for settings in (ARMS, OTHER_ARMS, NO_ARMS, {"holdout": 0.3, "arm": []}, ARMS):
        summary = everyone_orders(tmp_path, **settings)
    assert size_of(summary.experiment) == (40, 80) and summary.experiment.ended is None
    assert list(map(size_of, summary.earlier_experiments)) == [(40, 40)] * 2


def test_every_earlier_model_is_kept_with_its_dates(tmp_path, clock):
    for k in range(1, 14):
        clock[0] += DAY
        periods = everyone_orders(tmp_path, k=k, prior="none").earlier_periods
    assert [each.accuracy["main"].baskets for each in periods] == [40] * 12
    assert periods[0].model == "adjusted-confidence k=1 prior=none"
    assert {(each.ended - each.started).days for each in periods[1:]} == {1}


def test_the_chosen_k_outlives_a_longer_list_and_a_restore():
    totals = Totals(model=ModelSettings(k="auto"))
    totals.k_selector.leader = "k=1"
    totals.note_model(ModelSettings(k="auto", top=6))
    assert totals.k_selector.leader == totals.remainder().k_selector.leader == "k=1"


def assert_same(one, other):
    for name, arm in one.arms.items():
        twin = other.arms[name]
        assert (arm.subjects, arm.lists) == (twin.subjects, twin.lists)
        for figure in ("items_per_subject", "revenue_per_subject"):
            mine, its = getattr(arm, figure), getattr(twin, figure)
            assert mine.low and (mine.value, mine.low) == pytest.approx((its.value, its.low))


def experiment_after(events):
    predictor = priced(**ARMS)
    predictor.process(events)
    return predictor.summary().experiment


def test_an_erased_subject_leaves_the_experiment_and_may_return_as_a_new_one():
    events, _ = visits()
    gone = SUBJECTS[:20]
    returns = [close("again", "s3", items=["jam"])]
    erasures = [event("subject-erased", who) for who in gone]
    never = [each for each in events if each["subject"] not in gone]
    assert_same(experiment_after(events + erasures + returns), experiment_after(never + returns))


def test_a_restore_takes_out_a_subject_that_was_erased_since(tmp_path, nextevent):
    state = tmp_path / "state"
    everyone_orders(state, **ARMS)
    assert nextevent("backup", tmp_path / "backup", "--state", state).status == 0
    with Predictor(state=state, **ARMS) as predictor:
        predictor.erase("s1")
    assert nextevent("restore", tmp_path / "backup", "--state", state, "--yes").status == 0
    with Predictor(state=state, **ARMS) as predictor:
        assert size_of(predictor.summary().experiment) == (39, 39)


def test_a_refund_comes_off_at_the_price_that_was_paid():
    predictor = priced(arm=["b=1:support"])
    predictor.process([shown("due-1"), add("tea", list="due-1", quantity=2), add("jam"), close()])
    predictor.process([close("c", items=["milk"]), close("old", items=["tea"], backfill=True)])
    predictor.update_catalogue([{"item": "tea", "price": 100}])
    predictor.retract("ann", "b")
    predictor.retract("ann", "old")
    summary = predictor.summary()
    arm = summary.experiment.arms["b"]
    assert (arm.items_per_subject.value, arm.revenue_per_subject.value) == (1, PRICES["milk"])
    assert arm.lists == summary.lists["due"] == Sales(1, 1, 0.0)


def guests_who_log_in():
    """Events in which each shopper is first a guest, and the figures of the people behind them."""
    events, figures = visits()
    guests = [close("early", f"guest of {who}", items=["jam"]) for who in figures]
    refunded = [close("wrong", f"guest of {who}", items=["tea"]) for who in figures]
    merges = [event("subjects-merged", f"guest of {who}", into=who) for who in figures]
    refunds = [event("basket-retracted", who, basket="wrong") for who in figures]
    for own in figures.values():
        own += 1, PRICES["jam"], 0, 0, 1
    return [*guests, *refunded, *events, *merges], refunds, figures


def test_a_guest_who_logs_in_is_one_subject(servers):
    events, refunds, figures = guests_who_log_in()
    client = Client(servers.start(*FLAGS).port)
    client.ok("POST", "/v1/catalogue", [{"item": i, "price": p} for i, p in PRICES.items()])
    client.post(events + refunds)
    assert_figures(client.ok("GET", "/v1/accuracy")["experiment"], figures)


@pytest.mark.thorough
def test_merges_across_partitions_a_restore_and_a_change_lose_nothing(cluster, nextevent, tmp_path):
    events, refunds, figures = guests_who_log_in()
    (worker,) = cluster.start_ready("a", *FLAGS)
    listings = [{"item": i, "price": p} for i, p in PRICES.items()]
    Client(worker.port).ok("POST", "/v1/catalogue", listings)
    cluster.send(events)

    def totals():
        return Client(worker.port).ok("GET", "/v1/accuracy")

    cluster.await_handled(len(events))
    eventually(lambda: totals()["subjects"] == len(figures))
    assert nextevent("backup", tmp_path / "backup", *cluster.flags).status == 0
    with Cluster(cluster.broker, tmp_path, partitions=3) as restored:
        assert nextevent("restore", tmp_path / "backup", *restored.flags).status == 0
        (worker,) = restored.start_ready("b", *FLAGS)
        restored.send(refunds)
        restored.await_handled(len(events) + len(refunds))
        assert_figures(totals()["experiment"], figures)
        assert worker.stop() == 0
        (worker,) = restored.start_ready("b", "--holdout", "0.5", "--arm", "c=0.1:support")
        (kept,) = totals()["earlier_experiments"]
        assert_figures(kept, figures)


A, B = ((ArmDesign("main", 1.0, model),) for model in "ab")


def order(totals, subject):
    totals.experiment.count(subject, Outcomes(items=1), totals.ended_experiments)
    totals.count({"main": Scorecard(steps=1, correct=1)}, {}, subject)


def new_shopper(name):
    domain = domain_of(SubjectSettings())
    return domain.subject(name, Stored(domain, Vocabulary(), 1))


def test_a_rolling_deploy_and_then_a_restore_count_nobody_twice(clock):
    """One partition moves to a new worker, back to an old one, and on. The other moves once."""
    ann, bob = (new_shopper(name) for name in ("ann", "bob"))
    parts = Totals(), Totals()
    for totals, subject, designs in zip(parts, (ann, bob), ((A, B, A, B), (A, B)), strict=True):
        for design in designs:
            clock[0] += 60
            totals.note_design(design)
            totals.note_model(ModelSettings(k=1 + (design == B)))
            order(totals, subject)
    whole = codec.TOTALS.decode(codec.TOTALS.encode(combined(parts)))
    shards = whole, whole.remainder()
    order(shards[0], ann)
    order(shards[1], bob)

    whole = combined(shards)
    summary = whole.summary()
    assert size_of(summary.experiment) == (2, 5) and summary.experiment.arms["main"].model == "b"
    assert list(map(size_of, summary.earlier_experiments)) == [(2, 3)]
    assert (summary.accuracy["main"].baskets, whole.tallies["main"].leads[ZERO].subjects) == (4, 2)
    earlier = [(each.model[-3:], each.accuracy["main"].baskets) for each in summary.earlier_periods]
    assert sorted(earlier) == [("k=1", 1), ("k=1", 2), ("k=2", 1)]


def test_a_look_in_the_middle_of_a_change_keeps_both_experiments(clock):
    parts = Totals(), Totals()
    for totals in parts:
        totals.note_design(A)
        order(totals, new_shopper("ann"))
    clock[0] += 60
    parts[1].note_design(B)
    summary = combined(parts).summary()
    assert summary.experiment.arms["main"].model == "b"
    assert list(map(size_of, summary.earlier_experiments)) == [(2, 2)]
    assert parts[0].experiment.ended is None and parts[0].experiment.sums["main"].subjects == 1
