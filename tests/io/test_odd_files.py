"""Files with an odd name, encoding or cell are read rightly, or stop with the cause."""

import duckdb
import pytest

from nextevent import InputError
from nextevent.io.catalogue import read_catalogue
from nextevent.settings import Settings


@pytest.mark.parametrize("name", ["orders[1].parquet", "orders?.parquet", "*.parquet", "~.parquet"])
def test_a_files_name_is_no_pattern(read, tmp_path, monkeypatch, name):
    (scratch := tmp_path / "tmp[1]").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    for item in "meant", "other":
        duckdb.sql(f"""COPY (SELECT 1 AS order_id, '{item}' AS item, '2024-01-01' AS date)
            TO '{tmp_path}/orders1.parquet'""")
        if item == "meant":
            (tmp_path / "orders1.parquet").rename(tmp_path / name)
    for profile in "retail", "clinical":
        assert read(tmp_path / name, profile=profile).items == [["meant"]]


def test_files_in_two_encodings_pasted_together(read):
    content = "order,item\n1,crème\n".encode() + "2,crème\n".encode("cp1252")
    assert read(content).items == [["crème"], ["crème"]]


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_flag(read, marked):
    assert read("order,item\n1,булка\n".encode(marked), encoding="cp1251").items == [["булка"]]


@pytest.mark.parametrize(
    "text", ["order,item\n1,tea\n", '{"type": "item-added"}\n', "MSH|^~\\&|\rPID|||ann\r"]
)
def test_utf_16_that_is_cut_short_stops_the_run(read, text):
    with pytest.raises(InputError, match=r"--encoding|cut short"):
        read(text.encode("utf-16")[:-1], profile="clinical")


@pytest.mark.parametrize(("item", "encoding"), [("булка", "cp1251"), ("masło", "cp1250")])
def test_another_code_page_stops_the_run(read, item, encoding):
    content = f"order,item\n1,{item}\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).items == [[item]]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "ann fig/ann rye/bob fig/bob oats"), ("a.dat", "7 3/7 4/9 3/9 5")],
)
def test_a_few_pairs_without_a_header_are_not_baskets(read, name, content):
    with pytest.raises(InputError, match="--item-col"):
        read(content.replace("/", "\n"), name)


@pytest.mark.parametrize("odd", ["#DIV/0!", "#REF!", "POA", "99p", "-3"])
def test_one_odd_cell_does_not_stop_a_catalogue(tmp_path, caplog, odd):
    (file := tmp_path / "a.csv").write_text(f"item,price,stock\na,2,0\nb,{odd},1\nc,3,ask\n")
    found = read_catalogue(file, Settings().inputs).values()
    assert [(e.price, e.available) for e in found] == [(2, False), (None, True), (3, False)]
    assert "of stock), and are not offered, from row 4" in caplog.text and "row 3" in caplog.text


def test_omop_concepts_that_went_through_a_data_frame_are_whole_numbers(read):
    header = "person_id,drug_concept_id,drug_exposure_start_date,drug_source_value\n"
    found = read(header + "1,4112343.0,2020-01-01,a\n1,0.0,2020-01-02,b\n", profile="clinical")
    assert [event.item for event in found.events] == ["4112343", "b"]
