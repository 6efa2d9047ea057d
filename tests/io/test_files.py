import base64
import gzip
import json
import subprocess

import pytest

from tests.support.commands import NEXTEVENT, read_records, write_events
from tests.support.events import add, shop_for

ROWS = """customer_id,basket_id,timestamp,item
ann,1,2026-03-01 10:00:00,salsa
ann,1,2026-03-01 10:00:00,"chips, salted"
bob,1,2026-03-01 11:00:00,salsa
ann,2,2026-03-02 10:00:00,salsa
ann,2,2026-03-02 10:00:00,salsa
ann,2,2026-03-02 10:00:05,"chips, salted"
"""
EVENTS = [
    *shop_for(["salsa", "chips, salted"], "1", time="2026-03-01T10:00:00Z"),
    *shop_for(["salsa"], "1", "bob", time="2026-03-01T11:00:00Z"),
    *shop_for(["salsa", "salsa", "chips, salted"], "2", time="2026-03-02T10:00:00Z"),
]


@pytest.fixture
def replay(nextevent, tmp_path):
    def run(content, *flags, name="input"):
        path = tmp_path / name
        path.write_bytes(content)
        summary = nextevent.json("replay", path, "--out", tmp_path / "out", "--replace", *flags)
        lists = read_records(tmp_path / "out/recommendations.jsonl")
        return summary, [record | {"id": 0} for record in lists]

    return run


@pytest.mark.parametrize(
    "content",
    [
        ROWS.encode(),
        gzip.compress(ROWS.encode(), mtime=0),
        b"\xef\xbb\xbf" + ROWS.replace("\n", "\r\n").encode(),
        ROWS.replace("\nbob", "\n\n,,,\nbob").replace("customer_id", " Customer ID").encode(),
    ],
    ids=["plain", "gzip", "windows", "untidy"],
)
def test_rows_give_what_the_same_events_give(replay, content):
    assert replay(content) == replay("\n".join(map(json.dumps, EVENTS)).encode())


def test_columns_can_be_named(replay, nextevent, tmp_path):
    content = ROWS.replace("customer_id", "who").replace("item", "what").encode()
    assert replay(content, "--subject-col", "who", "--item-col", "what")[0]["subjects"] == 2
    assert "--item-col" in nextevent.refusal("replay", tmp_path / "input")
    assert "'whom'" in nextevent.refusal("replay", tmp_path / "input", "--subject-col", "whom")


def test_a_bad_row_is_rejected_by_its_line_and_the_basket_goes_on(replay, tmp_path):
    rows = [b"subject,basket,item", b"a,1,x", b"a,1,", b"a,1,x,y", b"a,1", b"a,1," + b"y" * 257]
    summary, lists = replay(b"\n".join([*rows, b"a,1,z"]), name="orders.csv")
    rejected = read_records(tmp_path / "out/rejected.jsonl")
    assert [(r["origin"].rpartition("/")[2], r["reason"]) for r in rejected] == [
        ("orders.csv:3", "missing-field"),
        ("orders.csv:4", "invalid-row"),
        ("orders.csv:5", "missing-field"),
        ("orders.csv:6", "invalid-field"),
    ]
    assert [base64.b64decode(r["original"]) for r in rejected] == rows[2:]
    assert (summary["baskets"], [record["step"] for record in lists]) == (1, [1, 2])


def test_rows_past_the_size_of_a_basket_are_rejected_one_by_one(replay):
    rows = "subject,basket,item\n" + "".join(f"a,1,{n}\n" for n in range(250))
    summary, lists = replay(rows.encode(), "--max-basket-items", 130)
    assert (summary["events"], summary["rejected"], len(lists)) == (131, 120, 130)


def test_bad_lines_are_kept_and_the_stream_goes_on(replay, tmp_path):
    huge = b'{"x":"' + b"." * 3_000_000 + b'"}'
    lines = [b"{broken", b"\xff\xfe", b"null", b"", huge, json.dumps(add("x")).encode()]
    summary, lists = replay(b"\r\n".join(lines))
    rejected = read_records(tmp_path / "out/rejected.jsonl")
    assert [(r["reason"], r["origin"][-1], r["length"]) for r in rejected] == [
        ("invalid-json", "1", 7),
        ("invalid-utf8", "2", 2),
        ("null-record", "3", 4),
        ("too-large", "5", len(huge)),
    ]
    assert base64.b64decode(rejected[3]["original"]) == huge[:65_536]
    assert (summary["events"], summary["rejected"], len(lists)) == (1, 4, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no events"),
        (b"{}\n{}\n", "nothing in it could be used"),
        (b"subject,basket,time,item\na,1,soon,x\n", "'soon' is not a time"),
        (gzip.compress(ROWS.encode(), mtime=0)[:-20], "cut short"),
    ],
)
def test_a_useless_file_is_wrong_input(nextevent, tmp_path, content, message):
    (tmp_path / "input").write_bytes(content)
    assert message in nextevent.refusal("replay", tmp_path / "input")


def test_events_can_come_from_stdin(tmp_path):
    content = write_events(tmp_path / "events", EVENTS).read_bytes()
    printed = subprocess.check_output([*NEXTEVENT, "replay", "-", "--json"], input=content)
    assert json.loads(printed)["baskets"] == 3
