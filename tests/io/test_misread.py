"""Invented files in the layouts of real tools, each with its command and the right result.

In each folder's index.json, `items` are the only ones that may be listed, `may_stop` allows a
refusal that names a flag, and `or_says` is a pattern for a message that is right too.
"""

import json
import re
from pathlib import Path

import pytest

from tests.support.commands import read_records

CASES = [
    case | {"folder": folder}
    for folder in map(Path(__file__).with_name, ("misread", "exports"))
    for case in json.loads((folder / "index.json").read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case["command"][1:4]))
def test_a_file_is_read_rightly_or_refused_with_its_cause(nextevent, monkeypatch, tmp_path, case):
    monkeypatch.chdir(case["folder"])
    if case["folder"].name == "exports":  # None is ambiguous, so no stop or warning will do.
        case = {key: case[key] for key in case.keys() - {"may_stop", "or_says"}}
    is_replay = case["command"][0] == "replay"
    result = nextevent(*case["command"], *(["--json", "--out", tmp_path] if is_replay else []))
    says = "or_says" in case and re.search(case["or_says"], result.err)
    if case.get("by_eye"):
        assert not any(file.stat().st_size for file in tmp_path.glob("recommendations*"))
        return
    if result.status:
        assert result.status == 2 and (says or (case.get("may_stop") and "--" in result.err)), (
            result
        )
        return
    assert case.get("prints", "") in result.out
    if is_replay:
        summary = json.loads(result.out)
        counts = {key: case[key] for key in ("baskets", "subjects", "events") if key in case}
        lists = read_records(tmp_path / "recommendations.jsonl")
        listed = {each["item"] for record in lists for each in record["items"]}
        is_right = counts.items() <= summary.items() and listed <= set(case.get("items", listed))
        assert says or (is_right and (counts or "or_says" not in case)), (
            summary,
            listed,
            result.err,
        )
