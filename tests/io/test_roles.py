"""Invented exports whose columns' names mislead, or say nothing, or leave something out.

The shops' files all hold the four orders of test_exports.py, so one answer is right for them all.
"""

import json

import pytest

from nextevent import InputError
from nextevent.core.events import CLOSED
from tests.io.test_exports import BASKETS, LINES, ORDERS, PLAIN, lines, orders
from tests.support.events import at


def table(header, write):
    return "\n".join([header, *(write(n, **line) for n, line in enumerate(LINES))]) + "\n"


def nested(order_key, lines_key, write_line):
    return "\n".join(
        json.dumps(
            {order_key: order, "customer_id": who, "created_at": day}
            | {lines_key: [write_line(f"{order}x{n}", item) for n, item in enumerate(items)]}
        )
        for order, who, day, items in ORDERS
    )


SHOPS = {
    "a line's id before its sku": nested("order_id", "items", lambda k, i: {"id": k, "sku": i}),
    "a line's id before its name": nested(
        "receipt_number", "line_items", lambda k, i: {"id": k, "item_name": i}
    ),
    "nested lines under no known name": nested("order_id", "rows", lambda k, i: {"what": i}),
    "a line's id as item_id": lines(
        "item_id,order,customer,date,Product Title", "x{n}," + PLAIN[1]
    ),
    "a marketplace's order-item-id": lines(
        "order-item-id,order-id,buyer-email,purchase-date,sku", "9{n}7{n}," + PLAIN[1]
    ),
    "a transaction for each line": lines(
        "Transaction ID,Order Number,Buyer,Sale Date,Item Name", "88{n}1{n}," + PLAIN[1]
    ),
    "a row of its own for each order": "Order Number,Buyer Username,Sale Date,Item Title\n"
    + orders("", lambda o, w, d, items: "\n".join(f"{o},{w},{d},{i}" for i in ["", *items])),
    "a sku that one product lacks": table(
        "order,customer,date,Product Name,SKU",
        lambda n, order, who, day, item, **_: f"{order},{who},{day},{item},{item[3:]}",
    ),
    "a sku that a few rows lack": table(
        "order,customer,date,Item Name,SKU",
        lambda n, order, who, day, item, **_: (
            f"{order},{who},{day},{item},{'s' + item if n else ''}"
        ),
    ),
    "a sku beside a bare name": table(
        "Receipt number,customer,date,Name,SKU",
        lambda n, order, who, day, item, **_: f"{order},{who},{day},{item},{item[3:]}",
    ),
    "an id that guests lack, beside their address": table(
        "order,email,date,item,customer_id",
        lambda n, order, who, day, item, **_: f"{order},{who},{day},{item},{'7' * (who == 'ann')}",
    ),
    "an invoice that some orders lack": table(
        "Receipt Ref,customer,date,item,Invoice",
        lambda n, order, who, day, item, **_: f"{order},{who},{day},{item},{f'i{order}' * (n < 7)}",
    ),
    "a date that some orders lack": table(
        "order,customer,Placed,item,order_date",
        lambda n, order, who, day, item, **_: (
            f"{order},{who},{day},{item},{'2020-01-01' * (n < 5)}"
        ),
    ),
    "a number that starts again": lines("Ticket ID,customer,date,item,Order #", PLAIN[1] + ",1"),
    "a cashier as the user": table(
        PLAIN[0] + ",user_id",
        lambda n, order, who, day, item, **_: f"{order},{who},{day},{item},u{order % 2}",
    ),
    "an order's discount code": lines(
        "order,customer,date,Goods Name,Code", PLAIN[1] + ",c{order}"
    ),
    "an item under no known name": lines("order,customer,date,Flavour,Price", PLAIN[1] + ",2.50"),
    "an item beside its line's number": lines(
        "order,customer,date,what,item", PLAIN[1] + ",{line}"
    ),
}


@pytest.mark.parametrize("name", SHOPS)
def test_values_outweigh_names(read, name):
    found = read(SHOPS[name])
    assert found.baskets == {(who, str(order)): items for order, who, _, items in ORDERS}
    assert (found.events[0].time, found.refused) == (at("2025-06-13"), [])


def test_a_basket_under_no_known_name_is_known_by_its_runs(read):
    assert read(lines("Till Ref,Date,Item,Shop No", "{order},{day},{item},7")).items == BASKETS


@pytest.mark.parametrize(
    ("header", "flag"),
    [
        ("order,customer,date,Flavour,Topping", "item"),
        ("order,bill_to.customer_id,date,item,ship_to.customer_id", "subject"),
    ],
)
def test_two_close_readings_stop_the_run_and_are_both_shown(read, header, flag):
    other = ["ham", "egg", "jam"] if flag == "item" else None
    content = table(
        header,
        lambda n, order, who, day, item, **_: (
            f"{order},{who},{day},{item},{other[n % 3] if other else order < 503}"
        ),
    )
    first, second = header.split(",")[3 if other else 1], header.split(",")[4]
    with pytest.raises(InputError, match=f"two ways.*--{flag}-col") as error:
        read(content)
    assert repr(first) in str(error.value) and repr(second) in str(error.value)
    assert read(content, **{f"{flag}_col": first}).items == BASKETS


@pytest.mark.parametrize("word", ["NA", "N/A", "None", "-", "unknown", "(not set)"])
def test_a_word_for_nobody_is_nobody(read, word):
    found = read(f"order,customer,item\n1,{word},a\n2,17.0,a\n3,{word},b\n4,17.0,{word}1\n")
    assert len({event.subject for event in found.events}) == 3
    assert ("17", "2") in found.baskets


def test_na_among_names_is_a_name_and_guests_need_no_basket_column(read):
    found = read("order,customer,item\n1,NA,a\n2,JB,a\n3,NA,b\n")
    assert {event.subject for event in found.events} == {"NA", "JB"}
    found = read("customer,date,item\nGuest,2025-01-01,a\nGuest,2025-01-02,a\nann,2025-01-02,a\n")
    assert len({event.subject for event in found.events}) == 3


def test_sessions_with_nested_events(read):
    events = [("a7", "clicks"), ("a8", "carts"), ("a9", "carts"), ("a8", "orders")]
    content = "\n".join(
        json.dumps(
            {"session": n, "hits": [{"obj": o, "ts": 1710320400 + n, "type": t} for o, t in events]}
        )
        for n in range(3)
    )
    closes = [(e.basket, e.items, e.time) for e in read(content).events if e.type == CLOSED]
    assert closes == [(str(n), ("a8",), 1710320400_000 + 1000 * n) for n in range(3)]
