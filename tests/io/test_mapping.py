"""Field mappings, the envelopes of Connect and Debezium, and `inspect` on files."""

import json
import tomllib
from types import SimpleNamespace
from typing import get_args

import msgspec
import pytest

from nextevent import Predictor
from nextevent.core.events import Event, EventType, Refusal, Skipped
from nextevent.errors import SettingsError
from nextevent.io.feeds import FeedDecoder
from nextevent.settings.loading import load_settings
from nextevent.settings.mappings import NEEDED_BY_TYPE
from tests.support.commands import read_records, write_events
from tests.support.events import add
from tests.support.feeds import shop_activity
from tests.support.registry import MAPPING, own_record
from tests.support.server import serve_in_process

NOON = 1_772_366_400_000  # 2026-03-01T12:00:00Z
LINE = {"type": "item-added", "subject": "who", "basket": "cart", "item": "sku", "quantity": "n"}
ROW = {"who": "ann", "cart": 1, "sku": "tea", "n": 2}
TEA = {"type": "item-added", "subject": "ann", "basket": "1", "item": "tea", "quantity": 2}
ORDER = {"type": "order", "subject": "who", "basket": "no", "item": "lines[].sku"}


def decode(record, mapping=LINE, topic=None, key=None, headers=()):
    """Events as dictionaries, refusals as their reason and detail, and skips as None."""
    decoder = FeedDecoder(load_settings({"mapping": mapping}).inputs, topic)
    data = None if record is None else json.dumps(record).encode()
    decoded = decoder.decode(data, headers, SimpleNamespace(key=key, timestamp=NOON))
    return [
        None
        if isinstance(each, Skipped)
        else f"{each.reason}: {each.detail}"
        if isinstance(each, Refusal)
        else json.loads(msgspec.json.encode(each))
        for each in ([decoded] if isinstance(decoded, Event) else decoded)
    ]


@pytest.fixture
def shop(tmp_path):
    """A file of the shop's own records, and its config."""
    records = [own_record(each) for each in shop_activity()]
    (tmp_path / "shop.toml").write_text(MAPPING)
    records = [each | {"at": each["at"].isoformat()} for each in records]
    return write_events(tmp_path / "own.jsonl", records), "--config", tmp_path / "shop.toml"


def test_a_file_the_library_and_the_route_give_the_native_lists(nextevent, shop, tmp_path):
    native = write_events(tmp_path / "native.jsonl", shop_activity())
    nextevent.json("replay", native, "--out", tmp_path / "a")
    nextevent.json("replay", *shop, "--out", tmp_path / "b")
    expected, found = (read_records(tmp_path / f"{n}/recommendations.jsonl") for n in "ab")
    assert any(each["items"] for each in expected)
    assert without_ids(found) == without_ids(expected)
    lists = Predictor(**tomllib.loads(MAPPING)).process(read_records(shop[0])).recommendations
    assert without_ids(json.loads(msgspec.json.encode(lists))) == without_ids(expected)

    def post(client):
        lists = client.post(read_records(shop[0]))["recommendations"]
        assert without_ids(lists) == without_ids(expected)

    serve_in_process(post, **tomllib.loads(MAPPING))


def without_ids(lists):
    return [each | {"id": None} for each in lists]


def test_tune_keeps_the_mapping_in_its_config(nextevent, shop):
    result = nextevent("tune", *shop, "--folds", 1)
    assert tomllib.loads(result.out)["mapping"] == tomllib.loads(MAPPING)["mapping"]


def test_an_order_is_its_adds_and_a_close_and_a_bad_line_spoils_no_other():
    lines = [{"sku": "a", "n": "2"}, {"sku": "b", "n": -1}, {"n": 1}, {"sku": 7.0}]
    mapping = ORDER | {"quantity": "lines[].n", "id": "no"}
    first, returned, bad, last, close = decode({"who": 1, "no": "o", "lines": lines}, mapping)
    shared = {"subject": "1", "basket": "o"}
    assert first == shared | {"type": "item-added", "item": "a", "quantity": 2, "id": "o:0"}
    assert last == shared | {"type": "item-added", "item": "7", "id": "o:3"}
    assert close == shared | {"type": "basket-closed", "items": ["a", "7"], "id": "o"}
    assert returned is None and bad.startswith("missing-field")


@pytest.mark.parametrize(
    ("path", "record", "items"),
    [
        ("skus[]", {"skus": ["a", "b"]}, ["a", "b"]),
        ("boxes[].in[].id", {"boxes": [{"in": [{"id": 1}]}, {"in": [{"id": 2}]}]}, ["1", "2"]),
        ("codes[1].value", {"codes": [{}, {"value": "a"}]}, ["a"]),
        (["sku", "lines[].sku"], {"sku": None, "lines": [{"sku": "a"}]}, ["a"]),
    ],
)
def test_paths(path, record, items):
    mapping = {"type": "item-added", "subject": "who", "item": path}
    assert [each["item"] for each in decode(record | {"who": "ann"}, mapping)] == items


def test_one_item_beside_a_close_is_not_the_basket():
    mapping = LINE | {"type": "step", "types": {"3": "basket-closed", "*": "ignore"}}
    close = {"type": "basket-closed", "subject": "ann", "basket": "1"}
    assert decode(ROW | {"step": 3}, mapping) == [close]
    assert decode(ROW | {"step": 4}, mapping) == [None]


@pytest.mark.parametrize(
    ("value", "options"),
    [
        *((NOON // 1000, {}), (NOON, {}), (str(NOON * 1000), {}), (NOON * 10**6, {})),
        (NOON / 1000, {"time_format": "s"}),
        (20_513.5, {"time_format": "days"}),
        ("2026-03-01 13:00:00+01", {}),
        ("2026-03-01T07:00", {"time_zone": "America/New_York"}),
        ("01/03/2026 12:00", {"time_format": "%d/%m/%Y %H:%M"}),
        (20260301120000, {"time_format": "%Y%m%d%H%M%S"}),
    ],
)
def test_times(value, options):
    assert decode(ROW | {"at": value}, LINE | {"time": "at"} | options) == [TEA | {"time": NOON}]


@pytest.mark.parametrize("value", ["01/03/2026", 20_513, 20260301, 20260301120000, True, "soon"])
def test_a_time_that_would_be_a_guess_is_refused(value):
    assert "time_format" in decode(ROW | {"at": value}, LINE | {"time": "at"})[0]


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("$key", b"ann"),
        ("$key", b'"ann"'),
        ("$key.id", b'{"schema": null, "payload": {"id": "ann"}}'),
        ("$headers.user", None),
    ],
)
def test_the_key_the_headers_and_the_timestamp(path, key):
    mapping = LINE | {"subject": path, "time": "$timestamp"}
    found = decode(ROW | {"who": "bob"}, mapping, key=key, headers=[("user", b"ann")])
    assert found == [TEA | {"time": NOON}]


def test_mappings_are_chosen_by_topic_and_by_when():
    mappings = [
        LINE | {"topics": "adds", "when": {"live": True}},
        LINE | {"topics": ["removals"], "type": "item-removed"},
    ]
    assert decode(ROW | {"live": True}, mappings, "adds") == [TEA]
    assert decode(ROW | {"live": False}, mappings, "adds") == [None]
    assert "`live`" in decode(ROW, mappings, "adds")[0]
    assert decode(ROW, mappings, "removals") == [TEA | {"type": "item-removed"}]
    assert "other topics" in decode(ROW, mappings)[0]


def test_native_events_and_other_feeds_pass_a_mapping_but_their_lookalikes_do_not():
    assert decode(TEA, LINE | {"subject": "$key"}, key=b"bob") == [TEA]
    track = {"type": "track", "event": "Product Added", "userId": "u", "properties": {"sku": "x"}}
    assert decode(track)[0]["item"] == "x"
    mapping = {"type": "item-added", "subject": "subject", "item": "item", "basket": "cart"}
    assert decode(add("tea", None, cart=9), mapping)[0]["basket"] == "9"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"subject": "whom"}, "no `whom`, the `subject` of mapping 1. Did you mean who?"),
        ({"basket": "carts"}, "Did you mean cart? If some records have none, end the path with ?"),
        ({"item": "product"}, "It has who, cart, sku, n."),
        ({"type": "order", "item": "lines[].sku"}, "no `lines[].sku`"),
        ({"type": "basket-closed", "item": "lines[].sku"}, "no `lines[].sku`"),
        ({"time": "at"}, "no `at`"),
        ({"quantity": "sku"}, "cannot be 'tea'"),
        ({"type": "sku", "types": {"jam": "ignore"}}, "unknown-type: `sku` is 'tea'"),
    ],
)
def test_a_path_that_finds_nothing_rejects_the_record(change, says):
    (refusal,) = decode(ROW, [LINE | change])
    assert says in refusal


def test_a_path_that_may_find_nothing():
    assert "basket" not in decode(ROW, LINE | {"basket": "trolley?"})[0]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"subjcet": "a"}, "Did you mean subject"),
        ({"type": "item-add"}, "no type of event"),
        ({"types": {"A": "added"}}, "no type of event"),
        ({"item": []}, "needs `item`"),
        ({"item": "a..b"}, "Write a path"),
        ({"item": 3}, r"\$.item"),
        ({"subject": "$keys"}, r"There is no \$keys"),
        ({"subject": "users[].id"}, "has one `subject`"),
        ({"quantity": "lines[].n"}, "same array"),
        ({"time": "at", "time_format": "yyyy-MM-dd"}, "time_format"),
        ({"time": "at", "time_zone": "Paris"}, "no time zone"),
    ],
)
def test_a_mistaken_mapping_is_refused_at_once(change, says):
    with pytest.raises(SettingsError, match=f"mapping 2: .*{says}"):
        load_settings({"mapping": [LINE, LINE | change]})


def test_a_mapping_can_give_every_event_of_a_shop():
    unmapped = {"subject-described", "campaign-set", "campaign-deleted"}
    assert set(get_args(EventType)) - NEEDED_BY_TYPE.keys() == unmapped


def test_a_damaged_record_never_raises_or_vanishes():
    mapping = ORDER | {"quantity": "lines[].n", "time": "at", "id": "no", "when": {"ok?": "null"}}
    sound = {"who": "a", "no": 1, "at": NOON, "lines": [{"sku": "x", "n": 1}]}
    odd = [None, "", "nan", -1, 1e300, 10**400, True, [], [None], [{"sku": []}], {"a": {}}]
    for field in (*sound, "ok", "op"):
        for row in (sound | {field: value} for value in odd):
            assert decode(row, mapping) and decode(change("u", sound, row), mapping)
            assert decode({"schema": row, "payload": row}, LINE)


def change(op, before, after, position=1):
    return {"before": before, "after": after, "op": op, "source": {"ts_ms": NOON, "lsn": position}}


def test_connects_schema_says_what_is_a_time_or_a_decimal():
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    columns = [{"field": "at", "name": "io.debezium.time.Date"}, {"field": "n"} | decimal]
    schema = {"type": "struct", "fields": [{"field": "after", "fields": columns}]}
    # AMg= is 200.
    record = {"schema": schema, "payload": change("c", None, ROW | {"at": 20_513, "n": "AMg="})}
    assert decode(record, LINE | {"time": "at"}) == [TEA | {"time": NOON - 43_200_000}]
    assert decode({"schema": None, "payload": TEA}, ()) == [TEA]
    assert decode(change("c", None, TEA), ()) == [TEA]
    assert decode(change("d", TEA, None), ()) == [None]


def test_the_life_of_a_cart_line():
    removed = TEA | {"type": "item-removed"}
    assert decode(change("r", None, ROW)) == [TEA | {"backfill": True}]
    assert decode(change("u", ROW, ROW | {"note": "x"})) == [None]
    assert decode(change("u", ROW, ROW | {"n": 5})) == [TEA | {"quantity": 3}]
    assert decode(change("u", ROW, ROW | {"n": 0})) == [removed]
    assert decode(change("u", ROW, ROW | {"sku": "jam"})) == [removed, TEA | {"item": "jam"}]
    assert decode(change("d", ROW, None)) == decode(ROW | {"__deleted": "true"}) == [removed]
    assert "REPLICA IDENTITY" in decode(change("d", dict.fromkeys(ROW), None))[0]
    assert "REPLICA IDENTITY" in decode(change("d", {"id": 1}, None))[0]
    assert decode(None) == decode({"schema": None, "payload": None}) == [None]
    assert decode(change("t", None, None)) == [None]


def test_a_rows_changes_are_not_repeats_of_it_but_a_change_sent_again_is():
    predictor = Predictor(mapping=LINE | {"id": "cart"})
    update = change("u", ROW, ROW | {"n": 3}, 2)
    predictor.process([change("c", None, ROW), update, update])
    assert predictor.summary().ignored == {"repeated-id": 1}


def test_an_order_closes_when_it_is_paid_and_is_retracted_only_if_asked():
    mapping = {"type": "basket-closed", "subject": "who", "basket": "no", "when": {"is": "paid"}}
    new, paid = ({"who": "ann", "no": "o", "is": each} for each in ("new", "paid"))
    assert decode(change("c", None, new), mapping) == [None]
    assert decode(change("u", new, paid), mapping)[0]["type"] == "basket-closed"
    assert decode(change("u", paid, paid), mapping) == [None]
    assert decode(change("d", paid, None), mapping) == [None]
    asked = mapping | {"on_delete": "basket-retracted"}
    assert decode(change("d", paid, None), asked)[0]["type"] == "basket-retracted"


def test_a_mapping_that_matches_nothing_is_loud(nextevent, tmp_path):
    file = write_events(tmp_path / "rows.jsonl", [ROW] * 3)
    wrong = json.dumps(LINE | {"subject": "whom"})
    assert "Did you mean who?" in nextevent.refusal("replay", file, "--mapping", wrong)
    nearly = json.dumps(LINE | {"quantity": "qty"})
    result = nextevent("replay", file, "--mapping", wrong, "--mapping", nearly)
    assert "No record has matched mapping 1" in result.err
    assert "No record has had `qty`, the `quantity` of mapping 2" in result.err


def test_inspect_shows_each_record_and_writes_nothing(nextevent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write_events(tmp_path / "rows.jsonl", [ROW, ROW | {"n": 0}, {"who": "\x1b"}, ROW])
    flags = "--mapping", json.dumps(LINE | {"topics": "cart"}), "--limit", 3
    found = nextevent.json("inspect", file, *flags, "--as-topic", "cart")
    assert found["counts"] == {"events": 1, "skipped": 1, "rejected": 1}
    assert [each["origin"][-7:] for each in found["records"]] == ["jsonl:1", "jsonl:2", "jsonl:3"]
    assert found["records"][0]["events"] == [TEA]
    shown = nextevent("inspect", file, *flags, "--as-topic", "cart").out
    assert 'item-added  subject="ann" basket="1" item="tea"' in shown
    unmapped = nextevent("inspect", file, *flags)
    assert unmapped.status == 2 and "rejected: missing-field" in unmapped.out
    assert list(tmp_path.iterdir()) == [file]


def test_inspect_reads_a_table(nextevent, tmp_path):
    (file := tmp_path / "t.csv").write_text("order,item\n1,tea\n1,jam\n2,jam\n2,tea\n")
    found = nextevent.json("inspect", file)
    events = [event for record in found["records"] for event in record["events"]]
    assert [each.get("item") for each in events] == ["tea", "jam", None, "jam", "tea", None]
