"""What a newcomer does first, from an installed wheel. Building it reuses `make kernels`."""

import csv
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.groceries import some_groceries
from tests.support.guides import follow_guide
from tests.support.report_page import Page

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The package, built and installed by pip. Its dependencies are this interpreter's."""
    folder = tmp_path_factory.mktemp("site")
    options = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(("nextevent", "demo"), marks=pytest.mark.thorough),
        ("nextevent", "replay", "groceries.csv", "--shadow", "blend", "--shadow", "support"),
        ("nextevent", "demo", "--profile", "clinical"),
        ("doctest", ROOT / "README.md"),
    ],
    ids=["demo", "the demo's models", "clinical demo", "library example"],
)
def test_the_first_run_compiles_nothing(site, tmp_path, arguments):
    environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path)}
    some_groceries(tmp_path, 2000)
    command = [sys.executable, "-m", *arguments]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    # Whatever is compiled is kept there.
    assert [file.name for file in tmp_path.rglob("*.kernel")] == []


def test_the_tutorial_leads_from_an_export_to_a_filtered_list(site, tmp_path):
    out = follow_guide("tutorial.md", tmp_path, site)
    (answer,) = re.findall(r"```text\n(.*)", (ROOT / "docs/tutorial.md").read_text())
    assert answer in out
    lines = [json.loads(line) for line in out.splitlines() if line[:1] in ("[", "{")]
    *entries, filtered, receipt, accuracy = lines
    listed = {name for name, *_ in entries[:5]}
    assert "Pesto" in listed and listed & {"Parmesan", "Pecorino"} and len(entries) == 10
    with (tmp_path / "export/catalogue.csv").open() as file:
        rows = csv.DictReader(file)
        allowed = {r["name"] for r in rows if r["vegan"] == "yes" and "nuts" not in r["allergens"]}
    assert len(filtered["filtered"]) == 5 and set(filtered["filtered"]) <= allowed
    assert (receipt, accuracy["baskets"]) == ({"accepted": 3, "rejected": []}, 1)


def test_the_clinics_guide_leads_to_an_explained_prediction(site, tmp_path):
    out = follow_guide("clinical.md", tmp_path, site)
    stored, made_up = (json.loads(line) for line in out.splitlines() if line.startswith('{"'))
    reasons = {each["name"]: each["because"].get("if_names") for each in made_up["items"]}
    assert stored["items"] and reasons["Dry cough"] == ["Lisinopril"]


def test_the_shops_guide_leads_from_an_export_to_an_experiment(site, tmp_path):
    out = follow_guide("grocer.md", tmp_path, site)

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


def true_risk(daily_rate):
    """Within seven days, and before a discharge that comes at a rate of 1/4."""
    return (1 - math.exp(-7 * (daily_rate + 1 / 4))) * daily_rate / (daily_rate + 1 / 4)


def test_the_wards_guide_leads_from_an_export_to_a_validated_ward_list(site, tmp_path):
    out = follow_guide("ward.md", tmp_path, site)
    page = Page(tmp_path / "report.html")
    assert "Holds" in page.rows["Urinary infection"] and "Holds" in page.rows["Delirium"]
    assert "its risks held" in page.text

    stays = map(json.loads, (tmp_path / "export/Encounter.ndjson").read_text().splitlines())
    on_the_ward = {
        stay["subject"]["reference"].removeprefix("Patient/")
        for stay in stays
        if stay["status"] == "in-progress" and "east" in str(stay["location"])
    }
    rows = list(csv.DictReader((tmp_path / "east.csv").read_text().splitlines()))
    assert {row["subject"] for row in rows} == on_the_ward
    assert "Urinary catheter" in rows[0]["reason"]
    assert float(rows[0]["risk_low"]) < true_risk(0.09) < float(rows[0]["risk_high"])

    ward, patient, sepsis = (json.loads(line) for line in out.splitlines() if line.startswith('{"'))
    served = [(each["subject"], str(each["risk"])) for each in ward["patients"]]
    assert served == [(row["subject"], row["risk"]) for row in rows[:3]]
    assert (patient["subject"], patient["status"]) == (rows[0]["subject"], "ok")
    assert sepsis["risk_low"] < true_risk(0.06) < sepsis["risk_high"]
    assert len((tmp_path / "audit.jsonl").read_text().splitlines()) == 4
