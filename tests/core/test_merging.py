from nextevent import Predictor
from tests.support.events import START, add, close, event, shop_for

MERGE = event("subjects-merged", "guest", into="ann")


def stored(predictor, subject="ann"):
    return predictor._runtime.shard.cache.for_reading(subject).export()


def test_a_merge_gives_what_one_subject_would_have_had(tmp_path):
    def events(guest):
        baskets = [("ann", "ab"), (guest, "bcd"), ("ann", "ad"), (guest, "cb")] * 10
        return [
            close(f"b{n}", subject, items=list(items), time=START + n)
            for n, (subject, items) in enumerate(baskets)
        ] + [add("c", "cart", guest, time=START + 99)]

    chosen = {"half_life": 3, "max_history": 33}
    with Predictor(state=tmp_path, **chosen) as merged:
        merged.process([*events("guest"), MERGE])
    with Predictor(state=tmp_path, **chosen) as merged, Predictor(**chosen) as single:
        single.process(events("ann"))
        assert stored(merged).baskets == stored(single).baskets
        assert merged.recommend("ann", ["c"]) == single.recommend("ann", ["c"])
        assert merged.recommend("guest") == single.recommend("guest")
        assert merged.summary().subjects == 1
        assert merged.process(shop_for("b", "cart")).accuracy[0].steps == 2


def test_equal_ids_keep_both_past_baskets_and_unite_open_ones():
    predictor = Predictor()
    for subject, item in (("guest", "g"), ("ann", "a")):
        predictor.process(
            [
                *shop_for(item, "1", subject, time=START),
                add(item, "cart", subject),
                add("x", "cart", subject),
            ]
        )
    predictor.process([MERGE])
    assert [(b.basket, b.items) for b in stored(predictor).baskets] == [
        ("1", ("a",)),
        ("1~2", ("g",)),
    ]
    assert [cart.quantities for cart in stored(predictor).open_baskets] == [
        {"g": 1, "x": 2, "a": 1}
    ]


def test_merging_nobody_or_into_oneself_changes_nothing():
    predictor = Predictor()
    predictor.process([add("x"), MERGE, event("subjects-merged", into="ann")])
    assert (predictor.summary().subjects, predictor.summary().ignored) == (
        1,
        {"unknown-subject": 2},
    )


def test_an_undated_basket_keeps_its_place_and_the_others_are_in_order_of_time():
    predictor = Predictor()
    days = {"ann": {"a": 1, "b": None, "e": 5}, "guest": {"c": None, "d": 3, "f": None}}
    for subject, own in days.items():
        for name, day in own.items():
            predictor.process([close(name, subject, items=["x"], time=day and START + day)])
    predictor.process([MERGE])
    assert "".join(basket.basket for basket in stored(predictor).baskets) == "abcdef"
