"""The catalogue is stored, the latest word holds, and what leaves it stays withheld."""

import itertools
import os
import random

import pytest

from nextevent import Predictor
from nextevent.core.events import Listing
from nextevent.errors import InputError, SettingsError
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from nextevent.state import codec
from tests.support.commands import read_records
from tests.support.events import DAY, add, close

HEADER = "item,name,category,price,available,store\n"
ANTACID = "antacid,Antacid,Pharmacy,3,yes,\n"
REST = "milk,Milk,dairy,1,yes,\ntea,Tea,drinks,2,yes,\n"
_STAMPS = itertools.count(1)


def write(file, rows):
    """Two writes within a tick of the file system's clock must still differ in their times."""
    file.write_text(HEADER + rows)
    os.utime(file, (stamp := next(_STAMPS), stamp))
    return str(file)


@pytest.fixture
def file(tmp_path):
    write(tmp_path / "items.csv", ANTACID + REST)
    return tmp_path / "items.csv"


def shop(**settings):
    """Ann buys the same each week. No catalogue names the bag."""
    predictor = Predictor(top=9, **settings)
    items = ["antacid", "milk", "tea", "bag"]
    predictor.process(close(f"b{n}", items=items, time=(20_000 + 7 * n) * DAY) for n in range(6))
    return predictor


def offered(predictor, *items, **question):
    return {entry.item for entry in predictor.recommend("ann", items, **question)}


def test_a_restart_lists_and_a_restore_need_neither_the_flag_nor_the_file(
    nextevent, tmp_path, file
):
    shop(state=tmp_path / "state", catalogue=write(file, "antacid,Antacid,,,no,\n" + REST)).close()
    file.unlink()
    assert nextevent("backup", tmp_path / "b", "--state", tmp_path / "state").status == 0
    assert nextevent("restore", tmp_path / "b", "--state", tmp_path / "restored").status == 0
    for state in ("state", "restored"):
        out = tmp_path / f"{state}.jsonl"
        flags = "--placement", "next", "--state", tmp_path / state, "--out", out
        assert nextevent("lists", *flags).status == 0
        (answer,) = read_records(out)
        assert {each.get("name") for each in answer["items"]} == {"Milk", "Tea", None}
        with Predictor(state=tmp_path / state) as predictor:
            assert offered(predictor) == {"milk", "tea", "bag"}


def test_only_a_remembered_file_may_be_missing_and_it_is_followed_once_it_is_back(tmp_path, file):
    settings = load_settings({"catalogue": str(file)})
    Embedded(settings, tmp_path / "state").close()
    file.unlink()
    with pytest.raises(InputError):
        Embedded(settings, tmp_path / "state")
    with Embedded(load_settings({}), tmp_path / "state") as runtime:
        assert runtime.engine.catalogue.price_of("tea") == 2
        write(file, "tea,Tea,drinks,5,yes,\n")
        runtime.update_catalogue([])
        assert runtime.engine.catalogue.price_of("tea") == 5


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("row", ["", "antacid,Antacid,,3,yes,\n"], ids=["deleted", "blanked"])
@pytest.mark.parametrize("flag", ["sensitive", "block"])
def test_a_product_never_loses_its_protection(tmp_path, file, flag, row, is_stopped):
    settings = {"state": tmp_path / "state", "catalogue": str(file), flag: ["category:Pharmacy"]}
    predictor = shop(**settings)
    write(file, row + REST)
    if is_stopped:
        predictor.close()
        predictor = Predictor(top=9, **settings)
    with predictor:
        assert offered(predictor) == {"milk", "tea", "bag"}
        assert offered(predictor, placement="due", time=20_042 * DAY) == {"milk", "tea", "bag"}
        if flag == "sensitive":
            texts = [entry.because.text for entry in predictor.recommend("new", ["antacid"])]
            assert texts
            assert "antacid" not in " ".join(texts).lower()
        predictor.update_catalogue([{"item": "antacid", "category": "", "available": True}])
        assert "antacid" not in offered(predictor)


def test_a_product_that_has_left_is_offered_nowhere_until_its_row_is_back(file):
    north = "tea,,,,yes,north\n"
    predictor = shop(catalogue=write(file, REST + north))
    write(file, "milk,Milk,dairy,1,yes,\n" + north)
    assert offered(predictor) == offered(predictor, store="north") == {"antacid", "milk", "bag"}
    assert offered(predictor, only=["tea"]) == offered(predictor, categories=["drinks"]) == set()
    write(file, REST)
    assert "tea" in offered(predictor) & offered(predictor, store="north")


def test_with_no_default_row_a_product_leaves_store_by_store(file):
    predictor = shop(catalogue=write(file, REST + "bag,,,1,,north\nbag,,,2,,south\n"))
    write(file, REST + "bag,,,2,,south\n")
    assert ["bag" in offered(predictor, store=s) for s in ("north", "south")] == [False, True]
    write(file, REST)
    assert "bag" not in offered(predictor)


def test_a_patients_code_is_still_predicted_without_its_row(file):
    predictor = shop(catalogue=str(file), profile="clinical", visits=True, min_subjects=1)
    write(file, REST)
    assert "antacid" in offered(predictor)


@pytest.mark.parametrize("seed", range(5))
def test_the_latest_word_holds_field_by_field(tmp_path, file, seed):
    """Every word is a value never used before, so the expected one is simply the last."""
    chance = random.Random(seed)
    rows = {item: {"name": item, "price": 0} for item in "ab"}
    expected = {item: dict(row) for item, row in rows.items()}

    def save():
        return write(file, "".join(f"{i},{r['name']},,{r['price']},,\n" for i, r in rows.items()))

    settings = load_settings({"catalogue": save()})
    runtime = Embedded(settings, tmp_path / "state")
    for step in range(1, 40):
        item = chance.choice("ab")
        word = chance.choice([{"name": f"n{step}"}, {"price": step}])
        source = chance.choice(["file", "file while stopped", "update", "same file", "restart"])
        if source.startswith("file"):
            rows[item] |= word
        if "file" in source:
            save()
        if source not in ("same file", "restart"):
            expected[item] |= word
        if source in ("file while stopped", "restart"):
            runtime.close()
            runtime = Embedded(settings, tmp_path / "state")
        runtime.update_catalogue([Listing(item, **word)] if source == "update" else [])
        assert runtime.engine.catalogue.listings == {i: Listing(i, **expected[i]) for i in "ab"}
    runtime.close()


def test_a_later_file_overrules_an_update_and_an_emptied_cell_only_its_own_word(file):
    predictor = shop(catalogue=str(file))
    predictor.update_catalogue([{"item": "tea", "available": True}])
    predictor.update_catalogue([{"item": "milk", "available": False}])
    write(file, "milk,Milk,dairy,1,,\ntea,Tea,drinks,2,no,\n")
    assert offered(predictor) == {"bag"}
    write(file, "milk,Milk,dairy,1,,\ntea,Tea,drinks,2,,\n")
    assert offered(predictor) == {"bag", "tea"}


def test_an_update_stored_by_format_2_still_overrides_the_file_that_it_overrode(tmp_path, file):
    with Embedded(load_settings({}), tmp_path / "state") as runtime:
        recall = codec.LISTING.encode(Listing("tea", available=False))
        runtime.store.write({codec.LISTINGS + b"tea": recall})
    with shop(state=tmp_path / "state", catalogue=str(file)) as predictor:
        assert offered(predictor) == {"antacid", "milk", "bag"}


@pytest.mark.parametrize("flag", ["block", "sensitive"])
@pytest.mark.parametrize("name", ["category:pharmacy", "Category: PHARMACY", "ANTACID"])
def test_letter_case_defeats_no_guard(file, flag, name):
    assert offered(shop(catalogue=str(file), **{flag: [name]})) == {"milk", "tea", "bag"}


def test_a_guard_knows_an_item_that_it_first_meets_in_a_basket():
    predictor = shop(block=["Éclair"])
    predictor.learn("ann", ["ÉCLAIR", "éclair"])
    assert offered(predictor) == {"antacid", "milk", "tea", "bag"}


@pytest.mark.parametrize("flag", ["negate", "veto"])
def test_letter_case_changes_no_rule(file, flag):
    def scores(*names):
        predictor = Predictor(catalogue=str(file), prior="none", k=1, **{flag: names})
        for basket in 4 * [["milk", "tea"]] + [["milk", "antacid"], ["antacid", "bag"]]:
            predictor.learn("ann", basket)
        return [(entry.item, entry.score) for entry in predictor.recommend("ann", ["milk"])]

    assert scores("category:PHARMACY") == scores("Antacid") == scores("antacid") != scores()


def test_predict_ignores_letter_case(file):
    clinic = Predictor(
        catalogue=str(file), predict=["PHARMACY"], profile="clinical", min_subjects=1
    )
    for patient in "pqr":
        items = enumerate(["milk", "antacid", "tea"])
        clinic.process(add(item, None, patient, time=(20_000 + n) * DAY) for n, item in items)
    assert offered(clinic, "milk") == {"antacid"}


def test_a_request_excludes_and_asks_for_categories_in_any_case(file):
    predictor = shop(catalogue=str(file))
    assert offered(predictor, exclude=["category:PHARMACY", "Tea"]) == {"milk", "bag"}
    assert offered(predictor, categories=["Dairy", "drinks"], exclude=["category:dairy"]) == {"tea"}
    assert predictor.recommend("ann", categories=["diary"]).ignored == ["categories"]
    with pytest.raises(InputError, match=r"Did you mean category:pharmacy\?"):
        offered(predictor, exclude=["category:farmacy"])
    assert "antacid" in offered(predictor)


@pytest.mark.parametrize(
    ("settings", "near"),
    [
        ({"sensitive": ["category:farmacy"]}, "category:Pharmacy"),
        ({"sensitive": ["pharmacy"]}, "category:Pharmacy"),
        ({"block": ["antiacid"]}, "antacid"),
        ({"negate": ["category:diary"]}, "category:dairy"),
        ({"veto": ["teas"]}, "tea"),
        ({"predict": ["conditon"], "profile": "clinical"}, "condition"),
    ],
)
def test_a_guard_that_matches_nothing_is_refused_with_a_near_match(file, settings, near):
    with pytest.raises(
        SettingsError, match=rf"matches nothing in .*items.csv. Did you mean {near}\?"
    ):
        Predictor(catalogue=str(file), **settings)


def test_a_guard_is_held_to_a_catalogue_of_updates_only_where_it_looks_like_a_slip(tmp_path):
    with Predictor(state=tmp_path) as predictor:
        predictor.update_catalogue([{"item": "antacid", "category": "pharmacy"}])
    with pytest.raises(SettingsError, match=r"stored catalogue\. Did you mean category:pharmacy"):
        Predictor(state=tmp_path, sensitive=["category:pharmcy"])
    Predictor(state=tmp_path, sensitive=["category:alcohol", "gin"]).close()


def test_a_file_that_renames_a_guarded_category_keeps_the_old_name_and_takes_a_recall(file, caplog):
    predictor = shop(
        catalogue=write(file, ANTACID + REST + "aspirin,,Pharmacy,,,\n"),
        sensitive=["category:pharmacy"],
    )
    write(file, ANTACID.replace("Pharmacy", "Health") + REST)
    assert offered(predictor) == {"milk", "tea", "bag"}
    assert "a guard matches nothing" in caplog.text
    write(file, ANTACID.replace("Pharmacy", "Health") + REST.replace("1,yes", "1,no"))
    assert offered(predictor) == {"tea", "bag"}
