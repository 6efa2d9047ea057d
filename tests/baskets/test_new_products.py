"""A product that has never sold is listed for its name, with a true reason, within the guards."""

import random

import pytest

from nextevent import Predictor
from tests.support.events import HOUR, shop_for
from tests.support.oracle_catalogue import name_vectors

RANGES = "tea cup", "wall clock", "door mat", "bath towel", "desk lamp", "cake tin", "photo frame"
COLOURS = "red", "blue", "green", "pink"
NAMES = {f"{colour}-{kind}": f"{colour} {kind}" for kind in RANGES for colour in COLOURS}
NAMES |= {"polish": "brass polish"}
NEW = {"item": "new", "name": "gold desk lamp"}


def orders():
    """Each has colours of one range. Polish goes with lamps."""
    draw = random.Random(0)
    for _ in range(200):
        kind = draw.choice(RANGES)
        items = [f"{colour}-{kind}" for colour in draw.sample(COLOURS, 2)]
        yield items + ["polish"] * (kind == "desk lamp")


ORDERS = list(orders())


def shop(**chosen):
    predictor = Predictor(model="blend", score_placement=["discover"], **chosen)
    predictor.update_catalogue({"item": item, "name": name} for item, name in NAMES.items())
    predictor.process(
        event
        for number, items in enumerate(ORDERS)
        for event in shop_for(items, str(number), f"s{number}", time=number * HOUR)
    )
    return predictor


def listed(predictor, items, placement="next", **options):
    entries = predictor.recommend("ann", items, placement=placement, **options)
    return {entry.item: entry.because for entry in entries}


def similarity(item, other):
    vectors = name_vectors(NAMES | {"new": NEW["name"]})
    return pytest.approx(vectors[item] @ vectors[other], abs=0.0051)


@pytest.mark.parametrize("placement", ["next", "discover", "substitutes"])
def test_a_product_is_listed_as_soon_as_it_is_added_and_follows_its_listing(placement):
    predictor = shop()

    def reason(**options):
        return listed(predictor, ["red-desk lamp"], placement, **options).get("new")

    assert not reason()
    predictor.update_catalogue([NEW])
    because = reason()
    assert because.kind == ("substitute" if placement == "substitutes" else "similar")
    assert (because.if_, because.together, because.support) == ((), 0, len(ORDERS))
    assert because.similar.item == "red-desk lamp"
    assert because.similar.similarity == similarity("new", "red-desk lamp")
    assert because.text == "Similar to red desk lamp"
    assert not reason(exclude=["new"]) and not reason(only=["polish"])

    predictor.update_catalogue([{"item": "new", "store": "north", "available": False}])
    assert reason() and not reason(store="north")
    for change, is_listed in (
        ({"available": False}, False),
        ({"available": True}, True),
        ({"name": "gold spoon"}, False),
    ):
        predictor.update_catalogue([{"item": "new"} | change])
        assert bool(reason()) == is_listed


def test_a_product_that_only_one_store_has_is_listed_there():
    predictor = shop()
    in_north = {"item": "new", "store": "north", "available": True}
    predictor.update_catalogue([NEW | {"available": False}, in_north])
    assert "new" in listed(predictor, ["red-desk lamp"], store="north")


@pytest.mark.parametrize("guard", ["block", "sensitive"])
def test_a_guarded_product_is_not_listed_for_its_name(guard):
    predictor = shop(**{guard: ["new"]})
    predictor.update_catalogue([NEW, NEW | {"item": "other"}])
    for placement in ("next", "discover", "substitutes"):
        found = listed(predictor, ["red-desk lamp"], placement)
        assert "other" in found and "new" not in found


def test_no_sentence_names_a_sensitive_item_and_none_lends_its_list():
    predictor = shop(sensitive=[f"{colour}-desk lamp" for colour in COLOURS])
    predictor.update_catalogue([NEW])
    for placement in ("next", "substitutes"):
        assert listed(predictor, ["red-desk lamp"], placement)["new"].text == "You might like this"
    assert listed(predictor, ["new"], "together") == {}


def test_a_faint_likeness_is_the_reason_but_is_not_told_to_shoppers():
    predictor = shop()
    predictor.update_catalogue([NEW | {"name": "lamp oil"}])
    because = listed(predictor, ["red-desk lamp"], top=30)["new"]
    assert 0.2 <= because.similar.similarity < 0.35 and because.text == "You might like this"


def test_a_new_product_borrows_the_companions_of_those_named_like_it():
    predictor = shop()
    predictor.update_catalogue([NEW])
    found = listed(predictor, ["new"], "together")
    assert "polish" in found and all("lamp" in item for item in found.keys() - {"polish"})
    for item, because in found.items():
        (lender,) = because.if_
        holding = [items for items in ORDERS if lender in items]
        assert because.together == sum(item in items for items in holding)
        assert because.support == len(holding)
        assert (because.similar.item, because.similar.similarity) == (
            "new",
            similarity("new", lender),
        )
        assert because.text == "Often bought with products like gold desk lamp"
    own_first = list(listed(predictor, ["new", "red-door mat"], "together", top=20).values())
    are_borrowed = [bool(because.similar) for because in own_first]
    assert are_borrowed == sorted(are_borrowed) and len(set(are_borrowed)) == 2


def test_a_new_products_substitutes_are_named_like_it_and_of_no_other_category():
    predictor = shop()
    predictor.update_catalogue([NEW | {"category": "lights"}])
    found = listed(predictor, ["new"], "substitutes")
    assert found.keys() == {f"{colour}-desk lamp" for colour in COLOURS}
    for item, because in found.items():
        assert (because.instead_of, because.text) == ("new", "Similar to gold desk lamp")
        assert because.together == sum(item in items for items in ORDERS)
    categories = {"blue-desk lamp": "toys", "red-desk lamp": "lights"}
    predictor.update_catalogue({"item": item, "category": c} for item, c in categories.items())
    found = list(listed(predictor, ["new"], "substitutes"))
    assert found == ["red-desk lamp", "green-desk lamp", "pink-desk lamp"]


def test_lists_depend_on_the_catalogue_and_not_on_how_it_came_or_on_restarts(tmp_path):
    listings = [
        {"item": item, "name": name, "category": name.split()[-1], "price": len(name)}
        for item, name in NAMES.items()
    ]
    events = [
        event
        for number, items in enumerate(ORDERS[:60])
        for event in shop_for(items, str(number), f"s{number % 7}", time=number * HOUR)
    ]
    whole = Predictor(model="blend")
    whole.update_catalogue(listings)
    with Predictor(model="blend", state=tmp_path) as predictor:
        for listing in listings[::-1]:
            predictor.update_catalogue([listing | {"name": "red herring"}])
            predictor.recommend("ann", [listing["item"]])
            predictor.update_catalogue([listing])
        lists = predictor.process(events[:90]).recommendations
    with Predictor(model="blend", state=tmp_path) as predictor:
        lists += predictor.process(events[90:]).recommendations
    assert lists == whole.process(events).recommendations
