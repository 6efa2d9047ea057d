"""Filters, stores and sentences."""

import os

import pytest

from nextevent import InputError, Predictor
from nextevent.baskets.events import ShopEvent
from nextevent.core.events import Event
from nextevent.timelines.events import PatientEvent
from tests.support.events import add, close, shop_for
from tests.support.server import Client

ITEMS = [f"i{number:03}" for number in range(300)]


def items_of(listed):
    return [entry.item for entry in listed]


def long_tailed(**settings):
    """Item n is in 300 - n baskets, so popularity is the order of the names."""
    predictor = Predictor(**settings)
    predictor.process(close("b", f"s{n}", items=ITEMS[: n + 1]) for n in range(len(ITEMS)))
    predictor.update_catalogue({"item": i, "category": f"c{n // 100}"} for n, i in enumerate(ITEMS))
    return predictor


@pytest.mark.parametrize("model", ["sequential", "adjusted-confidence", "support", "blend"])
def test_filters_apply_before_the_list_is_cut(model):
    predictor = long_tailed(model=model, top=3, block=["i201"])
    assert items_of(predictor.recommend("new")) == ITEMS[:3]
    assert items_of(predictor.recommend("new", categories=["c2"])) == ["i200", "i202", "i203"]
    only = ["i290", "i150", "i201", "never sold"]
    assert items_of(predictor.recommend("new", only=only)) == ["i150", "i290"]
    assert items_of(predictor.recommend("new", only=only, categories=["c2"])) == ["i290"]
    assert predictor.recommend("new", only=[]) == predictor.recommend("new", categories=["?"]) == []
    assert items_of(predictor.recommend("new")) == ITEMS[:3]


def test_a_store_has_its_own_stock_over_the_defaults_and_keeps_it(tmp_path):
    with long_tailed(state=tmp_path, model="adjusted-confidence", top=2) as predictor:
        predictor.update_catalogue([{"item": "i000", "available": False}])
        predictor.update_catalogue([{"item": "i000", "available": True, "store": 1}])
        predictor.update_catalogue({"item": i, "available": False, "store": 2} for i in ITEMS[:250])
        predictor.update_catalogue([{"item": "i000", "price": 2, "store": 1}])
    with Predictor(state=tmp_path, top=2) as predictor:
        assert items_of(predictor.recommend("new")) == ["i001", "i002"]
        assert items_of(predictor.recommend("new", store=1)) == ["i000", "i001"]
        assert items_of(predictor.recommend("new", store=2)) == ["i250", "i251"]
        elsewhere = predictor.recommend("new", store=3)
        assert (items_of(elsewhere), elsewhere.ignored) == (["i001", "i002"], ["store"])

        events = [add("i100", store=2), add("i101"), add("i102", store="1")]
        lists = [items_of(each.items) for each in predictor.process(events).recommendations]
        assert lists == [["i250", "i251"], ["i250", "i251"], ["i000", "i001"]]
        assert items_of(predictor.recommend("ann", open_basket=True)) == ["i000", "i001"]


def test_a_catalogue_file_may_name_stores(tmp_path):
    file = tmp_path / "catalogue.csv"
    file.write_text("item,store,available,category\nbeer,south,yes,alcohol\nmilk,north,no,\n")
    predictor = Predictor(catalogue=str(file), block=["category:alcohol"])
    predictor.learn("ann", ["milk", "beer", "tea"])
    assert items_of(predictor.recommend("ann")) == ["milk", "tea"]
    assert items_of(predictor.recommend("ann", store="north")) == ["tea"]


def test_a_blank_store_or_list_is_none_and_one_of_another_type_is_rejected():
    blank = [add("a", store="", list=" "), add("b", store=None)]
    odd = [add("c", store={"id": 1}), add("d", list=[1]), close(store=1.5)]
    rejected = Predictor().process([*blank, *odd]).rejected
    assert [each.origin for each in rejected] == ["event 3", "event 4", "event 5"]
    assert "`$.store`" in rejected[0].detail


def texts_of(predictor, subject, items):
    return {entry.item: entry.because.text for entry in predictor.recommend(subject, items)}


def test_a_sentence_names_the_item_for_people_and_never_rests_on_one_basket():
    predictor = Predictor(model="adjusted-confidence", k=1)
    predictor.update_catalogue([{"item": "sku1", "name": 'Tex "hot" salsa\n{item}'}])
    for _ in range(2):
        predictor.learn("ann", ["sku1", "chips"])
        predictor.learn("ann", ["milk"])
    predictor.learn("ann", ["sku1", "lime"])
    assert texts_of(predictor, "ann", ["sku1"]) == {
        "chips": 'You have often bought this with Tex "hot" salsa\n{item}',
        "milk": "You have bought this more than once",
        "lime": "You might like this",
    }
    assert texts_of(predictor, "new", ["chips"])["sku1"] == "Popular with shoppers"


@pytest.mark.parametrize("model", ["adjusted-confidence", "blend"])
@pytest.mark.parametrize("sensitive", ["test kit", "category:health"])
def test_a_sensitive_item_is_never_named_nor_offered_unasked(model, sensitive):
    predictor = Predictor(model=model, sensitive=[sensitive])
    predictor.update_catalogue([{"item": "test kit", "category": "health"}])
    for number in range(60):
        items = ["test kit", "vitamins"] if number % 4 else ["milk"]
        outputs = predictor.process(shop_for(items, str(number), f"s{number % 7}"))
        entries = [entry for each in outputs.recommendations for entry in each.items]
        entries += predictor.recommend("s1", placement="due")
        entries += predictor.recommend("s1", items[:1], placement="together")
        assert not any("test kit" in entry.item + entry.because.text for entry in entries)
    assert "vitamins" in items_of(predictor.recommend("s1", ["test kit"]))
    assert items_of(predictor.recommend("s1", only=["test kit"])) == ["test kit"]
    assert bool(predictor.recommend("s1", categories=["health"])) == (sensitive != "test kit")


def test_a_shop_has_its_own_sentences(tmp_path):
    file = tmp_path / "de.toml"
    file.write_text('own_rule = "{together} von {support} Mal mit „{item}“"', encoding="utf-8-sig")
    predictor = Predictor(sentences=str(file), k=1, prior="none")
    for items in (["salsa", "chips"], ["salsa", "chips"], ["salsa"], ["milk"]):
        predictor.learn("ann", items)
    assert texts_of(predictor, "ann", ["salsa"])["chips"] == "2 von 3 Mal mit „salsa“"
    for text, message in (
        ('rul = "x"', "rul is no sentence. Use one of other, rule"),
        ('trend = "{item}"', "trend can hold no field"),
        ('taste = "{item} {item}"', "each of {item} once"),
        ("rule = 1", "must be 1 to 200 characters"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            Predictor(sentences=str(file))


def test_neither_profile_has_the_fields_of_the_other():
    shop, clinic = Predictor(), Predictor(profile="clinical", min_subjects=1)
    for predictor in (shop, clinic):
        predictor.learn("p", ["fever"])
    (for_shopper,), (for_patient,) = shop.recommend("q"), clinic.recommend("q")
    assert for_shopper.because.text and not hasattr(for_patient.because, "text")
    assert for_patient.because.base_rate == 1 and not hasattr(for_shopper, "risk")

    shared = set(ShopEvent.__struct_fields__) & set(PatientEvent.__struct_fields__)
    assert shared == set(Event.__struct_fields__)
    assert shop.recommend("q", sex="male").ignored == ["sex"]


def test_the_write_token_posts_shoppers_events_and_nothing_else(servers):
    tokens = {"NEXTEVENT_WRITE_TOKEN": "w", "NEXTEVENT_ADMIN_TOKEN": "a"}
    port = servers.start(environment=os.environ | tokens).port
    writer, admin = Client(port, "w"), Client(port, "a")
    shown = {"type": "list-shown", "subject": "ann", "list": "1"}
    removal = {"type": "item-removed", "subject": "ann", "item": "b"}
    allowed = [shown, add("a"), add("b"), removal, close()]
    assert writer.call("POST", "/v1/events", allowed) == (200, {"accepted": 5, "rejected": []})
    for kind in ("subject-erased", "subjects-merged", "basket-retracted", "basket-abandoned"):
        forbidden = {"type": kind, "subject": "ann", "into": "bob"}
        assert writer.call("POST", "/v1/events", [forbidden] * 1500)[0] == 403
    assert (
        writer.call("POST", "/v1/recommend", {})[0]
        == writer.call("POST", "/v1/catalogue", [])[0]
        == 403
    )
    assert writer.call("GET", "/v1/subjects/ann")[0] == writer.call("GET", "/v1/accuracy")[0] == 403
    assert admin.call("GET", "/v1/accuracy")[1]["events"] == 5
    assert admin.call("GET", "/v1/subjects/ann")[1]["lists_shown"] == ["1"]
