"""Habits of hospitals' feeds that must not change what is stored of a patient."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from nextevent import Predictor
from nextevent.timelines.records import Because
from nextevent.timelines.reports.risk_assessment import _coding
from tests.support.events import DAY, add, event
from tests.timelines.test_fhir import adds, decode
from tests.timelines.test_hl7v2 import ANN, VISIT, at, message, segment
from tests.timelines.test_sources_of_follow_up import encounter

WARD = {"profile": "clinical", "horizon": "7d", "follow_up": "complete"}


def stored(predictor):
    return predictor._runtime.shard.cache.for_reading("ann").timeline


def after(*records):
    """Ann's timeline, once these have come live."""
    with Predictor(**WARD) as predictor:
        assert predictor.process(records).rejected == []
        return stored(predictor)


@pytest.fixture(params=["live", "from a file"])
def loaded(request, tmp_path):
    def from_a_file(*messages):
        (tmp_path / "feed.hl7").write_text("".join(messages), newline="")
        with Predictor(**WARD) as predictor:
            predictor.fit(tmp_path / "feed.hl7")
            return stored(predictor)

    return after if request.param == "live" else from_a_file


def visit(trigger, day, kind, number, ward=""):
    return message(f"ADT^{trigger}", day, ANN, segment("PV1", f2=kind, f3=ward, f19=number))


def update(day, **diagnosis):
    return message("ADT^A08", day, ANN, VISIT, segment("DG1", **diagnosis))


def test_a_death_with_only_a_date_comes_after_that_days_events():
    """Of 200 patients, 40 die on the day of their diagnosis, and 10 two days later."""
    onset = {"condition_concept_id": 7, "condition_start_datetime": "2020-01-01T09:00:00"}
    onset["condition_start_date"] = "2020-01-01"
    rows = [{"person_id": number} | onset for number in range(200)]
    rows += [{"person_id": n, "death_date": f"2020-01-0{1 if n < 40 else 3}"} for n in range(50)]
    rows += [add("end", None, f"last {n}", time="2020-06-01T00:00:00Z") for n in range(5)]
    with Predictor(**WARD) as predictor:
        predictor.process(rows)
        assert predictor.risk(items=["7"], outcome="death").risk == pytest.approx(0.25)


def test_a_death_that_is_restated_without_its_date_keeps_it(loaded):
    dated = message("ADT^A08", 3, segment("PID", f3="ann", f29="202601020900"))
    restated = message("ADT^A08", 4, segment("PID", f3="ann", f30="Y"))
    for order in permutations([dated, restated]):
        assert loaded(visit("A01", 1, "I", "v1"), *order).death == at(2, 9)


@pytest.mark.parametrize("numbers", [("v1", "v2"), ("", "")])
def test_the_end_of_another_visit_leaves_an_inpatient_on_the_ward(numbers):
    stay, other = numbers
    arrival, end = visit("A04", 1, "E", other, "ED"), visit("A03", 3, "E", other)
    admission = visit("A01", 2, "I", stay, "EAST")
    for order in permutations([arrival, admission, end]):
        assert after(*order).progress.location == "EAST"
    for order in permutations([arrival, end]):
        assert after(*order).progress.location == ""
    assert after(admission, visit("A03", 4, "I", stay)).progress.location == ""


def test_an_emergency_encounter_may_finish_after_the_admission():
    def on(ward):
        return [{"location": {"reference": f"Location/{ward}"}}]

    emergency = encounter("EMER", start=1, end=3, location=on("ed")) | {"id": "e"}
    stay = encounter("IMP", "in-progress", start=2, end=None, location=on("west"))
    for order in permutations([emergency, stay]):
        assert after(*order).progress.location == "west"


@pytest.mark.parametrize("identifier", ["", "d1"])
def test_an_undated_diagnosis_stays_at_its_first_mention_and_can_be_deleted(loaded, identifier):
    mentions = [update(day, f3="E11", f20=identifier) for day in (1, 9)]
    for order in permutations(mentions):
        assert loaded(*order).times == {"E11": [at(1, 12)]}
    assert loaded(*mentions, update(10, f3="E11", f20=identifier, f21="D")).times == {}


def test_an_admission_that_is_sent_again_stays_cancelled():
    admission = message("ADT^A01", 1, ANN, VISIT, segment("DG1", f3="E11", f5="20260101"))
    assert "E11" in after(admission).times
    assert after(admission, message("ADT^A11", 2, ANN, VISIT), admission).times == {}


def test_an_allergy_outlives_a_later_visit_that_is_cancelled():
    def admission(day, number):
        return visit("A01", day, "I", number) + segment("AL1", f3="penicillin") + "\r"

    found = after(admission(1, "v1"), admission(9, "v2"), visit("A11", 10, "I", "v2"))
    assert found.times["allergy:penicillin"] == [at(1, 12)]


def test_a_death_is_taken_on_its_day_though_that_is_tomorrow_here():
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    patient = {"resourceType": "Patient", "id": "ann", "deceasedDateTime": str(tomorrow)}
    assert after(patient).progress.is_dead


def test_an_older_word_on_a_death_changes_no_sex():
    said = [("female", 2), ("male", 1)]
    events = (event("subject-described", sex=s, deceased=True, record_version=v) for s, v in said)
    assert after(*events).sex == "female"


def test_a_merge_keeps_which_visit_gave_the_location():
    found = after(
        event("subject-described", "twin", basket="stay", location="W1", time=at(2)),
        event("subjects-merged", "twin", into="ann", time=at(3)),
        event("subject-described", basket="emergency", location="", time=at(4)),
    )
    assert found.progress.location == "W1"


def test_a_trials_year_may_be_a_number():
    (asthma,) = adds(decode({"USUBJID": "s", "MHDECOD": "ASTHMA", "MHSTDTC": 2014}))
    assert asthma.time == 16_071 * DAY  # 44 years, of which 11 were leap years.


@pytest.mark.parametrize("finding", ["abnormal:ln|1", "ln|1=sct|positive", "ln|9=ln|1"])
def test_a_sensitive_code_takes_its_results_with_it(finding):
    with Predictor(profile="clinical", sensitive=["ln|1"]) as predictor:
        for number in range(60):
            course = ["cough", *[finding] * (number < 30), *["drug"] * (number < 20)]
            predictor.process(add(e, None, number, time=at(1 + n)) for n, e in enumerate(course))
        assert [each.item for each in predictor.recommend(None, ["cough"])] == ["drug"]
        assert not any(each.because.if_ for each in predictor.recommend(None, [finding]))


def test_an_outcomes_name_is_not_rolled_up_as_a_code(tmp_path):
    (groups := tmp_path / "groups.csv").write_text(
        "code,group\nI*,heart\nE11*,Diabetes\nD*,blood\n"
    )
    names = {"icd|I10": "Hypertension", "icd|E11": "Type 2", "icd|D50": "Anaemia"}
    names["icd|J10"] = "Influenza"
    with Predictor(**WARD, roll_up=groups) as predictor:
        for code, name in names.items():
            predictor.process(add(code, None, n, time=at(1), name=name) for n in range(8))
        meant = {"Influenza": "icd|J10", "Diabetes": "Diabetes", "Death": "death", "I10": "heart"}
        assert {asked: predictor.risk(outcome=asked).outcome for asked in meant} == meant


def test_allergies_may_be_predicted_beside_any_catalogue(tmp_path):
    (catalogue := tmp_path / "codes.csv").write_text("item,category\na,condition\n")
    with Predictor(profile="clinical", catalogue=catalogue, predict=["allergy"]) as predictor:
        assert predictor.recommend() == []


@pytest.mark.parametrize("item", ["high:http://loinc.org|1", "http://loinc.org|1=http://a.org|2"])
def test_a_finding_is_given_no_code_system(item):
    assert _coding(item) == {"code": item}


def test_a_rare_events_share_is_not_worded_as_none():
    because = Because(("a",), 10, 40, "population", base_rate=0.004)
    assert because.in_words().endswith("against 0.4% of all")
