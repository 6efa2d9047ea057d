"""No record or file costs more than its size warrants."""

import base64
import gzip
import io
import json
import resource
import subprocess

import duckdb
import openpyxl
import pytest

from nextevent import InputError, Predictor
from nextevent.io import unpacking
from nextevent.io.catalogue import read_catalogue
from nextevent.settings import Settings
from tests.io.test_tables import zipped
from tests.support.commands import NEXTEVENT, read_records
from tests.support.events import add
from tests.support.feeds import as_segment, condition, shop_activity
from tests.support.server import Client

BAD = 5000
SOUND = as_segment(shop_activity()[0])
MANY_PARTS = {
    "segment": {"batch": [*[{}] * BAD, SOUND]},
    "segment, wrong types": {"batch": [*[7] * BAD, SOUND]},
    "ga4 items": {
        "user_id": "u",
        "event_name": "add_to_cart",
        "items": [*[{}, 7] * (BAD // 2), {"item_id": "x"}],
    },
    "ga4 events": {
        "user_id": "u",
        "events": [*[{}] * BAD, {"name": "add_to_cart", "params": {"items": [{"item_id": "x"}]}}],
    },
    "fhir": {
        "resourceType": "Bundle",
        "entry": [
            *[{"resource": {"resourceType": "Condition"}}, 7] * (BAD // 2),
            {"resource": condition("c", "flu", 1, encounter={"reference": "e"})},
        ],
    },
}
FULL_CART = {
    "user_id": "u",
    "event_name": "add_to_cart",
    "items": [{"item_id": f"i{n}"} for n in range(500)],
}
ROWS = "order,item\n" + "1,x\n" * 600_000


@pytest.mark.parametrize("name", MANY_PARTS)
def test_bad_parts_are_counted_and_the_sound_one_is_used(name):
    record = json.dumps(MANY_PARTS[name]).encode()
    settings = {"profile": "clinical", "visits": True} if name == "fhir" else {}
    outputs = Predictor(**settings).process([record])
    assert len(outputs.recommendations) == 1
    assert [each.parts for each in outputs.rejected] == [1, 1, 1, BAD - 3]
    assert outputs.rejected[0].original == record[:65_536]


def test_a_full_basket_rejects_each_event_without_the_record_around_it(
    nextevent, servers, tmp_path
):
    rejected = Predictor(max_basket_items=2).process([FULL_CART]).rejected
    items = [f"i{n}" for n in range(2, 500)]
    assert [json.loads(each.original)["item"] for each in rejected] == items

    (tmp_path / "in").write_text(json.dumps(FULL_CART))
    nextevent.json("replay", tmp_path / "in", "--max-basket-items", 2, "--out", tmp_path / "out")
    replayed = read_records(tmp_path / "out/rejected.jsonl")
    assert [json.loads(base64.b64decode(each["original"]))["item"] for each in replayed] == items

    server = Client(servers.start("--max-basket-items", 2).port)
    assert len(server.post([FULL_CART])["rejected"]) == len(items)
    posted = server.post([MANY_PARTS["segment"]])["rejected"]
    assert len(posted) == 4 and posted[-1]["detail"].endswith(f"cannot be used: {BAD - 4:,}.")


def gzipped(text):
    return gzip.compress(text.encode() if isinstance(text, str) else text, 1)


LINES = (json.dumps(add("x") | {"note": "." * 1000}) + "\n") * 2000
BOMBS = {
    "gzip": lambda: gzipped(ROWS),
    "one line": lambda: gzipped("x" * 3_000_000),
    "gzip in a zip": lambda: zipped({"a.csv.gz": gzipped(ROWS)}),
    "gzip in gzip": lambda: gzipped(gzipped(LINES)),
    "zips in a zip": lambda: zipped({f"{n}.zip": zipped({"a": LINES[:600_000]}) for n in "ab"}),
    "Parquet in gzip": lambda: gzipped(b"PAR1" + bytes(3_000_000)),
    "a feed to sort": lambda: gzipped((json.dumps(SOUND) + "\n") * 8000),
}


@pytest.mark.parametrize("name", BOMBS)
def test_what_unpacks_too_far_is_refused(read, name):
    with pytest.raises(InputError, match=r"expands .*--max-unzipped-mb"):
        read(BOMBS[name](), max_unzipped_mb=1)


def test_parquet_that_expands_too_far_is_refused(read, tmp_path):
    rows = "SELECT 1 AS order_id, repeat('x', 200) AS item FROM range(100000)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/a.parquet'")
    with pytest.raises(InputError, match="--max-unzipped-mb"):
        read(tmp_path / "a.parquet", max_unzipped_mb=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzip_that_is_only_streamed_has_no_limit(read, encoding):
    assert len(read(gzipped(LINES.encode(encoding)), max_unzipped_mb=1).events) == 2000


def test_by_default_a_large_gzip_is_refused_only_for_its_ratio(read, monkeypatch):
    monkeypatch.setattr(unpacking, "_DEFAULT_MB", 1)
    ordinary = "order,item,note\n" + "".join(f"{n},x,{7**n % 10**999}\n" for n in range(3000))
    assert len(ordinary) > 2 * 2**20 and len(read(gzipped(ordinary)).items) == 3000
    with pytest.raises(InputError, match="--max-unzipped-mb"):
        read(gzip.compress(ROWS.encode()))


def test_a_disk_with_no_room_is_a_clear_error(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzipped(ROWS))
    result = subprocess.run(
        [*NEXTEVENT, "replay", tmp_path / "a.csv.gz"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode and "TMPDIR" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_data_is_refused(read, place):
    book = openpyxl.Workbook()
    book.active.append(["order", "item"])
    book.active.append([1, "x"])
    book.active[place] = "stray"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="stray cell"):
        read(file.getvalue())


def test_a_very_wide_table_is_read_by_the_columns_that_it_needs(read):
    gap = "," * 30_000
    header = "order," + "".join(f"c{n}," for n in range(29_999)) + "item"
    found = read(f"{header}\n1{gap}x\n\n1{gap}y,surplus\n2\n2{gap}z\n")
    assert found.items == [["x"], ["z"]]
    assert [(why, place.origin[-2:]) for why, place in found.refused] == [
        ("invalid-row", ":4"),
        ("missing-field", ":5"),
    ]


def test_a_long_cell_is_rejected_and_is_not_repeated_whole(read):
    marks = "a" + "\u0301" * 40_000 + "\u0316" * 40_000
    spaced = "b" + " " * 5000 + "c"
    padded = " " * 5000 + "d"
    found = read(f"order,item\n1,{marks}\n1,{spaced}\n1,{padded}\n")
    assert (found.items, len(found.refused)) == ([["d"]], 2)
    found = read(f'customer,items\n{"s" * 100_000},"{"x," * 100}"\nann,y\n')
    assert found.items == [["y"]]
    assert len(found.refused) == 100 and max(place.length for _, place in found.refused) < 2000


def test_a_wide_header_over_short_rows_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("item" + ",c" * 50_000 + "\n" + "x\n" * 50_000)
    with pytest.raises(InputError, match="50,001 columns"):
        read_catalogue(tmp_path / "a.csv", Settings().inputs)


def test_a_catalogue_has_its_accents_composed_except_in_a_cell_too_long_to_be_a_name(tmp_path):
    marks = "a" + "\u0301" * 2_000 + "\u0316" * 2_000
    (tmp_path / "a.csv").write_text(f"item\ncafe\u0301\n{marks}\n", encoding="utf-8")
    assert list(read_catalogue(tmp_path / "a.csv", Settings().inputs)) == ["caf\xe9", marks]
