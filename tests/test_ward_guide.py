"""The commands of docs/ward.md."""

import csv
import json
import math

from tests.support.guides import follow_guide
from tests.support.needs import need_program
from tests.support.report_page import Page


def true_risk(daily_rate):
    """Within seven days, and before a discharge that comes at a rate of 1/4."""
    return (1 - math.exp(-7 * (daily_rate + 1 / 4))) * daily_rate / (daily_rate + 1 / 4)


def test_the_guide_leads_from_an_export_to_a_validated_ward_list(tmp_path):
    need_program("curl", "curl")
    out, _ = follow_guide("ward.md", tmp_path)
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

    ward, sepsis = (json.loads(line) for line in out.splitlines() if line.startswith('{"'))
    served = [(each["subject"], str(each["risk"])) for each in ward["patients"]]
    assert served == [(row["subject"], row["risk"]) for row in rows[:3]]
    assert sepsis["risk_low"] < true_risk(0.06) < sepsis["risk_high"]
    assert len((tmp_path / "audit.jsonl").read_text().splitlines()) == 3
