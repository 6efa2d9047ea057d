"""Slips and oddities in what a shop sends, none of which may hide, reveal or lose anything."""

import gzip
from decimal import Decimal

import pytest

import nextevent
from nextevent import InputError, Predictor
from nextevent.cli.places import folder_meant
from nextevent.settings.loading import load_settings
from tests.support.commands import write_events
from tests.support.events import START, add, close, event, shop_for


@pytest.fixture
def shop(tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("item,category,allergens\npesto,sauce,milk\nwine,alcohol,milk\n")
    with Predictor(catalogue=catalogue) as predictor:
        predictor.learn("ann", ["pesto"])
        predictor.learn("bob", ["pesto", "wine"])
        yield predictor


def listed(shop, subject=None, **question):
    return [each.item for each in shop.recommend(subject, **question)]


@pytest.mark.parametrize("attributes", [{"Allergens": ["nuts"]}, {"allergens": ""}])
def test_a_filter_goes_by_the_latest_word_however_it_is_written(shop, attributes):
    shop.update_catalogue([{"item": "pesto", "attributes": attributes}])
    assert listed(shop, where={"allergens": {"not": "nuts"}}) == ["wine"]


def test_limits_hold_for_any_one_of_several_numbers(shop):
    sizes = {"pesto": [36, 39], "wine": [36, 44]}
    shop.update_catalogue({"item": item, "attributes": {"sizes": sizes[item]}} for item in sizes)
    assert listed(shop, where={"sizes": {"min": 38, "max": 40}}) == ["pesto"]


def test_a_campaign_with_a_misspelt_category_is_refused(shop):
    with pytest.raises(InputError, match="alcohl"):
        shop.set_campaign("dry", {"where": {"category": "alcohl"}, "hide": True})


def test_a_pin_offers_nobody_their_own_product_as_new(shop):
    shop.set_campaign("push", {"items": ["pesto"], "pin": 1})
    assert listed(shop, "ann", placement="discover") == ["wine"]
    assert listed(shop, "cyd", placement="discover")[0] == "pesto"


def test_a_blank_store_is_not_every_store(shop):
    with pytest.raises(InputError, match="`store` is blank"):
        shop.update_catalogue([{"item": "wine", "store": " ", "available": False}])
    with pytest.raises(InputError, match="`store` is blank"):
        shop.delete_listing("wine", store=" ")
    assert "wine" in listed(shop)


def test_a_blank_order_id_retracts_nothing(shop):
    with pytest.raises(InputError, match="`basket` is blank"):
        shop.retract("ann", float("nan"))
    assert not shop.summary().dropped


@pytest.mark.parametrize("time", [START, None])
def test_an_old_order_does_not_close_the_cart_in_use(shop, time):
    old = close(None, "cyd", items=["pesto"], time=time, backfill=True)
    shop.process([add("wine", None, "cyd"), old, close(None, "cyd")])
    assert sorted(listed(shop, "cyd", placement="due", time="2100-01-01")) == ["pesto", "wine"]


def test_a_close_that_is_ignored_leaves_a_guest_a_guest(shop):
    closes = [close("b", "g", items=["wine"], guest=guest) for guest in (True, False)]
    merge = event("subjects-merged", "g", into="ann", guest=True)
    assert shop.process([*closes, merge]).rejected == []


def test_a_databases_numbers_are_ids_and_quantities():
    with Predictor(block=[10]) as predictor:
        predictor.learn("ann", {10: Decimal(2), 11: Decimal("1.5"), 12: Decimal(0)})
        assert listed(predictor, exclude=[f"some other sku {n}" for n in range(20_000)]) == ["11"]


def test_a_guard_with_a_comma_is_not_guessed_at(nextevent, tmp_path):
    with pytest.raises(InputError, match=r'Write \["gin, wine"\] or \["gin", "wine"\]'):
        Predictor(block="gin, wine")
    file = write_events(tmp_path / "events.jsonl", shop_for(["gin", "wine"]))
    assert "'gin,wine' matches no item" in nextevent("replay", file, "--block", "gin,wine").err
    assert "matches no item" not in nextevent("replay", file, "--block", "GIN").err


@pytest.mark.parametrize("undoing", ["basket-abandoned", "basket-retracted"])
def test_evaluate_takes_what_was_not_kept_for_no_purchase(tmp_path, undoing):
    unkept = [add("tv", None), *[close(None)] * (undoing == "basket-retracted"), event(undoing)]
    milk = [add("milk", None), close(None)]
    file = write_events(tmp_path / "events.jsonl", [*milk, *milk, *unkept, *milk, *unkept])
    figures = nextevent.evaluate(file, models=[]).set_index("model")
    assert figures["recall"]["buy again"] == 1


@pytest.mark.parametrize("setting", [{"model": "blend"}, {"port": 1}])
def test_evaluate_refuses_what_it_would_ignore(setting):
    with pytest.raises(InputError, match="evaluate"):
        nextevent.evaluate("orders.csv", **setting)


def test_the_demo_is_kept_out_of_a_real_state(nextevent, tmp_path):
    Predictor(state=tmp_path).close()
    assert "for good" in nextevent.refusal("serve", "--demo", "--state", tmp_path)


def test_a_named_pipeline_wins_over_the_variable_of_a_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("NEXTEVENT_STATE", str(tmp_path))
    assert folder_meant(None, load_settings({})) == tmp_path
    assert folder_meant(None, load_settings({"broker": "127.0.0.1:9092"})) is None


def test_rules_are_zipped_if_their_file_is_named_so(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", shop_for(["gin", "wine"]))
    for _ in range(2):
        assert nextevent("rules", file, "--out", tmp_path / "rules.csv.gz").status == 0
    assert gzip.decompress((tmp_path / "rules.csv.gz").read_bytes()).startswith(b"if,then,")
