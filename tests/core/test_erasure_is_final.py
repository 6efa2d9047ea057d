"""No date and no id stops an erasure, and nothing from before one brings a subject back."""

import time

import pytest

from nextevent import Predictor
from tests.support.events import DAY, START, add, batch, close, event

MINUTE = 60_000
YEAR_2099 = 4_070_908_800_000


def now():
    return int(time.time() * 1000)


@pytest.fixture
def shop():
    with Predictor(prior="none") as predictor:
        yield predictor


def baskets(predictor, subject="ann"):
    held = predictor._runtime.shard.cache.for_reading(subject).export()
    return {basket.basket: "".join(basket.items) for basket in held.baskets}


def from_a_file(predictor, *events):
    predictor._runtime.process(batch(events, is_live=False))


def erasure(subject="ann", **fields):
    return event("subject-erased", subject, **fields)


def merge(guest="guest", into="ann", **fields):
    return event("subjects-merged", guest, into=into, **fields)


def test_a_date_in_2099_does_not_switch_an_id_off(shop):
    from_a_file(shop, close("1", items=["x"], time=YEAR_2099), erasure(time=START))
    shop.process([close("2", items=["y"], time=START + DAY)])
    assert baskets(shop) == {"2": "y"}
    shop.process([erasure(time=START + 2 * DAY)])
    assert baskets(shop) == {}
    from_a_file(shop, close("1", items=["x"], time=YEAR_2099))
    assert baskets(shop) == {}


def test_an_erasure_dated_2099_erases_and_lets_the_id_be_used_again(shop):
    shop.process([close("1", items=["x"]), erasure(time=YEAR_2099)])
    assert baskets(shop) == {}
    shop.process([close("2", items=["y"], time=now() + MINUTE)])
    assert baskets(shop) == {"2": "y"}


@pytest.mark.parametrize("earlier", [erasure(), erasure(id="e"), merge("ann", "bob")])
@pytest.mark.parametrize("fields", [{"time": -MINUTE}, {"id": "order"}, {"id": "e", "time": 0}])
def test_a_new_erasure_always_erases(shop, earlier, fields):
    shop.process([close("1", items=["x"]), earlier, close("2", items=["y"], id="order")])
    assert baskets(shop) == {"2": "y"}
    shop.process(
        [erasure(**fields | ({"time": now() + fields["time"]} if "time" in fields else {}))]
    )
    assert baskets(shop) == {}


@pytest.mark.parametrize(
    "older", [merge(time=START + 2 * DAY), close("2", items=["y"], time=START + 2 * DAY)]
)
@pytest.mark.parametrize("when", [{}, {"time": START + 3 * DAY}])
def test_nothing_from_before_an_erasure_brings_a_subject_back(shop, older, when):
    shop.process([close("1", who, items=["x"], time=START) for who in ("ann", "guest")])
    shop.process([erasure(**when), older])
    assert baskets(shop) == {}
    assert shop.summary().ignored == {"erased": 1}


def test_an_undated_export_does_not_bring_back_one_who_was_erased_live(shop):
    from_a_file(shop, close("1", items=["x"]))
    shop.erase("ann")
    from_a_file(shop, close("1", items=["x"]))
    assert baskets(shop) == {}
    shop.learn("ann", ["y"], basket="2")
    assert baskets(shop) == {"2": "y"}


def test_a_guests_late_basket_joins_the_subject_once_under_an_id_of_its_own(shop):
    own = [close("1", items=["a"], time=START), close("2", items=["b"], time=START + 1)]
    early = close("1", "guest", items=["g"], time=START + 3)
    late = [add("h", "2", "guest", time=START + 2), close("2", "guest", time=START + 2)]
    shop.process([*own, early, merge(time=START + 4), *late, early, *late])
    assert baskets(shop) == {"1": "a", "2": "b", "1~2": "g", "2~2": "h"}
    assert shop.summary().subjects == 1


def test_a_late_close_and_a_late_refund_find_the_baskets_that_moved(shop):
    shop.process([close("1", who, items=[who[0]], time=START) for who in ("ann", "guest")])
    shop.process([add("x", "2", "guest", time=START + 1), merge(time=START + 9)])
    shop.process(
        [close("2", "guest", time=START + 2), event("basket-retracted", "guest", "1", time=START)]
    )
    assert baskets(shop) == {"1": "a", "2": "x"}


def test_what_is_late_follows_a_chain_of_merges_and_ends_at_an_erasure(shop):
    def late(basket):
        return close(basket, "guest", items=["y"], time=START)

    shop.process([close(who, who, items=["x"], time=START) for who in ("guest", "other")])
    shop.process([merge(time=START + 1), merge("ann", "bob", time=START + 3)])
    shop.process([late("1"), merge("other", "ann", time=START + 2)])
    assert baskets(shop, "bob").keys() == {"guest", "other", "1"}
    shop.process([erasure("bob"), late("2")])
    assert shop.summary().subjects == 0


def test_after_its_merge_a_device_can_be_a_new_guest(shop):
    shop.process([close("1", "guest", items=["x"]), merge(), close("2", "guest", items=["y"])])
    assert (baskets(shop), baskets(shop, "guest")) == ({"1": "x"}, {"2": "y"})


def test_an_undated_event_follows_its_basket_through_a_merge(shop):
    order = close("1", "guest", items=["x"])
    shop.process([order, add("y", "2", "guest"), merge(), close("2", "guest"), order])
    assert (baskets(shop), shop.summary().subjects) == ({"1": "x", "2": "y"}, 1)


def test_an_order_that_comes_again_under_the_new_name_counts_once(shop):
    order = {"items": ["x"], "id": "order:1"}
    shop.process([close(None, "guest", **order), merge(), close(None, "ann", **order)])
    assert len(baskets(shop)) == 1


def test_a_merge_dated_2099_does_not_capture_the_guests_later_orders(shop):
    from_a_file(shop, close("1", "guest", items=["x"]), merge(time=YEAR_2099))
    shop.process([close("2", "guest", items=["y"], time=now() + MINUTE)])
    assert baskets(shop, "guest") == {"2": "y"}


def test_a_retry_with_only_its_basket_id_brings_nobody_back(shop):
    shop.learn("ann", ["x"], basket="order 1")
    shop.erase("ann")
    shop.learn("ann", ["x"], basket="order 1")
    assert shop.summary().subjects == 0


@pytest.mark.parametrize("is_library", [True, False])
def test_undated_orders_keep_a_customer_from_being_idle(tmp_path, monkeypatch, is_library):
    with Predictor(state=tmp_path, prior="none") as predictor:
        predictor.learn("ann", ["x"], basket="1", time=now() - 360 * DAY)
        if is_library:
            predictor.learn("ann", ["y"], basket="2")
        else:
            predictor.process([close("2", items=["y"])])
    start = time.time()
    with Predictor(state=tmp_path, forget_after="1y") as predictor:
        for days, held in ((6, 2), (366, 0)):
            monkeypatch.setattr(time, "time", lambda days=days: start + days * 86_400)
            predictor.process([add("z", subject="bob")])
            assert len(baskets(predictor)) == held


@pytest.mark.parametrize("first_day", [START, now() - 30 * DAY], ids=["old", "recent"])
@pytest.mark.parametrize(
    "wrong", [lambda t: t + 800 * DAY, lambda t: t // 1000, lambda t: t - 8000 * DAY]
)
@pytest.mark.parametrize("is_live", [True, False])
def test_no_one_date_erases_anybody(first_day, wrong, is_live):
    customers = [f"c{number}" for number in range(12)]
    events = [
        close(f"day {day}", who, items=["x"], time=first_day + day * DAY)
        for day in range(3)
        for who in customers
    ]
    for who in ("c0", "newcomer"):
        events.insert(24, close("odd", who, items=["x"]) | {"time": wrong(first_day + DAY)})
    with Predictor(prior="none", forget_after="1y") as predictor:
        for each in events:
            predictor._runtime.process(batch([each], is_live))
        assert all(len(baskets(predictor, who)) >= 3 for who in customers)
        assert "erased-subjects" not in predictor.summary().dropped


def test_in_an_old_file_the_idle_are_forgotten_once_the_others_have_moved_on():
    events = [close("1", "idle", items=["x"], time=START)]
    events += [close("1", f"c{n}", items=["x"], time=START + 400 * DAY) for n in range(12)]
    with Predictor(prior="none", forget_after="1y") as predictor:
        for each in events:
            from_a_file(predictor, each)
        assert (baskets(predictor, "idle"), predictor.summary().subjects) == ({}, 12)
