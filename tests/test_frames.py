"""`fit`, `lists` and `evaluate`, on pandas, Polars and Arrow."""

import random
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import ndcg_score, recall_score

import nextevent
from nextevent import InputError, NexteventError, Predictor

PRODUCTS = [f"sku-{number}" for number in range(40)]


def order_lines():
    draw, lines = random.Random(1), []
    for customer in range(100, 160):
        staples = draw.sample(PRODUCTS, 5)
        for visit in range(draw.randint(1, 6)):
            time = datetime(2024, 3, 1) + timedelta(days=7 * visit, minutes=customer)
            items = dict.fromkeys(draw.sample(staples, 3) + draw.sample(PRODUCTS[:20], 2))
            lines += [(customer, f"{customer}-{visit}", time, item) for item in items]
    return pd.DataFrame(lines, columns=["customer_id", "order_id", "created_at", "product"])


ORDERS = order_lines()
END = ORDERS["created_at"].max() + timedelta(days=7)


class Mine:
    def score(self, cart, history, population):
        return Counter(item for basket in history for item in basket)


def as_pandas(frame):
    return pd.DataFrame(narwhals.from_native(frame).to_dict(as_series=False))


@pytest.fixture(scope="module")
def expected():
    """The lists of a predictor that was taught basket by basket."""
    predictor = Predictor()
    for (time, customer, order), lines in ORDERS.groupby(["created_at", "customer_id", "order_id"]):
        predictor.learn(customer, lines["product"], basket=order, time=time)
    return [
        (str(customer), rank, each.item, each.score, each.because.text)
        for customer in sorted(set(ORDERS["customer_id"]))
        for rank, each in enumerate(predictor.recommend(customer, ["nothing"], top=3), 1)
    ]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_the_three_lines_give_frames_of_the_kind_that_came(make, expected):
    orders = make(ORDERS.to_dict("list"))
    kind = pl.DataFrame if make is pl.LazyFrame else type(orders)
    assert (
        list(
            as_pandas(Predictor().fit(orders).lists(top=3))[
                ["subject", "rank", "item", "score", "text"]
            ].itertuples(index=False)
        )
        == expected
    )
    lists = Predictor(model="blend").fit(orders).lists(placement="basket", top=10)
    scores = nextevent.evaluate(orders, models=["sequential", "blend", Mine()], holdout="last")
    assert (type(lists), type(scores), len(lists)) == (kind, kind, 600)
    assert list(as_pandas(scores)["model"])[:4] == ["sequential", "blend", "Mine", "best-sellers"]


@pytest.mark.parametrize(
    "changed",
    [
        ORDERS.set_index(["customer_id", "order_id"]),
        ORDERS.astype({"customer_id": float, "product": "category"}),
        ORDERS.astype(str),
        ORDERS.assign(
            created_at=ORDERS["created_at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ),
        ORDERS.convert_dtypes(dtype_backend="pyarrow"),
        ORDERS.groupby(["customer_id", "order_id", "created_at"])["product"]
        .agg(list)
        .reset_index(),
    ],
)
def test_a_frame_as_analysts_have_it_means_the_same(changed, expected):
    lists = Predictor().fit(changed).lists(top=3)
    assert (
        list(lists[["subject", "rank", "item", "score", "text"]].itertuples(index=False))
        == expected
    )


def test_columns_can_be_named_a_path_will_do_and_fitting_twice_learns_once(tmp_path, expected):
    odd = ORDERS.set_axis(["w", "x", "y", "z"], axis=1)
    odd.to_csv(tmp_path / "orders.csv", index=False)
    columns = {"subject": "w", "basket": "x", "time": "y", "item": "z"}
    predictor = Predictor().fit(tmp_path / "orders.csv", **columns).fit(odd, **columns)
    assert list(predictor.lists(top=3, kind="polars")["item"]) == [row[2] for row in expected]
    assert predictor.summary().baskets == ORDERS["order_id"].nunique()


def test_a_catalogue_of_other_ids_is_told_with_the_cure(caplog, tmp_path):
    listings = pd.DataFrame({"item": range(len(PRODUCTS)), "name": PRODUCTS})
    listings.to_csv(tmp_path / "catalogue.csv", index=False)
    Predictor(catalogue=tmp_path / "catalogue.csv").fit(ORDERS)
    assert "The orders have its names in place of its ids" in caplog.text


def test_bad_rows_are_told_and_errors_speak_of_keywords(caplog):
    Predictor().fit(ORDERS.assign(product=ORDERS["product"].mask(ORDERS.index == 7)))
    assert "1 rows were left out. The first is The frame:9: The row has no item" in caplog.text
    with pytest.raises(InputError, match=r"The frame.*item=") as error:
        Predictor().fit(ORDERS, item="sku")
    assert "--" not in str(error.value)
    with pytest.raises(NexteventError, match="no keyword user"):
        Predictor().fit(ORDERS, user="customer_id")
    with pytest.raises(InputError, match="cannot be a list"):
        Predictor().fit([1, 2])
    with pytest.raises(InputError, match='Give "last" or a date'):
        nextevent.evaluate(ORDERS, holdout="first")
    with pytest.raises(InputError, match="No shopper has an order before 2030-01-01"):
        nextevent.evaluate(ORDERS, holdout="2030-01-01")


@pytest.mark.parametrize("holdout", ["last", "2024-03-15"])
def test_the_figures_are_scikit_learns_on_a_split_made_here(holdout):
    time, by_customer = ORDERS["created_at"], ORDERS.groupby("customer_id")["created_at"]
    if holdout == "last":
        is_past = (time < by_customer.transform("max")) | (by_customer.transform("nunique") == 1)
    else:
        is_past = time < holdout
    past, future = ORDERS[is_past], ORDERS[~is_past]
    future = future[
        future["created_at"] == future.groupby("customer_id")["created_at"].transform("min")
    ]
    predictor = Predictor(top=5).fit(past)
    came, scores, had = (
        np.zeros((future["customer_id"].nunique(), len(PRODUCTS))) for _ in range(3)
    )
    for row, (customer, lines) in enumerate(future.groupby("customer_id")):
        came[row] = np.isin(PRODUCTS, lines["product"])
        had[row] = np.isin(PRODUCTS, past.loc[past["customer_id"] == customer, "product"])
        for rank, each in enumerate(predictor.recommend(customer)):
            scores[row, PRODUCTS.index(each.item)] = 5 - rank

    ours = (
        nextevent.evaluate(ORDERS, ["sequential"], holdout, top=5)
        .set_index("model")
        .loc["sequential"]
    )
    for part, truth in (("", came), ("repeat_", came * had), ("new_", came * (1 - had))):
        rows = truth.any(axis=1)
        assert ours[part + "subjects"] == rows.sum()
        recall = recall_score(truth[rows], scores[rows] > 0, average="samples")
        assert ours[part + "recall"] == pytest.approx(recall)
        assert ours[part + "ndcg"] == pytest.approx(ndcg_score(truth[rows], scores[rows], k=5))
        assert ours[part + "hit_rate"] == pytest.approx((truth * scores)[rows].any(axis=1).mean())
    assert ours["coverage"] == scores.any(axis=0).sum() / past["product"].nunique()
    assert ours["recall_low"] < ours["recall"] < ours["recall_high"]


def test_too_few_shoppers_give_no_interval():
    scores = nextevent.evaluate(ORDERS[ORDERS["customer_id"] < 110], models=[])
    assert scores["recall"].notna().all() and scores["recall_low"].isna().all()


def test_no_frame_library_is_needed_or_loaded_without_frames():
    code = "import sys, nextevent; nextevent.Predictor().recommend(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pandas", "polars", "pyarrow", "narwhals"}.isdisjoint(loaded)
