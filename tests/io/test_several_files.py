"""Exports that come in parts, overlap, or were joined by hand."""

import bz2

import openpyxl
import pytest

from nextevent import InputError, Predictor
from tests.support.commands import read_records
from tests.support.reading import Reading

HEADER = "customer,order,date,item\n"


def written(folder, **contents):
    for name, content in contents.items():
        (folder / f"{name}.csv").write_text(content)
    return sorted(folder.glob("*.csv"))


def baskets_learned(files):
    with Predictor() as predictor:
        for file in files:
            predictor.fit(file)
        return predictor.summary().baskets


@pytest.mark.parametrize("date", ["2024-0{}-15", "15/0{}/2024", "0{}/15/2024"])
@pytest.mark.parametrize("as_folder", [True, False])
def test_monthly_files_are_replayed_by_their_dates(nextevent, tmp_path, date, as_folder):
    months = "jan", "feb", "mar"
    rows = (f"ann,{n},{date.format(n)},tea\nann,{n},{date.format(n)},jam\n" for n in (1, 2, 3))
    (folder := tmp_path / "export").mkdir()
    files = written(folder, **{m: HEADER + own for m, own in zip(months, rows, strict=True)})
    nextevent.json("replay", *([folder] if as_folder else files), "--out", tmp_path / "out")
    assert [each["basket"] for each in read_records(tmp_path / "out/accuracy.jsonl")] == [*"123"]


def test_a_customer_may_be_on_the_same_row_of_two_files(tmp_path):
    rows = 'customer,date,items\nann,2024-0{0}-15,"tea, milk"\nbob,2024-0{0}-16,"jam, milk"\n'
    assert baskets_learned(written(tmp_path, jan=rows.format(1), feb=rows.format(2))) == 4


def test_an_order_in_two_exports_of_a_log_is_learned_once(tmp_path):
    def day(number):
        return "".join(
            f"c{n},2024-01-0{number}T1{n}:00,add_to_cart,tea,\n"
            f"c{n},2024-01-0{number}T1{n}:05,purchase,tea,o{number}{n}\n"
            for n in range(6)
        )

    header = "customer_id,time,event_type,product_id,order_id\n"
    assert baskets_learned(written(tmp_path, a=header + day(1), b=header + day(1) + day(2))) == 12


def test_a_table_called_log_is_read_with_the_rest(tmp_path):
    written(tmp_path, log=HEADER + "ann,1,2024-01-01,tea\n", more=HEADER + "bob,2,2024-01-02,jam\n")
    assert Reading(tmp_path, {}).items == [["tea"], ["jam"]]


def test_joined_spreadsheets_teach_no_header(read):
    part = "\ufeffcustomer,order,item\n{0},{1},tea\n{0},{1},jam\n"
    assert read(part.format("ann", 1) + part.format("bob", 2)).items == [["tea", "jam"]] * 2


def test_sheets_of_one_header_may_have_their_own_titles(tmp_path):
    book = openpyxl.Workbook()
    for number, month in enumerate(("Jan", "Feb")):
        sheet = book.create_sheet(month)
        lines = [[month, number, item] for item in ("tea", "jam")]
        for row in ([f"Sales {month}"], ["customer", "order", "item"], *lines):
            sheet.append(row)
    book.save(tmp_path / "sales.xlsx")
    found = Reading(tmp_path / "sales.xlsx", {})
    assert (found.items, found.refused) == ([["tea", "jam"]] * 2, [])


def test_two_stores_receipts_of_one_number_are_two_baskets(read):
    sales = [("A", "tea"), ("A", "milk"), ("B", "nails"), ("B", "glue")]
    rows = "".join(f"{store},1,2024-01-15,{item}\n" for store, item in sales)
    assert read("store,receipt,date,item\n" + rows).items == [["tea", "milk"], ["nails", "glue"]]


def test_another_packing_is_named_and_not_learned(read):
    with pytest.raises(InputError, match="Unpack it first"):
        read(bz2.compress(b"tea,jam\nmilk,tea\n"))
