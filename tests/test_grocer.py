"""The commands of docs/grocer.md."""

import csv
import json

import pytest

from tests.support.guides import follow_guide
from tests.support.needs import need_program


def test_the_guide_leads_from_an_export_to_an_experiment(tmp_path):
    for program in ("curl", "jq", "openssl"):
        need_program(program, program)
    out, err = follow_guide("grocer.md", tmp_path)
    assert "--model blend" in err

    replies = [json.loads(line) for line in out.splitlines() if line.startswith('{"')]
    assert not any(reply.get("error") or reply.get("rejected") for reply in replies)
    answers = [reply for reply in replies if "items" in reply]
    assert len(answers) == 6
    assert all(answer["items"] and not answer["ignored"] for answer in answers)
    assert "antacid" not in out.lower()

    result, _ = json.JSONDecoder().raw_decode(out, out.index("\n{\n") + 1)
    assert result["lists"] == {"together": {"shown": 1, "adds": 2, "revenue": pytest.approx(3.2)}}
    shares = {name: arm["share"] for name, arm in result["experiment"]["arms"].items()}
    assert shares == pytest.approx({"holdout": 0.1, "b": 0.45, "main": 0.45})

    mailed = list(csv.DictReader((tmp_path / "lists.csv").read_text().splitlines()))
    assert 150 < len({row["subject"] for row in mailed}) < 200, "a tenth of 200 are held out"
    assert all(row["name"] and "antacid" not in row["item"] for row in mailed)
