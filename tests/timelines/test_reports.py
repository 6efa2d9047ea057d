"""Cards and RiskAssessments for given lists, and the file of them that `replay` writes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from nextevent.timelines.records import Because, Recommendation
from nextevent.timelines.reports.cards import card
from nextevent.timelines.reports.risk_assessment import risk_assessment
from tests.support.commands import write_events
from tests.support.events import DAY, add
from tests.support.validators import valid_cards, valid_fhir

BECAUSE = Because(("rx|1",), 30, 1200, "population", if_names=("Lisinopril",), base_rate=0.007)
NO_RISK = Recommendation("http://snomed.info/sct|11833005", 0.3217, BECAUSE, "Dry cough")
COUGH = replace(NO_RISK, risk=0.0021, risk_low=0.0014, risk_high=0.003)


def test_a_card_has_the_counts_the_base_rate_the_risk_and_the_caution():
    (made,) = valid_cards({"cards": [card(COUGH, "30d", [])]})
    assert made["summary"] == (
        "Dry cough: 30 of 1,200 patients with Lisinopril, risk 0.21% in 30 days "
        "(association, not diagnosis)"
    )
    for fact in ("30 of 1,200", "0.7% of all", "0.21% (95% interval 0.14% to 0.3%)", "not a diag"):
        assert fact in made["detail"]
    assert "32" not in json.dumps(made)


def test_a_probability_is_the_risks_interval_over_the_horizon():
    made = valid_fhir(risk_assessment("a-1", "7", [COUGH], "30d", 365 * DAY))
    (prediction,) = made["prediction"]
    assert made["subject"] == {"reference": "Patient/7"}
    assert prediction["outcome"] == {
        "coding": [{"system": "http://snomed.info/sct", "code": "11833005"}],
        "text": "Dry cough",
    }
    bounds = prediction["probabilityRange"].values()
    assert [(each["value"], each["code"]) for each in bounds] == [(0.14, "%"), (0.3, "%")]
    assert prediction["whenPeriod"] == {
        "start": "1971-01-01T00:00:00+00:00",
        "end": "1971-01-31T00:00:00+00:00",
    }


@pytest.mark.parametrize("horizon", [None, "30d"])
def test_a_score_is_never_a_probability(horizon):
    made = valid_fhir(risk_assessment("a-1", "7", [NO_RISK], horizon, 0))
    assert list(made["prediction"][0]) == ["outcome", "rationale"]
    shown = json.dumps([made, card(NO_RISK, horizon, [])])
    assert "32" not in shown
    assert shown.count("No risk is estimated") == 2


MARKUP = [
    "[x](y)",
    "![x](y)",
    "<b>",
    "*x*",
    "`",
    "\n\n# ",
    "~~x~~",
    "&lt;",
    "\\",
    "a:b|",
    "é" * 200,
]
texts = st.lists(st.sampled_from(MARKUP) | st.text(min_size=1), min_size=1).map("".join)


@settings(max_examples=30)
@given(texts, texts, st.integers(-(2**48), 2**48))
def test_any_name_id_or_time_stays_valid_and_stays_text(name, cause, time):
    entry = replace(COUGH, item=name, name=None, because=replace(BECAUSE, if_names=(cause,)))
    valid_fhir(risk_assessment("a-1", cause, [entry], "1y", time))
    (made,) = valid_cards({"cards": [card(entry, "1y", [])]})
    assert "30 of 1,200" in made["summary"]
    assert made["summary"].endswith("not diagnosis)")

    def markup(detail):
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(detail)
        return [(block.type, [each.type for each in block.children or ()]) for block in blocks]

    assert markup(made["detail"]) == markup(card(COUGH, "1y", [])["detail"])


def test_the_validators_refuse_what_is_wrong():
    sound = card(COUGH, None, [])
    for wrong in ({"indicator": "high"}, {"summary": "x" * 141}, {"source": {}}, {"score": 1}):
        with pytest.raises(ValueError, match="validation error"):
            valid_cards({"cards": [sound | wrong]})
    sound = risk_assessment("a-1", "7", [COUGH], "30d", 0)
    for wrong in ({"subject": "7"}, {"occurrenceDateTime": "today"}, {"score": 1}):
        with pytest.raises(ValueError, match="validation error"):
            valid_fhir(sound | wrong)


def test_replay_writes_an_assessment_for_each_list_once(nextevent, tmp_path):
    stories = [(n, "flu", 2 * n) for n in range(8)] + [(n, "cough", 2 * n + 1) for n in range(8)]
    stories.sort(key=lambda story: story[2])
    events = [add(item, None, f"p{n}", time=day * DAY) for n, item, day in stories]
    command = "replay", write_events(tmp_path / "e.jsonl", events), "--risk-assessments"
    assert "--profile clinical" in nextevent.refusal(*command, "--out", tmp_path / "out")
    command += "--profile", "clinical"
    assert "--out" in nextevent.refusal(*command)
    for _ in range(2):
        nextevent.json(
            *command, "--out", tmp_path, "--state", tmp_path / "state", "--min-subjects", 3
        )
    lists, assessments = (
        list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines()))
        for name in ("recommendations", "assessments")
    )
    assert [valid_fhir(each)["id"] for each in assessments] == [each["id"] for each in lists]
    assert [each["occurrenceDateTime"][:10] for each in assessments] == [
        f"1970-01-{day:02}" for day in range(1, 17)
    ]
    # Three must have had a cough, and three not, so six patients must have come before.
    assert [n for n, each in enumerate(assessments) if "prediction" in each] == [12, 14]
