"""The library takes what a Python program has in hand, or says why it cannot."""

import copy
import multiprocessing
import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from nextevent import InputError, NexteventError, Predictor, StateError


@pytest.fixture
def p():
    with Predictor(k=1, prior="none") as predictor:
        yield predictor


def last_basket(predictor, subject="a"):
    return predictor._runtime.shard.cache.for_reading(subject).export().baskets[-1]


@pytest.mark.parametrize(
    ("items", "learned"),
    [
        ({"x": 1, "y": 0, "z": np.nan}, ("x",)),
        ({"x": True, "y": False}, ("x",)),
        ([b"tea"], ("tea",)),
        ([10.0, np.nan, None, pd.NA], ("10",)),
        (np.array([10.0, np.nan], np.float32), ("10",)),
        (pd.Series(["x", None, "y"], index=list("abc")), ("x", "y")),
        (pd.Series([10, 11], index=["order 1", "order 1"]), ("10", "11")),
        (pd.Series([10, None], dtype="Int64"), ("10",)),
    ],
)
def test_items_are_read_as_meant(p, items, learned):
    p.learn("a", items)
    assert last_basket(p).items == learned


@pytest.mark.parametrize(
    ("items", "cure"),
    [
        (pd.DataFrame({"item": ["x", "y"]}), r'frame\["item"\]'),
        (pd.Series({"x": 1, "y": 0}), "to_dict"),
        (pd.Series({101: 1, 102: 0}), "to_dict"),
        (pd.Series([101, 101, 102]).value_counts(), "to_dict"),
        ({"item": "x"}, "quantity"),
        ([b"\xff"], "Unicode"),
        ([2.0**60], "items"),
        (7, r"\[7\]"),
    ],
)
def test_items_that_could_be_misread_are_refused(p, items, cure):
    with pytest.raises(InputError, match=cure):
        p.learn("a", items)
    assert p.summary().baskets == 0


@pytest.mark.parametrize(
    "time",
    [date(2026, 3, 1), "2026-03-01", np.datetime64("2026-03-01", "ns"), pd.Timestamp("2026-03-01")],
)
def test_days_and_numbers_from_a_data_frame_are_taken(p, time):
    p.learn(1.0, [10.0, 11.0, 12.0], time=time)
    assert last_basket(p, "1").closed == datetime(2026, 3, 1, tzinfo=UTC)
    listed = p.recommend(np.int64(1), top=np.int64(2), exclude=None, time=time)
    assert [entry.item for entry in listed] == ["10", "11"]


def test_quantities_count_in_the_revenue():
    predictor = Predictor(holdout=1.0)
    predictor.update_catalogue([{"item": "milk", "price": 2}])
    for subject in "ab":
        predictor.learn(subject, {"milk": 6, "tea": 0})
    assert predictor.summary().experiment.arms["holdout"].revenue_per_subject.value == 12


def test_events_from_a_data_frame_are_taken(p):
    frame = pd.DataFrame({"type": "basket-closed", "subject": [1.0], "time": [pd.NaT]})
    frame["items"] = [[b"tea"]]
    with pytest.raises(InputError, match="records"):
        p.process(frame)
    assert p.process(frame.to_dict("records")).rejected == []
    assert last_basket(p, "1").items == ("tea",)


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_pickling_names_the_way_to_keep_a_predictor(p, duplicate):
    with pytest.raises(NexteventError, match="state="):
        duplicate(p)


@pytest.mark.parametrize("setting", [{"broker": "kafka:9092"}, {"port": 80}, {"item_col": "sku"}])
def test_a_setting_that_would_be_ignored_is_refused(setting):
    with pytest.raises(NexteventError, match=f"{min(setting)} has no meaning"):
        Predictor(**setting)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("is_durable", [True, False])
def test_a_forked_child_can_ask_but_cannot_learn(tmp_path, is_durable):
    def in_child():
        with pytest.raises(StateError, match="fork"):
            predictor.learn("a", ["lost"])
        assert predictor.recommend("a")[0].item == "x"
        predictor.close()

    with Predictor(state=tmp_path if is_durable else None, prior="none") as predictor:
        predictor.learn("a", ["x"])
        predictor.recommend("a")
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join()
        assert child.exitcode == 0
        predictor.learn("a", ["y"])
        assert predictor.summary().baskets == 2 and predictor._runtime.store.path.exists()
