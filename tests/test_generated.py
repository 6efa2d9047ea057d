import json

import jsonschema
import pytest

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
