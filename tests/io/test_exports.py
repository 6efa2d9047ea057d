"""Invented exports with other names, languages and shapes, which all hold the same four orders."""

import json

import duckdb
import pytest

from nextevent import InputError
from nextevent.core.events import CLOSED, REMOVED
from nextevent.io.catalogue import read_catalogue
from nextevent.io.files import input_files
from nextevent.research.classify.labelled import Wanted, read_examples
from nextevent.settings import Settings
from nextevent.settings.loading import load_settings
from tests.io.test_tables import zipped

ORDERS = [
    (501, "ann", "2025-06-13", ["fig", "oats"]),
    (502, "bob", "2025-06-14", ["leek", "rye", "fig"]),
    (503, "ann", "2025-06-17", ["oats", "plum"]),
    (504, "cat", "2025-06-20", ["rye", "leek"]),
]
BASKETS = [items for *_, items in ORDERS]
LINES = [
    {"order": order, "who": who, "day": day, "item": item, "line": line}
    for order, who, day, items in ORDERS
    for line, item in enumerate(items, 1)
]


def lines(header, row):
    return header + "\n" + "".join(row.format(n=n, **line) + "\n" for n, line in enumerate(LINES))


def orders(header, write):
    return header + "".join(write(*order) + "\n" for order in ORDERS)


NESTED = [
    {"id": order, "customer": {"id": who}, "created_at": day, "tax_lines": [{"rate": 0.2}]}
    | {"line_items": [{"id": 10 * order + n, "sku": item} for n, item in enumerate(items)]}
    for order, who, day, items in ORDERS
]
COLUMNS = {"order_id": "order", "customer_id": "who", "date": "day", "product": "item"}
PLAIN = "order,customer,date,item", "{order},{who},{day},{item}"
WITH_CUSTOMERS = {
    "German": lines("Belegnr.;Kundennummer;Belegdatum;Artikel", "{order};{who};{day};{item}"),
    "French": lines("N° de commande;Code client;Passée le;Produit", "{order};{who};{day};{item}"),
    "Spanish": lines("id_pedido,id_cliente,fecha,nombre_producto", PLAIN[1]),
    "Chinese": lines("订单号,会员编号,下单时间,商品名称", PLAIN[1]),
    "line numbers": lines(
        "Order,Customer,When,Item,Material", "{order},{who},{day},{line}0,{item}"
    ),
    "row keys": lines("item_id,order_id,user,TRX_DT,product", "7{n:03}," + PLAIN[1]),
    "a row key as transaction": lines(
        "transaction_id,receipt_no,user,date,sku", "t{n}," + PLAIN[1]
    ),
    "an empty column": lines("order,customer,date,product_name,sku", PLAIN[1] + ","),
    "a weekday and a birthday": lines(
        "Day,Birthday,order,customer,rung_up,item", "Friday,1980-01-01," + PLAIN[1]
    ),
    "a total": lines(*PLAIN) + ",,,Grand Total\n",
    "subtotals": lines(*PLAIN).replace("\n502", "\n501 Total,,,\n502", 1) + "Total,,,9\n",
    "cancelled": lines(PLAIN[0] + ",Order State", PLAIN[1] + ",complete")
    + "505,dan,2025-06-21,ham,Canceled\n",
    "a void flag": lines(PLAIN[0] + ",is_voided", PLAIN[1] + ",N") + "504,cat,2025-06-20,ham,Y\n",
    "refunds and views": lines(PLAIN[0] + ",behavior", PLAIN[1] + ",buy")
    + "505,dan,2025-06-21,ham,pv\n504,cat,2025-06-20,ham,refund\n",
    "sets": orders(
        PLAIN[0] + "\n", lambda o, w, d, i: f'{o},{w},{d},"frozenset({{{str(i)[1:-1]}}})"'
    ),
    "counted lists": orders(
        PLAIN[0] + "\n", lambda o, w, d, i: f"{o},{w},{d},1 x {'; 2 x '.join(i)}"
    ),
    "bars": orders(PLAIN[0] + "\n", lambda o, w, d, i: f"{o},{w},{d},{'|'.join(i)}"),
    "sums": orders(PLAIN[0] + "s\n", lambda o, w, d, i: f"{o},{w},{d},{' + '.join(i)}"),
    "counts in brackets": orders(
        PLAIN[0] + "s\n", lambda o, w, d, i: f"{o},{w},{d},{' (2); '.join(i)} (1)"
    ),
    "counts by item": orders(
        PLAIN[0] + "s\n", lambda o, w, d, i: f'{o},{w},{d},"{dict.fromkeys(i, 2)}"'
    ),
    "longer names": lines("shop-order-id,Buyer Username,date,Sold Product Name", PLAIN[1]),
    "ids kept as text": lines(PLAIN[0], '="{order}",{who},{day},="{item}"'),
    "dashes under the header": lines(PLAIN[0] + "\n-----,--------,----,----", PLAIN[1]),
    "a negative amount": lines(PLAIN[0] + ",Amount", PLAIN[1] + ",2.50")
    + "505,dan,2025-06-21,ham,-$2.50\n",
    "a return flag": lines(PLAIN[0] + ",is_return", PLAIN[1] + ",0") + "505,dan,2025-06-21,ham,1\n",
    "Japanese dates": lines(*PLAIN).replace("2025-06-", "2025年6月"),
    "nested JSON": json.dumps({"orders": NESTED}),
    "nested JSON Lines": "\n".join(map(json.dumps, NESTED)),
    "JSON by column": json.dumps(
        {name: {n: line[key] for n, line in enumerate(LINES)} for name, key in COLUMNS.items()}
    ),
    "JSON, split": json.dumps(
        {"columns": [*COLUMNS], "data": [[line[key] for key in COLUMNS.values()] for line in LINES]}
    ),
    "tables to join": zipped(
        {
            "lines.csv": lines("order_id,sku", "{order},{item}"),
            "orders.csv": orders("id,customer_id,placed,status\n", "{},{},{},paid".format),
            "products.csv": "sku,name,price\nfig,Fig,1.50\noats,Oats,2.25\n",
        }
    ),
}


@pytest.mark.parametrize("name", WITH_CUSTOMERS)
def test_an_export_gives_its_orders_with_their_customers_and_times(read, name):
    found = read(WITH_CUSTOMERS[name])
    assert found.baskets == {(who, str(order)): items for order, who, _, items in ORDERS}
    assert (found.events[0].time, found.refused) == (1_749_772_800_000, [])


BASKETS_ALONE = {
    "braces": orders("", lambda o, w, d, i: "{" + ",".join(i) + "}"),
    "lists a line": orders("", lambda o, w, d, i: json.dumps(i)),
    "ids out of order": orders("", lambda o, w, d, i: ",".join([f"T{o * 37 % 100}", *i])),
    "labelled lines": orders("", lambda o, w, d, i: f"{o}: {', '.join(i)}"),
    "a title": orders("Baskets for June\n\n", lambda o, w, d, i: ",".join(i)),
    "a comment": orders("# From the till\n", lambda o, w, d, i: ",".join(i)),
    "ja and nein": orders(
        "bon;fig;oats;leek;rye;plum\n",
        lambda o, w, d, i: ";".join(
            [str(o), *("ja" if x in i else "nein" for x in ("fig", "oats", "leek", "rye", "plum"))]
        ),
    ),
    "padded with NA": orders("", lambda o, w, d, i: ",".join([*i, "NA"][:3])),
    "quantities": orders(
        "bon;fig;oats;leek;rye;plum;Total\n",
        lambda o, w, d, i: ";".join(
            [str(o), *(str(3 * (x in i)) for x in ("fig", "oats", "leek", "rye", "plum")), "9"]
        ),
    ),
}


@pytest.mark.parametrize("name", BASKETS_ALONE)
def test_an_export_of_baskets_alone(read, name):
    assert list(map(set, read(BASKETS_ALONE[name]).items)) == list(map(set, BASKETS))


@pytest.mark.parametrize(
    ("name", "separator", "baskets"),
    [
        ("a.txt", " ", "a b/c d"),
        ("a.txt", " ", "milk bread/milk eggs/milk jam"),
        ("a.txt", " ", "a b/a b c/a b/a b c d/a/a b c/a b/a/a b c/a b"),
        ("a.txt", " ", "1 2 3/1 2 4/1 2 5"),
        ("a.txt", " ", "11 7/11 7/11 7"),
        ("a.txt", " ", "p1 p2/p2 p3/p3 p1"),
        ("a.dat", " ", "3 1/3 2/3 1/3 4"),
        ("a.basket", ",", "milk/bread/milk"),
        ("a.csv", ",", "1 2/1 3/2 3"),
        ("a.csv", ",", "22633 71053/84406B 84879/22633 POST/71053 22633"),
        ("a.csv", ",", "book ticket/book pen/pen ink"),
        ("a.csv", ",", "milk rice tea/tea"),
    ],
)
def test_a_few_plain_lines_are_baskets(read, name, separator, baskets):
    text = baskets.replace(" ", separator).replace("/", "\n")
    assert read(text, name).items == [basket.split() for basket in baskets.split("/")]


@pytest.mark.parametrize(
    ("content", "baskets"),
    [
        ("order,sku,description\n1,1,tea\n1,2,jam\n2,1,tea\n2,2,jam\n", [["1", "2"], ["1", "2"]]),
        ("order,item\n1,1\n1,2\n1,3\n2,1\n2,2\n3,1\n3,2\n3,3\n", [[*"123"], [*"12"], [*"123"]]),
        ("user,item\nann,A1 B2\nann,B2 A1\nbob,A1 B2\n", [["A1 B2", "B2 A1"], ["A1 B2"]]),
        ("order,item\n1,(new)\n1,(old)\n", [["(new)", "(old)"]]),
        ('order,items\n1,"[""caf\\u00e9"", ""tea""]"\n', [["café", "tea"]]),
    ],
)
def test_items_stay_as_they_were_meant(read, content, baskets):
    assert read(content).items == baskets


def test_a_diagnosis_table_gives_its_codes(read):
    content = 'MRN,Seen,Diagnosis Name,ICD-10 Code\n007,"June 13th, 2025 at 12:00 AM",Asthma,J45\n'
    (event,) = read(content, profile="clinical").events
    assert (event.subject, event.item, event.time) == ("007", "J45", 1_749_772_800_000)


@pytest.mark.parametrize(
    "content",
    [
        "C1,fig,oats\nC2,rye\nC1,oats,rye,fig\n",
        "1::10::5\n1::11::3\n2::10::4\n",
        "7 fig 1\n7 rye 2\n8 fig 1\n9 oats 1\n",
        "".join(f"{who} {item}\n" for who in ("ann", "bob", "cat") for item in ("fig", "rye")) * 3,
        "product\nfig\nrye\nfig\n",
        "@relation shop\n@attribute fig {t}\n@attribute rye {t}\n@data\nt,?\n?,t\n",
        lines("a,b,c,d", PLAIN[1]),
        lines("", "{order} {who} {day} {item}"),
        lines("", "{order}\t{line}\t5\t88125094{n}"),
        lines("", "{who},{item},{line}.50"),
        lines("Foo,Bar,Baz,Note", "{who},,{item},") + "dan,x,ham,y\n",
        lines("order,item,price", "{order},{line},{line}.50"),
        "<orders>\n<order>fig oats</order>\n</orders>\n",
    ],
)
def test_what_shows_no_reading_stops_the_run(read, content):
    with pytest.raises(InputError, match=r"--item-col|--basket-col|XML|ARFF"):
        read(content)


def test_columns_without_a_header_are_given_by_number(read):
    assert read(lines("", PLAIN[1]), basket_col="1", item_col="4").items == BASKETS


def test_a_log_closes_a_cart_with_what_was_bought(read):
    found = read(
        "timestamp,visitorid,event,itemid,transactionid\n"
        "1749772801000,7,view,ham,\n1749772802000,7,addtocart,fig,\n1749772803000,7,addtocart,rye,\n"
        "1749772804000,7,removefromcart,rye,\n1749772805000,7,transaction,fig,90\n"
        "1749772805000,7,transaction,oats,90\n"
    )
    assert [(e.type, e.item or e.items) for e in found.events] == [
        ("item-viewed", "ham"),
        ("item-added", "fig"),
        ("item-added", "rye"),
        (REMOVED, "rye"),
        (CLOSED, ("fig", "oats")),
    ]
    assert {(e.subject, e.basket) for e in found.events} == {("7", None)}


def test_a_customer_numbered_0_is_guests_only_if_it_stands_out(read):
    def subjects(customers):
        rows = "".join(f"{n},{who},fig\n" for n, who in enumerate(customers))
        return len({event.subject for event in read("order,customer,item\n" + rows).events})

    assert (subjects("001122"), subjects("00000012"), subjects(["Guest", "Guest", "a"])) == (
        3,
        8,
        3,
    )


def test_joined_orders_without_times_keep_their_turns(read):
    tables = {
        "lines.csv": "order_id,product_id\n1,fig\n2,rye\n",
        "orders.csv": "order_id,user_id,order_number\n1,ann,2\n2,ann,1\n",
    }
    assert read(zipped(tables)).items == [["rye"], ["fig"]]


def test_an_amount_is_no_basket_and_a_count_no_item(read):
    found = read(lines("customer,date,item,Sales", "{who},{day},{item},{line}"))
    assert found.items == BASKETS
    with pytest.raises(InputError, match="'Items' only counts"):
        read(orders("Order,Customer,Items\n", lambda o, w, d, i: f"{o},{w},{len(i)}"))


def test_a_product_may_be_called_total(read):
    assert read("order,item\n1,Total\n1,fig\n").items == [["Total", "fig"]]


def test_an_encoding_is_named_even_if_its_first_accent_comes_late(read):
    start = "order,item,note\n" + f"1,fig,{'.' * 999}\n" * 300
    found = read((start + "2,crème,\n").encode("cp1252"))
    assert found.items[1] == ["crème"] and found.said("Windows-1252")
    found = read("order,item\n1,żur\n".encode("cp1250"), encoding="cp1250")
    assert found.items == [["żur"]] and found.said("cp1250")
    with pytest.raises(InputError, match="--encoding cannot be"):
        read(start, encoding="klingon")


def test_the_catalogue_shows_which_column_is_the_item(read, tmp_path):
    (tmp_path / "products.csv").write_text("Title,Variant SKU\nFig,F1\nFig,\nRye,R1\n")
    content = "Name,Lineitem name,Lineitem sku\n#1,Fig - Dried,F1\n#1,Rye,R1\n"
    assert read(content).items == [["Fig - Dried", "Rye"]]
    assert read(content, catalogue=str(tmp_path / "products.csv")).items == [["F1", "R1"]]


def test_shards_given_apart_are_sorted_together(tmp_path):
    for name, times in (("a", "(1), (4)"), ("b", "(3), (2)")):
        duckdb.sql(f"""COPY (SELECT 'add_to_cart' AS event_name, 1000 * t AS event_timestamp,
            'u' AS user_pseudo_id, [{{'item_id': 'i' || t}}] AS items FROM (VALUES {times}) v(t)
            ) TO '{tmp_path}/{name}.parquet'""")
    (both,) = input_files(sorted(tmp_path.iterdir()), Settings().inputs)
    items = [event.item for batch in both.batches(print) for event in batch.events]
    assert items == ["i1", "i2", "i3", "i4"]


@pytest.mark.parametrize(
    ("content", "flags", "prices"),
    [
        ('item,price\na,"1,250"\nb,900\nTotal,"2,150"\n', {}, [1250, 900]),
        ("item;price\na;1.250\nb;2,5 €\n", {}, [1250, 2.5]),
        ("item;price\na;1,250\nb;0,125\n", {}, [1.25, 0.125]),
        ("item;price\na;1,250\n", {"decimal": "point"}, [1250]),
        ("item;price\na;CHF 1'250.50\nb;1 250\n", {}, [1250.5, 1250]),
        ('[{"sku": "a", "price": 1.125}]', {}, [1.125]),
        ("item,price\na,8.5E-01\n", {}, [0.85]),
    ],
)
def test_the_decimal_mark_is_decided_over_the_column(tmp_path, content, flags, prices):
    (file := tmp_path / "items").write_text(content, encoding="utf-8")
    found = read_catalogue(file, load_settings(flags).inputs)
    assert [each.price for each in found.values()] == prices


def catalogue(tmp_path, content):
    (file := tmp_path / "items.csv").write_text(content, encoding="utf-8")
    found = read_catalogue(file, Settings().inputs).values()
    return [(each.category, each.price, each.available, each.store) for each in found]


@pytest.mark.parametrize(
    "content",
    [
        "Type,SKU,Categories,Regular price,In stock?\nsimple,a,fruit,2.5,0\n",
        "sku,Cost Price,Retail Price,Dept,Qty On Hand\na,1,2.5,fruit,0\n",
        "sku,Price (USD),Category Name,is_available,Store Name\na,2.5,fruit,no,Main\n",
        "Artikelnummer;Warengruppe;VK-Preis;Bestand\na;fruit;2,50;0\n",
        "sku,category,price,stock\na,fruit,\uff12\uff0e\uff15,0\n",
    ],
)
def test_a_catalogue_may_call_its_columns_otherwise(tmp_path, content):
    assert catalogue(tmp_path, content) == [("fruit", 2.5, False, None)]


def test_a_catalogue_says_what_it_could_not_use(tmp_path, caplog):
    assert catalogue(tmp_path, "sku,Stock Level\na,plenty\n") == [(None, None, None, None)]
    assert catalogue(tmp_path, "sku,site,price\na,x,2\na,y,3\n") == [(None, 3, None, None)]
    assert "only the items are read" in caplog.text and "1 rows overrule" in caplog.text
    for row, cause in (("a,99p", "no price"), ("4.00638E+12,2", "rounded")):
        with pytest.raises(InputError, match=cause):
            catalogue(tmp_path, f"sku,price\n{row}\n")


def test_a_spreadsheet_error_leaves_a_column_numeric(tmp_path):
    (file := tmp_path / "a.csv").write_text("rate,buys\n1.5,no\n#DIV/0!,yes\n2,yes\n")
    told = []
    found = read_examples(file, Wanted("buys"), Settings().inputs, told.append)
    assert str(found.examples.columns["rate"].tolist()) == "[1.5, nan, 2.0]"
    assert "as blank, from row 3" in told[0]


def test_examples_with_ambiguous_numbers_are_refused(tmp_path):
    (file := tmp_path / "a.csv").write_text("income;buys\n1.250;no\n900;yes\n")
    with pytest.raises(InputError, match=r"'1\.250'.*--decimal"):
        read_examples(file, Wanted("buys"), Settings().inputs, print)
    found = read_examples(file, Wanted("buys"), load_settings({"decimal": "comma"}).inputs, print)
    assert list(found.examples.columns["income"]) == [1250, 900]
