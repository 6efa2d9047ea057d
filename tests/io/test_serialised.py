"""Records that confluent-kafka's serialisers wrote, read back through a stand-in registry."""

import base64
import json
import subprocess
import sys
import tomllib
import uuid
from datetime import date
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField

from nextevent.baskets.events import ShopEvent
from nextevent.core.events import Event, Refusal
from nextevent.errors import RegistryError, SettingsError
from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.kafka.exchange.events import schema_ids_in, schemas_for
from nextevent.settings.loading import load_settings
from scripts.generate import ROOT
from tests.support.feeds import shop_activity
from tests.support.registry import (
    MAPPING,
    WRITERS,
    StandInRegistry,
    context,
    message_classes,
    record_type,
)

SIMPLE = {"type": "item-added", "subject": "who", "item": "what"}
NOON = 1_772_366_400_000  # 2026-03-01T12:00:00Z
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture
def registry():
    with StandInRegistry() as running:
        yield running


def reader(registry, mapping=(), **settings):
    checked = load_settings({"schema_registry": registry.url, "mapping": mapping} | settings)
    schemas = schemas_for(checked)
    decoder = FeedDecoder(checked.inputs, "topic", schemas)

    def read(value, key=None, headers=()):
        record = SimpleNamespace(value=value, key=key, headers=headers, timestamp=None)
        schemas.forget_unknown()
        schemas.fetch(schema_ids_in(record, decoder))
        decoded = decoder.decode(value, headers, record)
        return [decoded] if isinstance(decoded, Event) else decoded

    return read


def as_avro(registry, schema, value, where=None, **options):
    client = SchemaRegistryClient({"url": registry.url})
    serialise = AvroSerializer(client, json.dumps(schema), conf=BY_TOPIC | options)
    return serialise(value, where or context("t"))


def frame(registry, text, kind="AVRO"):
    number = SchemaRegistryClient({"url": registry.url}).register_schema("s", Schema(text, kind))
    return b"\0" + number.to_bytes(4)


@pytest.mark.parametrize("is_evolved", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_shops_records_give_its_events(registry, kind, is_evolved):
    write = WRITERS[kind](registry.url, is_evolved)
    read = reader(registry, tomllib.loads(MAPPING)["mapping"])
    for native in shop_activity(orders=2):
        (event,) = read(write(native | {"basket": "b1"}))
        fields = "type", "subject", "item", "quantity", "time"
        assert [getattr(event, name) for name in fields] == [native.get(name) for name in fields]
        assert (event.basket, list(event.items or ())) == ("b1", native.get("items", []))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_record_never_raises_or_vanishes(registry, kind):
    whole = WRITERS[kind](registry.url)(shop_activity()[0])
    read = reader(registry, tomllib.loads(MAPPING)["mapping"])
    for place in range(5, len(whole)):
        assert read(whole[:place])
        for byte in (b"\0", b"\x7f", b"\xff" * 11):
            assert read(whole[:place] + byte + whole[place + 1 :])
    assert read(whole[:-1])[0].reason in ("invalid-encoding", "invalid-json")


@pytest.mark.parametrize(
    ("written_as", "value", "expected"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, NOON, NOON),
        ({"type": "long", "logicalType": "local-timestamp-micros"}, NOON * 1000, NOON),
        ({"type": "long", "logicalType": "timestamp-nanos"}, NOON * 10**6, NOON),
        ({"type": "int", "logicalType": "date"}, date(2026, 3, 1), NOON - 43_200_000),
        ({"type": "int", "connect.name": "io.debezium.time.Date"}, 20_513, NOON - 43_200_000),
        ({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}, 5000, 5),
    ],
)
def test_avros_times(registry, written_as, value, expected):
    who = {"type": "string", "logicalType": "uuid"}
    schema = record_type("R", who=who, what="bytes", at=["null", written_as])
    data = as_avro(registry, schema, {"who": uuid.UUID(int=1), "what": b"\xff\1", "at": value})
    (event,) = reader(registry, SIMPLE | {"time": "at"})(data)
    assert (event.subject, event.item, event.time) == (str(uuid.UUID(int=1)), "ff01", expected)


def test_our_own_avro_schema_needs_no_mapping(registry):
    schema = json.loads((ROOT / "schemas/event.avsc").read_text())
    data = as_avro(registry, schema, {"type": "item-added", "subject": "ann", "item": "tea"})
    assert reader(registry)(data) == [ShopEvent("item-added", "ann", item="tea")]


def test_a_key_with_a_schema_and_ids_in_headers(registry):
    headers = []
    options = {"schema.id.serializer": header_schema_id_serializer}
    of_key, of_value = (context("t", side, headers) for side in MessageField if side != "none")
    key = as_avro(registry, record_type("K", id="long"), {"id": 7}, of_key, **options)
    value = as_avro(registry, record_type("V", what="string"), {"what": "x"}, of_value, **options)
    assert value == b"\2x"
    read = reader(registry, SIMPLE | {"subject": "$key.id"})
    assert read(value, key, headers) == [ShopEvent("item-added", "7", item="x")]


def test_a_union_of_records_at_the_top(registry):
    branches = [record_type("A", other="int"), record_type("B", who="string", what="string")]
    data = frame(registry, json.dumps(branches)) + b"\2" + b"\6ann" + b"\6tea"
    assert reader(registry, SIMPLE)(data) == [ShopEvent("item-added", "ann", item="tea")]


NODE = """name: "n.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type { name: "Node"
  field { name: "who" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.StringValue" }
  field { name: "what" number: 2 type: TYPE_UINT64 }
  field { name: "at" number: 3 type: TYPE_INT64 }
  field { name: "next" number: 4 type: TYPE_MESSAGE type_name: ".Node" } }"""


def test_protobufs_wrappers_defaults_and_depth(registry):
    node = message_classes(NODE)("Node")
    write = ProtobufSerializer(node, SchemaRegistryClient({"url": registry.url}), BY_TOPIC)
    read = reader(registry, SIMPLE | {"time": "at"})
    message = node(who={"value": "ann"})
    assert read(write(message, context("t"))) == [ShopEvent("item-added", "ann", item="0")]
    for _ in range(40):
        message = node(next=message)
    assert read(write(message, context("t")))[0].reason == "too-deep"


def test_protobuf_schemas_that_are_served_as_text(registry):
    client = SchemaRegistryClient({"url": registry.url})
    user = 'syntax = "proto3"; package shop; message User { string id = 1; }'
    client.register_schema("user", Schema(user, "PROTOBUF"))
    text = """syntax = "proto3"; import "shop/user.proto"; import "confluent/meta.proto";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto";
        message Add { shop.User who = 1; map<string, string> what = 2;
                      google.protobuf.Timestamp at = 3; google.protobuf.Struct more = 4; }"""
    references = [SchemaReference("shop/user.proto", "user", 1)]
    number = client.register_schema("add", Schema(text, "PROTOBUF", references))
    fields = b"\n\5\n\3ann" + b"\x12\n\n\3sku\x12\3tea" + b"\x1a\2\x08\1"
    fields += b"\x22\x0a\n\x08\n\1b\x12\3\x1a\1x"
    paths = {"subject": "who.id", "item": "what.sku", "time": "at", "basket": "more.b"}
    read = reader(registry, SIMPLE | paths)
    data = b"\0" + number.to_bytes(4) + b"\0" + fields
    assert read(data) == [ShopEvent("item-added", "ann", "x", "tea", 1000)]
    assert read(frame(registry, "message {", "PROTOBUF") + b"\0")[0].reason == "unsupported-format"


def test_the_limits_hold_for_avro(registry):
    read = reader(registry, SIMPLE)
    large = {"who": "ann", "what": "tea", "pad": "x" * 300_000}
    schema = record_type("R", who="string", what="string", pad="string")
    assert read(as_avro(registry, schema, large))[0].reason == "too-large"
    chain = frame(registry, json.dumps(record_type("Link", next=["null", "Link"])))
    assert [read(chain + b"\2" * n + b"\0")[0].reason for n in (31, 32, 250_000)] == [
        "missing-field",
        "too-deep",
        "too-deep",
    ]
    countless = b"\xfe" + b"\xff" * 7 + b"\1"
    for items, reason in [("null", "unsupported-format"), ("boolean", "invalid-encoding")]:
        array = record_type("R", many={"type": "array", "items": items})
        assert read(frame(registry, json.dumps(array)) + countless)[0].reason == reason


def test_an_unknown_id_is_a_bad_record_until_it_is_given(registry):
    read = reader(registry, SIMPLE)
    data = b"\0\0\0\0\1\6ann\6tea"
    assert read(data)[0].reason == read(b"\0\xff\xff\xff\xff")[0].reason == "unknown-schema"
    frame(registry, json.dumps(record_type("R", who="string", what="string")))
    assert read(data) == [ShopEvent("item-added", "ann", item="tea")]


def test_other_failures_are_not_the_records(registry, monkeypatch, tmp_path):
    data = as_avro(registry, record_type("R", who="int", what="int"), {"who": 1, "what": 2})
    with pytest.raises(RegistryError, match="HTTP 404"):
        reader(registry, SIMPLE, schema_registry=registry.url + "/wrong")(data)
    registry.authorization = "Basic " + base64.b64encode(b"me:pass:word").decode()
    with pytest.raises(RegistryError, match="refused us"):
        reader(registry, SIMPLE)(data)
    (tmp_path / "secret").write_text("pass:word\n")
    file = str(tmp_path / "secret")
    read = reader(
        registry, SIMPLE, schema_registry_username="me", schema_registry_password_file=file
    )
    assert isinstance(read(data)[0], Event)
    registry.authorization = "Bearer token"
    monkeypatch.setenv("NEXTEVENT_SCHEMA_REGISTRY_TOKEN", "token")
    assert isinstance(reader(registry, SIMPLE)(data)[0], Event)
    registry.is_away = True
    assert isinstance(read(data)[0], Event)
    with pytest.raises(RegistryError, match="Check that it is running"):
        reader(registry, SIMPLE)(data)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"schema_registry": "localhost:8081"}, "http://HOST:PORT"),
        ({"schema_registry": "http://me:secret@localhost"}, "holds a password"),
        ({"schema_registry": "http://localhost", "schema_registry_username": "me"}, "password"),
        ({"schema_registry": "http://localhost", "schema_registry_ca": "none.pem"}, "no PEM"),
        ({"schema_registry_username": "me"}, "without --schema-registry"),
    ],
)
def test_settings_that_cannot_work(settings, says):
    with pytest.raises(SettingsError, match=says) as raised:
        schemas_for(load_settings(settings))
    assert "secret" not in str(raised.value)


def test_without_a_registry_the_refusal_names_the_flag_and_no_library_is_loaded():
    (refusal,) = FeedDecoder(load_settings({}).inputs).decode(b"\0\0\0\0\1\6ann")
    assert isinstance(refusal, Refusal) and "--schema-registry" in refusal.detail
    code = "import sys, nextevent.io.feeds; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"fastavro", "google.protobuf", "confluent_kafka"} & set(loaded)


def test_the_last_id_header_counts(registry):
    old, new = (
        frame(registry, json.dumps(record_type("R", **dict.fromkeys(names, "string"))))
        for names in (("what", "who"), ("who", "what"))
    )
    headers = [("__value_schema_id", old), ("__value_schema_id", new)]
    read = reader(registry, SIMPLE)
    assert read(b"\6ann\6tea", headers=headers) == [ShopEvent("item-added", "ann", item="tea")]


def test_bytes_that_pass_for_a_guid_do_not_hold_up_a_registry_without_guids(registry):
    registry.has_guids = False
    assert reader(registry)(b"\1" * 20)[0].reason == "unknown-schema"
    with pytest.raises(RegistryError, match="HTTP 404"):
        reader(registry, schema_registry=registry.url + "/wrong")(b"\1" * 20)


_NESTED = """message Add { string who = 1; string what = 2; }
    message Swapped { string what = 1; string who = 2; }"""
_SPELLED_OUT = """repeated .Outer.TagsEntry tags = 1;
    message TagsEntry { option map_entry = true; string key = 1; string value = 2; }"""


@pytest.mark.parametrize(
    ("tags", "index", "who"),
    [
        # Confluent's `toMessageIndexes` counts the messages that the schema's text declares.
        ("map<string, string> tags = 1;", 0, "ann"),
        ("map<string, string> tags = 1;", 1, "tea"),
        (_SPELLED_OUT, 1, "ann"),
        (_SPELLED_OUT, 2, "tea"),
        # With `normalize.schemas` it skips the entries, and Python's serialiser never does.
        (_SPELLED_OUT, 0, "ann"),
        ("map<string, string> tags = 1;", 2, "tea"),
    ],
)
def test_a_maps_entry_type_does_not_shift_message_indexes(registry, tags, index, who):
    text = f'syntax = "proto3"; message Outer {{ {tags} {_NESTED} }}'
    data = frame(registry, text, "PROTOBUF") + bytes([4, 0, 2 * index]) + b"\n\3ann\x12\3tea"
    assert reader(registry, SIMPLE)(data)[0].subject == who


def test_message_indexes_are_checked_and_the_whole_of_a_long_record_is_read(registry):
    text = 'syntax = "proto3"; message M { string who = 1; string what = 2; }'
    start = frame(registry, text, "PROTOBUF")
    fields = b"\n\x64" + b"a" * 100 + b"\x12\x64" + b"t" * 100
    read = reader(registry, SIMPLE)
    assert read(start + b"\0" + fields) == [ShopEvent("item-added", "a" * 100, item="t" * 100)]
    # As zigzag numbers: the index -1, the count -1, a second type, and a number without end.
    for indexes in (b"\2\1", b"\1", b"\2\2", b"\xff" * 1000):
        assert read(start + indexes + fields)[0].reason == "invalid-encoding"


def test_a_spelled_out_map_is_read_as_a_map(registry):
    text = f'syntax = "proto3"; message Outer {{ {_SPELLED_OUT} }}'
    data = frame(registry, text, "PROTOBUF") + b"\0\n\n\n\3sku\x12\3tea"
    read = reader(registry, SIMPLE | {"subject": "tags.sku", "item": "tags.sku"})
    assert read(data) == [ShopEvent("item-added", "tea", item="tea")]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ({"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 127}, b"\2\1"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 0, "scale": -2}, b"\2\1"),
        (("string", {"default": None}), b"\2x"),
        ((["string", "null"], {"default": 0}), b"\2"),
        ({"type": "string", "logicalType": "uuid"}, b"\0"),
        ({"type": "int", "logicalType": "time-millis"}, b"\1"),
        ("string", b"\2\xe9"),
    ],
)
def test_an_odd_column_that_is_not_mapped_spoils_no_record(registry, column, value):
    schema = record_type("R", odd=column, who="string", what="string")
    data = frame(registry, json.dumps(schema)) + value + b"\6ann\6tea"
    assert reader(registry, SIMPLE)(data) == [ShopEvent("item-added", "ann", item="tea")]


@pytest.mark.parametrize(
    ("written_as", "hours_early"),
    [
        ({"connect.name": "io.debezium.time.Timestamp"}, 1),
        ({"logicalType": "local-timestamp-millis"}, 1),
        ({"logicalType": "timestamp-millis"}, 0),
    ],
)
def test_avros_local_times_are_in_the_mappings_zone(registry, written_as, hours_early):
    schema = record_type("R", who="int", what="int", at={"type": "long"} | written_as)
    data = as_avro(registry, schema, {"who": 1, "what": 2, "at": NOON})
    (event,) = reader(registry, SIMPLE | {"time": "at", "time_zone": "Europe/Paris"})(data)
    assert event.time == NOON - hours_early * 3_600_000
