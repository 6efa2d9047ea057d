import time

import pytest

from nextevent import Predictor
from tests.support.events import DAY, START, add, close, event, shop_for


@pytest.fixture
def predictor():
    with Predictor(k=1, prior="none") as made:
        yield made


def known(predictor, subject="ann"):
    return {entry.item for entry in predictor.recommend(subject, top=100)}


def test_no_basket_helps_predict_itself(predictor):
    outputs = predictor.process(shop_for("xy", "first") + shop_for("xy", "second"))
    assert [basket.accuracy["main"].avg_correct for basket in outputs.accuracy] == [0, 1]


def test_a_step_is_judged_by_the_list_that_was_served(predictor):
    outputs = predictor.process([add("x"), close("other", items=["x", "y"]), add("y"), close()])
    assert outputs.accuracy[0].accuracy["main"].hit_rate == 0


def test_a_close_with_items_and_no_adds_is_history(predictor):
    outputs = predictor.process([close(items=["x"])])
    assert (outputs.recommendations, outputs.accuracy, known(predictor)) == ([], [], {"x"})


def test_the_items_of_a_close_are_what_is_learned(predictor):
    predictor.process([add("x"), close(items=["y"])])
    assert known(predictor) == {"y"}


def test_an_item_leaves_when_its_quantity_is_used_up(predictor):
    removal = event("item-removed", basket="b", item="x", quantity=0.15)
    outputs = predictor.process([add("x", quantity=0.1), add("x", quantity=0.2), removal, removal])
    assert [record.step for record in outputs.recommendations] == [1, 1, 1, 0]


@pytest.mark.parametrize(("idle", "learned"), [(14 * DAY - 1, {"x"}), (14 * DAY, set())])
def test_a_basket_is_abandoned_after_fourteen_idle_days(predictor, idle, learned):
    predictor.process([add("x", time=START), close(time=START + idle)])
    assert known(predictor) == learned


def test_a_retracted_basket_is_not_learned_again_when_its_close_is_redelivered(predictor):
    predictor.process(
        [close(items=["x"]), event("basket-retracted", basket="b"), close(items=["x"])]
    )
    assert known(predictor) == set()


def test_a_generated_basket_id_avoids_the_subjects_own(predictor):
    predictor.process([close("auto-2", items=["x"]), add("y", None), close(None)])
    assert known(predictor) == {"x", "y"}


def test_record_ids_are_distinct_and_repeatable():
    events = [add("x"), add("x"), add("y"), close(), add("x", "c"), add("x", subject="bob")]

    def ids():
        outputs = Predictor().process(events)
        return [record.id for record in (*outputs.recommendations, *outputs.accuracy)]

    assert ids() == ids()
    assert len(set(ids())) == 6


def test_the_default_limits_hold(predictor):
    outputs = predictor.process(add(str(number)) for number in range(2001))
    assert [(r.reason, r.origin) for r in outputs.rejected] == [("basket-full", "event 2001")]
    predictor.process(add("x", f"b{number}", "bob") for number in range(21))
    predictor.process(close(f"b{number}", "cy", items=["x"]) for number in range(2001))
    assert predictor.summary().dropped == {"too-many-open": 1, "too-old": 1}
    assert predictor.recommend("cy")[0].because.support == 2000


def test_an_idle_subject_is_forgotten_whether_or_not_it_returns():
    with Predictor(prior="none", forget_after="30d") as predictor:
        then = time.time() * 1000 - 31 * DAY
        predictor.process(close(subject=who, items=["x"], time=then) for who in ("ann", "bob"))
        predictor.process([close(subject="cy", items=["x"], time=then + 2 * DAY)])
        predictor.process([close("next", items=["y"])])
        assert [known(predictor, who) for who in ("ann", "bob", "cy")] == [{"y"}, set(), {"x"}]
        assert predictor.summary().subjects == 2


def test_one_wrong_clock_does_not_make_everybody_idle():
    with Predictor(prior="none", forget_after="30d") as predictor:
        predictor.process([close(items=["x"], time=0)])
        predictor.process(
            [add("x", subject="bob", time=DAY), add("x", subject="cy", time=9999 * DAY)]
        )
        assert known(predictor) == {"x"}


@pytest.mark.parametrize("profile", ["retail", "clinical"])
@pytest.mark.parametrize("kind", ["basket-retracted", "basket-abandoned", "item-removed"])
def test_an_event_that_changes_nothing_creates_no_subject(profile, kind):
    predictor = Predictor(profile=profile)
    predictor.learn("ann", ["salsa"])
    predictor.erase("ann")
    predictor.process([event(kind, "ann", "b", item="salsa", time=1)])
    assert predictor.summary().subjects == 0
    assert not any(b"ann" in value for _, value in predictor._runtime.store.scan())
