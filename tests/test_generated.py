import io
import json

import avro.io
import avro.schema
import fastavro
import jsonschema
import msgspec
import pytest

from nextevent.core.records import Flag
from scripts.generate import ROOT, generated
from tests.support.commands import read_records, write_events
from tests.support.events import add, random_events


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / f"schemas/{name}.json").read_text()))


@pytest.mark.parametrize("path", generated(), ids=lambda path: path.name)
def test_generated_files_are_current(path):
    assert path.read_text(encoding="utf-8") == generated()[path], "Run `make generate`."


def test_real_records_fit_their_schemas(nextevent, tmp_path):
    events = random_events(1, 200)
    file = write_events(tmp_path / "events.jsonl", [*events, add(None)])
    records = {"event": events, "totals": [nextevent.json("replay", file, "--out", tmp_path)]}
    for name in ("recommendations", "accuracy", "rejected"):
        records[name] = read_records(tmp_path / f"{name}.jsonl")
    for name, examples in records.items():
        assert examples
        for example in examples:
            validator(name).validate(example)
    assert not validator("event").is_valid(add(None))


def is_within(given, whole):
    """Whether `whole` has all that is given, and beyond that only empty defaults."""
    if isinstance(given, dict):
        defaults = [whole[name] for name in whole.keys() - given.keys()]
        is_same = all(is_within(value, whole[name]) for name, value in given.items())
        return is_same and all(not each or each == 1 for each in defaults)
    if isinstance(given, list):
        return all(is_within(*pair) for pair in zip(given, whole, strict=True))
    return given == whole


def test_real_records_survive_avro_written_by_one_library_and_read_by_another(nextevent, tmp_path):
    events = random_events(1, 200)
    file = write_events(tmp_path / "events.jsonl", [*events, add(None)])
    flags = "--out", tmp_path, "--shadow", "k=1", "--losses"
    records = {"event": events, "totals": [nextevent.json("replay", file, *flags)]}
    for name in ("recommendations", "accuracy", "rejected"):
        records[name] = read_records(tmp_path / f"{name}.jsonl")
    flag = Flag("1", "ann", "b", 2, True, "no", "if tea", ("tea",), (), 3, 4)
    records["flags"] = [json.loads(msgspec.json.encode(flag))]
    assert records.keys() == {path.stem for path in ROOT.glob("schemas/*.avsc")}
    for name, examples in records.items():
        text = (ROOT / f"schemas/{name}.avsc").read_text()
        schema = fastavro.parse_schema(json.loads(text))
        reader = avro.io.DatumReader(avro.schema.parse(text))
        assert examples
        for example in examples:
            fastavro.schemaless_writer(stream := io.BytesIO(), schema, example)
            read = reader.read(avro.io.BinaryDecoder(io.BytesIO(stream.getvalue())))
            assert is_within(example, read)
