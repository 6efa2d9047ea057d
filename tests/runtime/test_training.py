"""A model that is switched on late is trained from the histories, as if it had been there.

The reference is a model that was there: it got the same baskets live, add by add, in time order.
Equal weights show that the training saw nothing of the future.
"""

import logging
import random

import numpy as np
import pytest

from nextevent import Predictor
from nextevent.core.questions import Request
from nextevent.runtime import training
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.shard import Shard
from nextevent.settings.loading import load_settings
from tests.support.commands import eventually
from tests.support.events import DAY, HOUR, START, add, batch, close, shop_for
from tests.support.server import Client, serve_in_process

ROUTE = [f"aisle {number}" for number in range(12)]


def orders(count=80, subjects=8):
    """Everyone walks the aisles in the same order. Each is its subject, its items and its time."""
    draw = random.Random(0)
    starts = (draw.randrange(8) for _ in range(count))
    return [
        (f"s{draw.randrange(subjects)}", ROUTE[start : start + 4], START + number * 7 * HOUR)
        for number, start in enumerate(starts)
    ]


def live(some):
    return [e for who, items, time in some for e in shop_for(items, str(time), who, time=time)]


def backfill(state, some, **settings):
    """Customer by customer, as many exports are."""
    with Predictor(state=state, **settings) as predictor:
        for who, items, time in sorted(some, key=lambda order: order[0]):
            predictor.learn(who, items, time=time)


def weights_in(runtime):
    """All that have taken a step, end to end."""
    stored = sorted(runtime.shard.learned.stored_form().items())
    sets = [each for _, each in stored if isinstance(each, tuple | list) and each[0]]
    rows = (row for _, by_feature in sets for row in by_feature.values())
    return np.frombuffer(b"".join(rows), "<f4")


def assert_same_weights(one, other):
    assert len(weights_in(other._runtime))
    np.testing.assert_allclose(weights_in(one._runtime), weights_in(other._runtime), atol=1e-4)


@pytest.fixture
def trainings(caplog):
    caplog.set_level(logging.INFO, training.log.name)
    return lambda: [record for record in caplog.records if record.message == "trained"]


@pytest.mark.parametrize(
    "chosen",
    [
        {"model": "blend"},
        {"shadow": ["blend prior=none"]},
        {"arm": ["b=0.5:blend"]},
        {"score_placement": ["discover", "due"]},
    ],
    ids=str,
)
def test_switched_on_late_it_has_the_weights_of_one_that_learned_all_along(tmp_path, chosen):
    backfill(tmp_path, orders())
    with Predictor(state=tmp_path, **chosen) as late, Predictor(**chosen) as all_along:
        all_along.process(live(orders()))
        assert_same_weights(late, all_along)
        summary = late.summary()
    assert (summary.events, summary.baskets, summary.placements) == (80, 80, {})
    assert not any(each.steps for each in summary.accuracy.values())


def test_a_blend_learns_from_baskets_that_come_whole(trainings):
    with Predictor(model="blend") as whole, Predictor(model="blend") as by_adds:
        for who, items, time in orders():
            whole.learn(who, items, time=time)
        by_adds.process(live(orders()))
        assert_same_weights(whole, by_adds)
    assert not trainings()


def test_a_placement_is_trained_once_before_its_first_answer(tmp_path, trainings):
    question = {"subject": "s0", "placement": "due", "time": START + 30 * DAY}
    with Predictor(score_placement=["due"]) as all_along:
        all_along.process(live(orders()))
        expected = {each.item: each.score for each in all_along.recommend(**question)}
    # In time order, since the scores also read the trends, whose clock follows the stream.
    with Predictor(state=tmp_path) as without:
        without.process(live(orders()))
    for _ in range(2):
        with Predictor(state=tmp_path) as late:
            found = {each.item: each.score for each in late.recommend(**question)}
        assert found and found == pytest.approx(expected, abs=1e-4)
    assert len(trainings()) == 1


@pytest.mark.parametrize("was_a_blend", [False, True])
def test_after_a_restore_it_is_trained_unless_the_backup_has_its_weights(
    nextevent, tmp_path, trainings, was_a_blend
):
    with Predictor(state=tmp_path / "old", **{"model": "blend"} if was_a_blend else {}) as old:
        old.process(live(orders()))
    nextevent("backup", tmp_path / "backup", "--state", tmp_path / "old")
    nextevent("restore", tmp_path / "backup", "--state", tmp_path / "new")
    with Predictor(state=tmp_path / "new", model="blend") as new, Predictor(model="blend") as other:
        other.process(live(orders()))
        assert_same_weights(new, other)
    assert len(trainings()) == (not was_a_blend)


def test_the_blend_for_timelines_is_trained_too(tmp_path):
    chosen = {"profile": "clinical", "min_subjects": 2}
    events = [
        add(item, None, f"p{number}", time=time + step)
        for number, (_, items, time) in enumerate(orders(30))
        for step, item in enumerate(items)
    ]
    with Predictor(state=tmp_path, **chosen) as before:
        before.process(events)
    with (
        Predictor(state=tmp_path, model="blend", **chosen) as late,
        Predictor(model="blend", **chosen) as all_along,
    ):
        all_along.process(events)
        assert_same_weights(late, all_along)


def test_the_old_model_serves_meanwhile_and_a_stop_midway_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_STEP_SECONDS", 0)
    settings = load_settings({"model": "blend", "prior": "none"})
    backfill(tmp_path, orders())
    last = ("s0", ROUTE[:3], START + 99 * DAY)
    with Embedded(settings, tmp_path, "serving") as runtime:
        while runtime.shard.share_trained < 0.5:
            runtime.maintain()
        assert 0 < runtime.shard.share_ready < 1
        assert b'"model":"blend' not in runtime.shard.answer(Request("s0", []))
        assert len(runtime.process(batch(live([last]))).decoded().recommendations) == 3
        assert not len(weights_in(runtime))

    with Predictor(state=tmp_path) as late, Predictor(model="blend", prior="none") as all_along:
        all_along.process(live([*orders(), last]))
        assert_same_weights(late, all_along)
        assert late.recommend("s0").model.startswith("blend")


def test_a_server_trains_a_placement_when_it_is_first_asked_for(tmp_path, trainings):
    def calls(client):
        eventually(lambda: "degraded" not in client.recommend(subject="s0", placement="due"))
        assert len(trainings()) == 1

    backfill(tmp_path, orders())
    serve_in_process(calls, state=tmp_path)._runtime.close()


def test_only_a_sample_is_read_and_no_one_subject_fills_it(tmp_path, monkeypatch, trainings):
    """A subject takes at least 4,000 bytes, so at most 50 of the 300 fit. The busy one cannot."""
    monkeypatch.setattr(training, "SAMPLE_BYTES", 200_000)
    some = [(f"s{number}", items, time) for number, (_, items, time) in enumerate(orders(300))]
    backfill(tmp_path, [*some, *(("busy", items, time) for _, items, time in orders(60))])
    read = []

    def busy_first(shard):
        for subject in sorted(Shard.stored_subjects(shard), key=lambda each: each.id != "busy"):
            read.append(subject.id)
            yield subject

    with Embedded(load_settings({"shadow": ["blend prior=none"]}), tmp_path, "serving") as runtime:
        trainer = training.Trainer(runtime.engine, busy_first)
        while not trainer.step([runtime.shard]):
            pass
        assert not runtime.shard.untrained
    assert 30 < len(read) <= 51 and trainings()[0].events == len(read) - 1


def test_workers_train_once_and_keep_it(cluster):
    events = [close(str(time), who, items=items, time=time) for who, items, time in orders(400, 24)]
    (worker,) = cluster.start_ready("a")
    cluster.send(events)
    cluster.await_handled(len(events))
    assert worker.stop() == 0

    chosen = {"model": "blend", "prior": "none"}
    question = {"subject": "s0", "items": ROUTE[4:5]}
    with Predictor(**chosen) as all_along:
        all_along.process(events)
        expected = {each.item: each.score for each in all_along.recommend(**question)}
    for name, is_trained_now in (("b", True), ("c", False)):
        (worker,) = cluster.start_ready(name, "--model", "blend", "--prior", "none")
        ask = Client(worker.port).recommend
        eventually(lambda ask=ask: ask(**question)["model"].startswith("blend"))
        found = {each["item"]: each["score"] for each in ask(**question)["items"]}
        assert found == pytest.approx(expected, abs=1e-4)
        assert bool(worker.logged("trained")) == is_trained_now
        assert worker.stop() == 0
    assert not any(each["accuracy"]["main"]["steps"] for each in cluster.totals())


@pytest.mark.thorough
def test_two_workers_train_at_once_and_both_serve_what_they_learned(cluster):
    events = [close(str(time), who, items=items, time=time) for who, items, time in orders(400, 24)]
    first = cluster.start_ready("a")
    cluster.send(events)
    cluster.await_handled(len(events))
    cluster.stop_together(first)

    chosen = {"model": "blend", "prior": "none"}
    workers = cluster.start_ready("bc", "--model", "blend", "--prior", "none")
    with Predictor(**chosen) as all_along:
        all_along.process(events)
        for worker, subject in zip(workers * 4, (f"s{n}" for n in range(8)), strict=True):
            question = {"subject": subject, "items": ROUTE[4:5]}

            def by_the_owners_blend(worker=worker, question=question):
                answer = Client(worker.port).recommend(**question)
                is_whole = answer["model"].startswith("blend") and not answer.get("degraded")
                return is_whole and answer["items"]

            expected, found = all_along.recommend(**question)[0], eventually(by_the_owners_blend)[0]
            assert found["item"] == expected.item
            assert found["score"] == pytest.approx(expected.score, abs=0.15)
