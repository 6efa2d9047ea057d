import csv
import gzip
import io
import unicodedata
import zipfile
from datetime import UTC, datetime

import duckdb
import openpyxl
import pytest

from nextevent import InputError
from nextevent.io.catalogue import read_catalogue
from nextevent.settings import Settings

CLEAN = """customer_id,order_id,date,item,quantity
00123,1,2026-03-13 10:00:00,crème,1
00123,1,2026-03-13 10:00:00,"chips, salted",2
NA,2,2026-03-14 11:30:00,crème,1
00123,3,2026-04-02 09:00:00,12" pizza,1
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))
BASKETS = {
    ("00123", "1"): ["crème", "chips, salted"],
    ("NA", "2"): ["crème"],
    ("00123", "3"): ['12" pizza'],
}


def text(rows, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return file.getvalue()


def with_dates(write):
    return text(
        [ROWS[0], *([*r[:2], write(datetime.fromisoformat(r[2])), *r[3:]] for r in ROWS[1:])]
    )


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Orders")
    for row in [["Sales report"], [], ROWS[0]]:
        sheet.append(row)
    for subject, basket, time, item, quantity in ROWS[1:]:
        sheet.append([subject, float(basket), datetime.fromisoformat(time), item, int(quantity)])
    book.save(file)
    return file.getvalue()


TWINS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(ROWS, "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons": "sep=;\n" + text(ROWS, ";").replace(";2\n", ";2,5\n"),
    "bars": text(ROWS, "|", quoting=csv.QUOTE_ALL),
    "titles and blanks": "Sales, by item\n\nExported,today\n"
    + CLEAN.replace("\nNA", "\n\n,,,,\nNA"),
    "spaces": text([[f" {cell} " for cell in row] for row in ROWS]),
    "header words": CLEAN.replace("customer_id,order_id", "Customer ID, ORDER-ID"),
    "unsorted": text([ROWS[0], ROWS[4], ROWS[1], ROWS[3], ROWS[2]]),
    "points": CLEAN.replace(",1,20", ",1.0,20").replace(",2,20", ",2.0,20"),
    "carried down": CLEAN.replace('00123,1,2026-03-13 10:00:00,"', ',1,,"'),
    "order carried down": CLEAN.replace('00123,1,2026-03-13 10:00:00,"', ',,,"'),
    "returns": CLEAN
    + "".join(f"9,C{n},2026-05-01,x,{q}\n" for n, q in enumerate(["-1", "0", "(2)", "3-", "0.0"])),
    "day first": with_dates(lambda time: f"{time:%d/%m/%Y %H:%M}"),
    "month first": with_dates(lambda time: f"{time.month}/{time.day}/{time:%y %I:%M %p}"),
    "month names": with_dates(lambda time: f"{time:%d-%b-%Y %H:%M:%S}"),
    "offsets": with_dates(lambda time: f"{time:%Y-%m-%d} {time.hour - 5:02}:{time:%M}:00 -0500"),
    "serials": with_dates(lambda time: (time - datetime(1899, 12, 30)).total_seconds() / 86_400),
    "epoch seconds": with_dates(lambda time: int(time.replace(tzinfo=UTC).timestamp())),
    "date and time apart": CLEAN.replace("date", "Date,Time")
    .replace("3 1", "3,1")
    .replace("4 1", "4,1")
    .replace("2 0", "2,0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"README.txt": "hello", "__MACOSX/._a.csv": "\0", "data/a.csv": CLEAN}),
    "xlsx": workbook(),
    "xlsx in a zip": zipped({"a.xlsx": workbook()}),
}


@pytest.mark.parametrize("name", TWINS)
def test_an_ordinary_file_reads_as_its_clean_twin(read, name):
    found = read(TWINS[name])
    assert (list(found.baskets.items()), found.refused) == (list(BASKETS.items()), [])
    assert found.events[0].time == datetime(2026, 3, 13, 10, tzinfo=UTC).timestamp() * 1000
    assert found.said("one row per item")


def test_parquet_keeps_its_types(read, tmp_path):
    duckdb.sql(f"""COPY (SELECT 17850.0::DOUBLE AS customer, 7 AS order_id, 'x' AS sku,
        TIMESTAMPTZ '1970-01-01 02:00:01+02' AS created_at) TO '{tmp_path}/a.parquet'""")
    found = read(tmp_path / "a.parquet")
    assert (found.baskets, found.events[0].time) == ({("17850", "7"): ["x"]}, 1000)


def test_ambiguous_dates_stop_the_run_only_if_the_order_depends_on_them(read):
    rows = "customer,date,item\na,{},x\na,{},y\n".format
    assert read(rows("01/02/2024", "03/02/2024")).said("taken as day-first")
    with pytest.raises(InputError, match=r'"date" can be day-first.*--date-order dmy or mdy'):
        read(rows("03/04/2024", "04/03/2024"))
    assert read(rows("03/04/2024", "04/03/2024"), date_order="dmy").items == [["y"], ["x"]]
    assert read(rows("03/04/2024", "04/03/2024"), date_order="mdy").items == [["x"], ["y"]]
    with pytest.raises(InputError, match="day-first and month-first"):
        read(rows("13/04/2024", "04/13/2024"))


def test_codes_with_decimals_keep_them(read):
    assert read("patient,visit,code\na,1,250.00\na,1,401.9\n").items == [["250.00", "401.9"]]


def test_a_missing_basket_is_a_day_and_a_missing_subject_a_stranger(read):
    days = read("member,date,item\na,2026-01-01 09:00,x\na,2026-01-02,z\na,2026-01-01 17:00,y\n")
    assert days.baskets == {("a", "2026-01-01"): ["x", "y"], ("a", "2026-01-02"): ["z"]}
    first, second = (read(f"order,item\n1,{item}\n2,y\n").baskets for item in "xz")
    assert len({subject for subject, _ in [*first, *second]}) == 4


def test_a_position_column_orders_the_items(read):
    rows = "order_id,product_id,add_to_cart_order\n1,x,10\n1,y,9\n1,z,1\n"
    assert read(rows).items == [["z", "y", "x"]]


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\nb\nc,a\n",
        "a,b,c\nb,,\nc,a,NaN\n",
        "Item 1,Item 2,Item 3\na,b,c\nb,,\nc,a,\n",
        "T1,a,b,c\nT2,b\nT3,c,a\n",
        'TID,Items\n0,"a,b,c"\n1,b\n2,c| a\n',
        "order,item\n0,\"['a', 'b', 'c']\"\n1,[b]\n2,\"[c, a]\"\n",
        "a b c \nb\nc  a\n",
        "@CONVERTED_FROM_TEXT\n@ITEM=1=a\n@ITEM=2=b\n@ITEM=3=c\n1 2 -1 3 -1 -2\n2\n3 1\n",
        "a,b,c\n1,1,1\n0,1,0\n1,0,1\n",
        ",a,b,c\n0,True,True,True\n1,False,True,False\n2,True,False,True\n",
        "TransactionID;a;b;c\nt1;TRUE;TRUE;TRUE\nt2;FALSE;TRUE;FALSE\nt3;TRUE;FALSE;TRUE\n",
    ],
)
def test_baskets_in_lines_and_matrices(read, content):
    assert list(map(sorted, read(content).items)) == [["a", "b", "c"], ["b"], ["a", "c"]]


def test_a_basket_in_a_row_keeps_its_subject_and_time(read):
    found = read("customer,date,item1,item2\nann,2026-01-02,x,y\nbob,2026-01-01,y,\n")
    baskets = [(subject, items) for (subject, _), items in found.baskets.items()]
    assert baskets == [("bob", ["y"]), ("ann", ["x", "y"])]


def test_a_table_of_attributes_must_be_asked_for(read):
    content = "colour,size\nred,1\nblue,\nred,2\nred,2\n"
    assert read(content, layout="attributes").items[:2] == [
        ["colour=red", "size=1"],
        ["colour=blue"],
    ]
    for unknown in ("colour,size\nred,1\nblue,2\n", "7,1,milk\n7,1,tea\n8,2,milk\n"):
        with pytest.raises(InputError, match=r"--item-col.*--layout"):
            read(unknown)


def test_sorted_baskets_get_a_warning_and_can_be_shuffled(read):
    content = "".join(f"{n} {n + 1} {n + 2} {n + 30}\n" for n in range(30))
    plain, shuffled = read(content), read(content, shuffle=True)
    assert plain.said("--shuffle") and not shuffled.said("--shuffle")
    assert shuffled.items == read(content, shuffle=True).items != plain.items
    assert list(map(set, shuffled.items)) == list(map(set, plain.items))
    assert not read("".join(" ".join(items) + "\n" for items in shuffled.items)).said("--shuffle")


def test_a_huge_line_is_one_rejected_row(read):
    found = read("order,item\n1,x\n1," + "y" * 3_000_000 + "\n\n1,\n1,z\n")
    places = [(why, place.origin[-2:], place.length) for why, place in found.refused]
    assert places == [("too-large", ":3", 3_000_002), ("missing-field", ":5", 2)]
    assert found.items == [["x", "z"]]


def test_rows_that_a_quote_swallows_are_mentioned(read):
    found = read('order,item,note\n1,x,"open\n1,y,\n1,z,shut"\n2,x,\n')
    assert found.said("2 lines are inside quoted cells")


def test_a_zip_that_expands_too_far_is_refused_unread(read):
    bomb = zipped({"a.csv": "order,item\n" + "1,x\n" * 600_000})
    with pytest.raises(InputError, match=r"expands to 2 MB.*--max-unzipped-mb"):
        read(bomb, max_unzipped_mb=1)


def test_a_catalogue_is_read_as_any_table(tmp_path):
    content = "Stock list\nSKU;Title;Price;In stock\n007;Crème;1.234,50 €;no\n8;Tea;2,5;12\n"
    (tmp_path / "items.csv").write_bytes(content.encode("cp1252"))
    found = read_catalogue(tmp_path / "items.csv", Settings().inputs).values()
    assert [(e.item, e.name, e.price, e.available) for e in found] == [
        ("007", "Crème", 1234.5, False),
        ("8", "Tea", 2.5, True),
    ]


def test_a_column_of_no_prices_stops_a_catalogue(tmp_path):
    (file := tmp_path / "catalogue.csv").write_text("item,price\nmilk,dear\ntea,cheap\n")
    with pytest.raises(InputError, match=r"catalogue\.csv:2"):
        read_catalogue(file, Settings().inputs)
