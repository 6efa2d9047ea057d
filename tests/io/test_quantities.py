"""A table's quantities reach its events and the revenue."""

import pytest

from nextevent import Predictor
from nextevent.core.events import ADDED, CLOSED, REMOVED


@pytest.mark.parametrize(
    "content",
    [
        "order,item,qty\n1,milk,6\n1,tea,1\n1,ham,0.5\n",
        "order;item;Menge\n1;milk;6,000\n1;tea;\n1;ham;0,500 kg\n",
        "order,items\n1,6 x milk; 1 x tea; 1 x ham\n",
        "order,items\n1,\"{'milk': 6, 'tea': 1, 'ham': 0.5}\"\n",
        "order,items,qty\n1,6 x milk; 1 x tea; 1 x ham,3\n",
        "order,milk,tea,ham,jam\n1,6,1,0.5,0\n",
    ],
)
def test_quantities_reach_the_adds(read, content):
    layout = "one-hot" if "jam" in content else "auto"
    adds = {e.item: e.quantity or 1 for e in read(content, layout=layout).events if e.item}
    assert adds == {"milk": 6, "tea": 1, "ham": 1 if " x " in content else 0.5}


def test_quantities_reach_a_logs_removals_and_closes(read):
    found = read(
        "user,action,item,quantity\n7,add_to_cart,milk,8\n7,remove_from_cart,milk,-2\n"
        "7,purchase,milk,6\n7,purchase,tea,\n"
    )
    assert [(e.type, e.quantity or e.quantities) for e in found.events] == [
        (ADDED, 8),
        (REMOVED, 2),
        (CLOSED, (6, 1)),
    ]


def test_a_tables_quantities_reach_the_revenue(nextevent, tmp_path):
    (items := tmp_path / "items.csv").write_text("item,price\nmilk,2\ntea,100\n")
    rows = "".join(f"c{n},{n},milk,4\nc{n},{n},tea,1\nc{n},{n},milk,2\n" for n in range(200))
    (file := tmp_path / "orders.csv").write_text("customer,order,item,qty\n" + rows)
    summary = nextevent.json("replay", file, "--catalogue", items, "--holdout", 0.5)
    arms = summary["experiment"]["arms"].values()
    assert [arm["revenue_per_subject"]["value"] for arm in arms] == pytest.approx([6 * 2 + 100] * 2)


def test_a_plural_heading_does_not_hide_the_quantities(read):
    found = read("customer,order,products,quantity\nann,1,tea,3\nann,1,milk,1\nann,2,jam,-2\n")
    bought = {each.item: each.quantity or 1 for each in found.events if each.item}
    assert bought == {"tea": 3, "milk": 1}


def test_the_point_of_a_currency_is_no_decimal_mark(tmp_path):
    (file := tmp_path / "prices.csv").write_text(
        "item,price\n-,$\na,Rs.100\nb,kr.25\nc,$.50\nd,1.5K\n"
    )
    with Predictor(catalogue=file) as shop:
        assert [shop.listing(item).price for item in "abcd"] == [100, 25, 0.5, None]
        assert shop.listing("-") is None
