"""The report's page names nobody, and no one date decides what it says."""

import json
import logging
import random
import re
from datetime import date, timedelta

import pytest

from tests.support import clinics
from tests.support.commands import write_events
from tests.support.events import DAY, shop_for
from tests.support.report_page import Page

NAME = "Zebediah"
CODES = "asthma", "cough", "fever", "rash"


def patients():
    """Each with a day, and a code. Two pairs of codes go together, so there are rules to show."""
    for number in range(60):
        for later, code in enumerate(CODES[number % 2 * 2 :][:2]):
            yield f"{NAME}{number}", date(2023, 3, 17) + timedelta(5 * number + 9 * later), code


def fhir_export(folder):
    resources = [
        {
            "resourceType": "Condition",
            "id": f"{who}-{code}",
            "subject": {"reference": f"Patient/{who}", "display": who},
            "code": {"coding": [{"system": "sct", "code": code}], "text": f"{code} - {who}"},
            "note": [{"text": who}],
            "onsetDateTime": str(day),
        }
        for who, day, code in patients()
    ]
    odd = [
        {"onsetDateTime": NAME},
        {"subject": NAME},
        {"resourceType": NAME},
        {"code": {"text": NAME}},
        {"code": {"coding": [{"system": "sct", "code": "rare", "display": NAME}]}},
        {"verificationStatus": {"coding": [{"code": NAME}]}},
        {"resourceType": "Procedure", "status": NAME},
        {"resourceType": "Patient", "name": [{"text": NAME}], "gender": NAME},
    ]
    resources += [resources[0] | {"id": f"{NAME}{n}"} | each for n, each in enumerate(odd)]
    lines = [*map(json.dumps, resources), f"{{{NAME}"]
    (folder / f"{NAME}_1961.ndjson").write_text("\n".join(lines))


def hl7_export(folder):
    messages = [
        f"MSH|^~\\&|{NAME}|{NAME}|||{day:%Y%m%d}||ADT^A08|{who}{code}|P|2.5\r"
        f"PID|1||{who}||{NAME}^Doe\r"
        f"DG1|1||{code}^{code} {who}^I10|{who}|{day:%Y%m%d}\rNTE|1||{who}\r"
        for who, day, code in patients()
    ]
    messages += [
        messages[0].replace("ADT^A08", NAME),
        messages[0].replace("20230317", NAME),
        f"MSH|^~\\&|{NAME}\r{NAME}|1\r",
    ]
    (folder / f"{NAME}.hl7").write_text("".join(messages), newline="")


def table_export(folder):
    rows = [f"{who},{day},{code},seen {who}" for who, day, code in patients()]
    rows += [f"{NAME}1,{NAME},cough,", f"{NAME}2,2023-06-01,letter to {NAME},"]
    (folder / f"{NAME}.csv").write_text("\n".join([f"patient,date,code,{NAME}'s notes", *rows]))


@pytest.mark.parametrize("export", [fhir_export, hl7_export, table_export])
def test_a_name_planted_all_over_a_clinical_export_is_in_no_page_or_log(
    nextevent, tmp_path, caplog, export
):
    (folder := tmp_path / f"export of {NAME}").mkdir()
    export(folder)
    caplog.set_level(logging.DEBUG, "nextevent")
    flags = "--profile", "clinical", "--horizon", "90d", "--out", tmp_path / "r.html"
    result = nextevent("report", *folder.iterdir(), *flags)
    assert result.status == 0 and "first rejected record is file " in result.err
    assert NAME.lower() not in result.err.lower()

    assert NAME.lower() not in ((tmp_path / "r.html").read_text() + caplog.text).lower()
    page = Page(tmp_path / "r.html")
    assert "cough" in page.text and "Rejected" in page.rows and "from 2023 to 2024" in page.text
    assert not re.search(r"\d{4}-\d\d", page.text)


@pytest.mark.parametrize(
    ("source", "flags"),
    [(clinics.omop, []), (clinics.sdtm, []), (clinics.meds, []), (clinics.native, ["--visits"])],
)
def test_nor_is_it_for_the_other_sources(nextevent, tmp_path, caplog, source, flags):
    folder = clinics.exported(source, tmp_path / clinics.NAME, clinics.cohort(40))
    caplog.set_level(logging.DEBUG, "nextevent")
    page = tmp_path / "r.html"
    assert nextevent("report", folder, "--profile", "clinical", *flags, "--out", page).status == 0
    assert "Sample lists" in page.read_text()
    assert not re.search(r"(?i)\b(jane|doe)\b", page.read_text() + caplog.text)


def test_a_shops_page_names_no_customer_and_no_sensitive_item(nextevent, tmp_path):
    rows = [
        f"{NAME}{order % 8},{order},{date(2024, 1, 1) + timedelta(order)},{item}"
        for order in range(160)
        for item in (
            f"mug for {NAME}{order % 8}",
            *(("antacid", "tea", "jam"), ("gin", "ice", "lime"))[order % 3 % 2],
        )
    ]
    rows.append(f"{NAME}1,999,{NAME},tea")
    (file := tmp_path / f"{NAME}.csv").write_text("\n".join(["customer,order,date,item", *rows]))
    page = tmp_path / "r.html"
    assert nextevent("report", file, "--sensitive", "antacid", "--out", page).status == 0
    text = page.read_text()
    assert NAME not in text and "antacid" not in text
    # The doubt that a reader raised still reaches the page, in the page's own words.
    assert "Sample lists" in text and "strongest rules" in text and "fixed order" in text


@pytest.mark.parametrize(
    ("place", "day"),
    [(200, 33_600), (0, 33_600), (0, 365), (200, 20_200), (0, 19_199)],
    ids=["2062 last", "2062 first", "1971", "three years on", "the last day first"],
)
def test_one_stray_date_moves_neither_the_warm_up_nor_the_span(nextevent, tmp_path, place, day):
    draw = random.Random(0)
    orders = [
        shop_for(draw.sample("abcdef", 3), f"b{n}", f"s{n % 40}", time=(19_000 + n) * DAY)
        for n in range(200)
    ]
    orders.insert(place, shop_for("abc", "stray", "s1", time=day * DAY))
    file = write_events(tmp_path / "e.jsonl", [event for order in orders for event in order])
    reported = nextevent.json("report", file, "--out", tmp_path / "r.html")
    # A fifth of 199 days holds 40 orders. The stray is scored if it comes after them.
    assert reported["accuracy"]["main"]["baskets"] == 160 + (place > 40)
    assert "from 2022-01-08 to 2022-07-26" in Page(tmp_path / "r.html").text


def test_lists_that_miss_every_first_item_are_not_said_to_be_beaten(nextevent, tmp_path):
    draw = random.Random(0)
    pairs = ("salsa", "chips"), ("ham", "eggs"), ("gin", "ice"), ("tea", "jam")
    events = [
        event
        for n in range(600)
        for event in shop_for(draw.choice(pairs), f"b{n}", f"s{n % 150}", time=(19_000 + n) * DAY)
    ]
    # These lists are perfect wherever there is one.
    (lists := tmp_path / "lists.csv").write_text("\n".join(["for,item", *map(",".join, pairs)]))
    file = write_events(tmp_path / "e.jsonl", events)
    printed = nextevent("report", file, "--lists", lists, "--out", tmp_path / "r.html").out
    assert "cannot be judged against your present lists" in printed
    assert "The lead is +" not in Page(tmp_path / "r.html").text
