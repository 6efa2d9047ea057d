"""`replaces`: an old item's history serves the new one, exactly, and it can be undone."""

import json
import random

import pytest

from nextevent import InputError, Predictor
from tests.support.events import DAY, START, event, shop_for

ITEMS = ["old", "older", "tea", "jam", "rye", "oil", "egg"]
SHOPPERS = [f"s{number}" for number in range(300)]
PLACEMENTS = ["next", "together"]


def orders(names):
    """The same baskets under other names. Some hold two ids of one product."""
    draw = random.Random(1)
    for number in range(700):
        items = [names.get(item, item) for item in draw.sample(ITEMS, 3)]
        time = START + number * DAY // 50
        subject = draw.choice(SHOPPERS)
        yield event("item-viewed", subject, item="tea", time=time)
        yield event("basket-closed", subject, f"b{number}", items=items, time=time)


def lists_of(predictor, cart="tea"):
    return [
        [
            (e.item, round(e.score, 6), e.because)
            for e in predictor.recommend(subject, [cart], placement=placement)
        ]
        for subject in (None, *SHOPPERS[:20])
        for placement in PLACEMENTS
    ]


def shop_with(names, **settings):
    predictor = Predictor(score_placement=["together"], **settings)
    predictor.process(orders(names))
    return predictor


def test_lists_are_as_if_the_new_id_had_always_been_bought_until_that_is_undone(
    tmp_path, nextevent
):
    renamed, unchanged = shop_with({"old": "new", "older": "new"}), shop_with({})
    with shop_with({}, state=tmp_path) as shop:
        shop.update_catalogue(
            [{"item": "new", "replaces": "old"}, {"item": "old", "replaces": "older"}]
        )
        assert lists_of(shop) == lists_of(renamed)
        assert lists_of(shop, cart="older") == lists_of(renamed, cart="new")
        # Old stock is still being sold, and the product in the middle leaves the catalogue.
        shop.delete_listing("old")
        for predictor, item in ((shop, "older"), (renamed, "new"), (unchanged, "older")):
            predictor.process(shop_for([item, "tea"], "late", "s1", time=START + 20 * DAY))
            predictor.process(
                [event("subjects-merged", "s2", into="s3"), event("subject-erased", "s4")]
            )
        assert lists_of(shop) == lists_of(renamed)
    assert nextevent("export", "--state", tmp_path, "--out", tmp_path / "all.jsonl").status == 0
    exported = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert {each.get("item") for each in exported} == {*ITEMS, None}
    with Predictor(state=tmp_path) as shop:
        assert lists_of(shop) == lists_of(renamed)
        shop.update_catalogue([{"item": "new", "replaces": None}, {"item": "old", "replaces": ""}])
        assert lists_of(shop) == lists_of(unchanged)


@pytest.mark.parametrize(
    ("listings", "message"),
    [
        ([{"item": "a", "replaces": "c"}], "cycle: 'a' replaces 'c' replaces 'b' replaces 'a'"),
        ([{"item": "d", "replaces": "d"}], "cycle: 'd' replaces 'd'"),
        ([{"item": "d", "replaces": "b"}], "'d' and 'c' both replace 'b'"),
    ],
)
def test_a_cycle_or_a_fork_changes_nothing(listings, message):
    shop = Predictor()
    shop.learn("ann", ["a"])
    shop.update_catalogue([{"item": "b", "replaces": "a"}, {"item": "c", "replaces": "b"}])
    with pytest.raises(InputError, match=message):
        shop.update_catalogue([{"item": "c", "available": False}, *listings])
    assert [each.item for each in shop.recommend("ann")] == ["c"]


def test_a_file_with_a_cycle_is_refused_at_the_start_and_later_only_its_cycle_is(tmp_path):
    file = tmp_path / "catalogue.csv"
    file.write_text("item,replaces,available\na,b,yes\nb,a,yes\n")
    with pytest.raises(InputError, match=r"catalogue.csv: The replacements make a cycle"):
        Predictor(catalogue=file)
    file.write_text("item,replaces,available\na,,yes\nb,a,yes\ntea,,yes\n")
    shop = Predictor(catalogue=file)
    shop.learn("ann", ["a", "tea"])
    file.write_text("item,replaces,available\na,b,yes\nb,a,yes\ntea,,no\n")
    assert [each.item for each in shop.recommend("ann")] == ["b"]


def test_what_was_said_of_the_old_product_holds_for_the_new():
    shop = Predictor(sensitive=["test-1"])
    shop.learn("ann", ["test-1", "jam-1", "tea-1", "oil"])
    shop.process([event("item-dismissed", item="jam-1")])
    shop.set_campaign("c", {"items": ["tea-1"], "pin": 2})
    shop.update_catalogue({"item": f"{n}-2", "replaces": f"{n}-1"} for n in ("test", "jam", "tea"))
    assert [(each.item, each.campaign) for each in shop.recommend("ann")] == [
        ("oil", None),
        ("tea-2", "c"),
    ]
