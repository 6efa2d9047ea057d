"""What one patient's record holds must not show in what others see."""

import json
import logging
import random
import re
from itertools import permutations

import msgspec
import pytest

from nextevent import Predictor
from nextevent.core.events import Listing
from nextevent.state import codec
from nextevent.timelines.names import tallies
from tests.support.clinics import NAME, NAMED, SOURCES, TEXT, cohort, exported, fhir_resources
from tests.support.commands import read_records, write_events
from tests.support.events import DAY, add, close, event
from tests.support.server import serve_in_process
from tests.support.stored import shards_of_folder

PLANTED = re.compile("jane|doe(?!s)", re.IGNORECASE)
LEAST = 5
MODELS = pytest.mark.parametrize(
    "kind", [{}, {"model": "blend"}, {"horizon": "4d"}, {"visits": True}], ids=str
)


def all_that_others_see(client, patient, is_timeline=True):
    items = client.ok("GET", "/dashboard/items")["items"]
    seen = [items, client.ok("GET", "/dashboard/items?q=jane"), client.ok("GET", "/metrics")]
    seen += [client.ok("GET", path) for path in ("/dashboard/overview", "/v1/accuracy")]
    seen += [client.ok("GET", f"/dashboard/item?id={each['item']}") for each in items]
    seen += [client.recommend(items=[each["item"]], top=20) for each in items]
    seen += [client.recommend(), client.recommend(subject=patient), client.recommend(only=[TEXT])]
    if is_timeline:
        call = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": patient}}
        seen += [client.ok("POST", "/cds-services/next-events", call)]
        seen += [client.ok("GET", f"/fhir/RiskAssessment?patient={patient}")]
    return seen


@pytest.mark.parametrize("visits", [False, True], ids=["timelines", "visits"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_planted_name_is_in_nothing_that_others_see(source, visits, nextevent, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    folder = exported(source, tmp_path / "export", cohort(40))
    flags = "--profile", "clinical", "--state", tmp_path / "state", *["--visits"] * visits
    replayed = nextevent("replay", folder, *flags, "--out", tmp_path / "out")
    rules = nextevent("rules", *flags, "--limit", 1000, "--out", tmp_path / "rules.csv", "--json")
    lists = read_records(tmp_path / "out/recommendations.jsonl")
    assert json.loads(rules.out)["rules"] and any(each["items"] for each in lists)
    seen = [replayed, rules, lists, (tmp_path / "rules.csv").read_text()]

    def calls(client):
        assert client.post([add("x", None, NAMED, time=NAME)])["rejected"]
        seen.extend(all_that_others_see(client, "103", not visits))

    serve_in_process(calls, state=tmp_path / "state", profile="clinical", visits=visits)
    assert not PLANTED.findall(json.dumps([seen, caplog.messages]))
    if source.__name__ not in ("omop", "meds"):
        assert "Influenza" in json.dumps(seen[-8:])


def named(predictor, item):
    listing = predictor._runtime.engine.catalogue.listings.get(item) or Listing(item)
    return listing.name, listing.category


def says(patient, name, category=None):
    return add("x", None, patient, name=name, category=category, time=DAY, record="r")


def test_a_name_is_shared_only_while_enough_patients_have_it(nextevent, tmp_path):
    with Predictor(profile="clinical", state=tmp_path / "old") as predictor:
        predictor.process([says(f"p{n}", "Cough", "chest") for n in range(4)] * 3)
        assert named(predictor, "x") == (None, None)
        predictor.process([says("p4", "Cough", "chest"), says("p5", "Tussis")])
        assert named(predictor, "x") == ("Cough", "chest")
    nextevent("backup", tmp_path / "backup", "--state", tmp_path / "old")
    nextevent("restore", tmp_path / "backup", "--state", tmp_path / "new")
    losses = {
        "p0": event("subject-erased", "p0"),
        "p1": event("subjects-merged", "p1", into="p2"),
        "p3": event("basket-retracted", "p3", record="r"),
    }
    for state in ("old", "new"):
        for patient, loss in losses.items():
            with Predictor(profile="clinical", state=tmp_path / state) as predictor:
                assert named(predictor, "x") == ("Cough", "chest")
                predictor.process([loss])
                assert named(predictor, "x") == (None, None)
                predictor.process([says(f"after {patient}", "Cough", "chest")])


def test_the_commonest_name_stands_whoever_came_first():
    groups = [
        [says(f"{name}{n}", name) for n in range(size)] for name, size in (("a", 5), ("b", 6))
    ]
    for order in permutations(groups):
        predictor = Predictor(profile="clinical")
        predictor.process([each for group in order for each in group])
        assert named(predictor, "x")[0] == "b"


def test_lists_have_the_names_of_their_own_moment_in_any_batch():
    events = [add("y", None, f"q{n}") for n in range(5)]
    events += [says(f"p{n}", None) for n in range(5)] + [add("y", None, "before")]
    events += [says(f"p{n}", "Cough") for n in range(5)] + [add("y", None, "after")]
    lists = Predictor(profile="clinical").process(events).recommendations
    names = {each.subject: [entry.name for entry in each.items] for each in lists}
    assert (names["before"], names["after"]) == ([None], ["Cough"])


def test_a_guard_knows_a_category_from_one_patient():
    predictor = Predictor(profile="clinical", sensitive=["category:hiv"])
    predictor.process([says(f"p{n}", None, None if n else "hiv") for n in range(6)])
    predictor.process([add("y", None, f"q{n}") for n in range(6)])
    assert [entry.item for entry in predictor.recommend()] == ["y"]


def test_free_text_is_shared_once_the_operator_names_it(tmp_path):
    def listed(**settings):
        predictor = Predictor(profile="clinical", top=20, **settings)
        predictor.process(r for r in fhir_resources(cohort(40)) if r["resourceType"] == "Condition")
        return {entry.item for entry in predictor.recommend()}

    (tmp_path / "groups.csv").write_text(f"code,group\n{TEXT},review\n")
    (tmp_path / "terms.csv").write_text(f"item,category\n{TEXT},condition\n")
    assert "review" in listed(roll_up=str(tmp_path / "groups.csv"), predict=["condition"])
    assert TEXT in listed(catalogue=str(tmp_path / "terms.csv"))
    assert listed(predict=["uncoded condition"]) == {TEXT}


def test_a_source_value_that_is_a_code_is_no_free_text():
    row = {"condition_concept_id": 0, "condition_start_date": "2026-01-01"}
    values = ["E11.9", "MRS SMITH"]
    predictor = Predictor(profile="clinical")
    predictor.process(
        row | {"person_id": n, "condition_source_value": values[n % 2]} for n in range(20)
    )
    assert [entry.item for entry in predictor.recommend()] == ["E11.9"]


def test_names_of_earlier_formats_stay_only_if_they_say_no_more_than_the_id(tmp_path):
    old = [
        Listing("sct|dry-cough", "Dry cough", "condition"),
        Listing("sct|1", f"Cough - {NAME}", f"ward of {NAME}"),
        Listing(TEXT, TEXT, "condition"),
    ]
    with Predictor(profile="clinical", state=tmp_path) as predictor:
        predictor.process([add(each.item, None, NAMED) for each in old])
        predictor.process([add(each.item, None, "other") for each in old[:2]])
        stored = {codec.DESCRIPTIONS + e.item.encode(): codec.LISTING.encode(e) for e in old}
        predictor._runtime.store.write(stored | {tallies.COUNTED_KEY: None})
    with Predictor(profile="clinical", state=tmp_path) as predictor:
        assert named(predictor, "sct|dry-cough") == ("Dry cough", "condition")
        assert named(predictor, "sct|1") == (None, None)
        predictor.erase(NAMED)
    with shards_of_folder(tmp_path) as [(_, store)]:
        left = [codec.LISTING.decode(value) for _, value in store.scan(codec.DESCRIPTIONS)]
    assert [(each.item, each.name) for each in left] == [
        ("sct|1", None),
        ("sct|dry-cough", "Dry cough"),
    ]


def taught(courses, **settings):
    predictor = Predictor(profile="clinical", top=20, **settings)
    predictor.process(events_of(courses, settings.get("visits")))
    return predictor


def events_of(courses, visits=False):
    if visits:
        return [close("v", f"p{n}", items=list(course)) for n, course in enumerate(courses)]
    return [
        add(item, None, f"p{n}", time=day * DAY)
        for n, course in enumerate(courses)
        for day, item in enumerate(course)
    ]


def test_seven_of_nineteen_beside_twenty_does_not_tell_of_one_patient():
    courses = ["ab"] * 7 + ["a"] * 12 + ["ba"] + ["b"] * 10 + ["c"] * 70
    (entry,) = taught(courses, k=0).recommend("new", ["a"], only=["b"])
    because = entry.because
    assert (because.together, because.support, because.at_least, entry.score) == (7, 20, True, 0.35)


def test_a_risk_is_rounded_where_its_counts_are_bounds():
    courses = ["ab"] * 17 + ["a"] * 22 + ["ba"] + ["b"] * 10 + ["c"] * 170
    predictor = taught(courses, horizon="4d", follow_up="complete")
    predictor.process([add("c", None, f"late {n}", time=20 * DAY) for n in range(5)])
    (entry,) = predictor.recommend("new", ["a"], only=["b"])
    answer = predictor.risk(items=["a"], outcome="b")
    for each in (entry, answer):
        assert (each.risk_low, each.risk, each.risk_high) == (0.2, 0.4, 0.6)
    assert "30 or more patients" in answer.reason


@MODELS
def test_a_rule_that_held_for_all_is_shown_as_a_bound_or_not_at_all(kind):
    def best(patients):
        predictor = taught(["ab"] * patients + ["b"] * 10 + ["c"] * 200, **kind)
        (entry,) = predictor.recommend("new", ["a"], only=["b"])
        return entry.because.if_, entry.because.together, entry.because.support

    assert best(6) == ((), 16, 216)
    assert best(40) == (("a",), 35, 40)


def test_cards_and_assessments_say_that_a_count_is_a_bound():
    def calls(client):
        client.post([*events_of(["ab"] * 40 + ["c"] * 60), add("a", None, "new")])
        *_, cards, assessment = all_that_others_see(client, "new")
        assert "at least 35 of 41 patients with a" in cards["cards"][0]["summary"]
        assert "At least 35 of 41 patients who had a" in json.dumps(assessment)

    serve_in_process(calls, profile="clinical")


def check_groups(rule, had, everyone, courses, visits):
    """Each group that a reader can work out is empty or large, and the rule is still true."""
    a, b, together, support, at_least = rule
    with_a = [course for course in courses if a in course]
    at_risk = [c for c in with_a if visits or b not in c[: c.index(a)]]
    truth = sum(b in course for course in at_risk), len(at_risk)
    assert together <= truth[0] and support >= truth[1]
    assert at_least or (together, support) == truth
    assert together >= LEAST and support - together >= LEAST
    for size in (had[a] - support, had[b] - together, everyone - support):
        assert size not in range(1, LEAST), rule


@pytest.mark.parametrize("visits", [False, True], ids=["timelines", "visits"])
def test_no_count_leaves_a_small_group_over(visits, nextevent, tmp_path):
    draw = random.Random(3)
    chances = {"a": 0.97, "b": 0.9, "c": 0.6, "d": 0.5, "e": 0.4, "f": 0.3}
    courses = [
        [item for item, chance in chances.items() if draw.random() < chance] for _ in range(60)
    ]
    for course in courses[::9]:
        draw.shuffle(course)
    file = write_events(tmp_path / "events.jsonl", events_of(courses, visits))
    listed = nextevent.json(
        "rules", file, "--profile", "clinical", "--limit", 99, *["--visits"] * visits
    )
    rules = [
        (r["if"], r["then"], r["together"], r["support"], "at_least" in r) for r in listed["rules"]
    ]
    assert all(r["confidence"] == r["together"] / r["support"] for r in listed["rules"])
    had = {}

    def calls(client):
        client.post(events_of(courses, visits))
        had.update(
            (each["item"], each["support"])
            for each in client.ok("GET", "/dashboard/items")["items"]
        )
        for item in chances:
            page = client.ok("GET", f"/dashboard/item?id={item}")
            for r in (*page["rules_from"], *page["rules_to"]):
                pair = r["if"]["item"], r["then"]["item"]
                rules.append((*pair, r["together"], r["support"], "at_least" in r))
            for entry in client.recommend(items=[item])["items"]:
                r = entry["because"]
                assert round(r["base_rate"] * len(courses)) == had[entry["item"]]
                if r["if"]:
                    rules.append(
                        (item, entry["item"], r["together"], r["support"], "at_least" in r)
                    )

    serve_in_process(calls, profile="clinical", visits=visits)
    assert had["a"] == len(courses) - LEAST
    assert {rule[-1] for rule in rules} == {False, True}
    for rule in rules:
        check_groups(rule, had, len(courses), courses, visits)


def test_rules_of_too_few_patients_are_refused_with_the_cause(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", events_of(["ab"] * 6))
    assert "--min-subjects" in nextevent.refusal("rules", file, "--profile", "clinical")


@pytest.mark.parametrize(
    "kind", [{}, {"model": "blend"}, {"horizon": "4d"}, {"visits": True, "max_left": 2}], ids=str
)
def test_a_sensitive_code_explains_nothing(kind):
    courses = [["hiv", "flu", "thrush"]] * 30 + [["flu", "hiv"]] * 10 + [["flu"]] * 60
    events = [*events_of(courses, "visits" in kind), add("flu", "w", "p0"), add("hiv", "w", "p0")]

    def answers(**guard):
        predictor = Predictor(profile="clinical", **kind, **guard)
        lists = [each.items for each in predictor.process(events).recommendations]
        lists += [predictor.recommend(who, ["flu", "hiv"]) for who in ("p0", "p35", "new")]
        assert lists[-1][0].item == "thrush"
        return msgspec.json.encode([list(each) for each in lists])

    assert b'["hiv"]' in answers()
    assert b"hiv" not in answers(sensitive=["hiv"])


def test_rules_keep_to_the_floor_that_the_state_has_stored(nextevent, tmp_path):
    file = write_events(tmp_path / "events.jsonl", events_of(["ab"] * 50 + ["c"] * 50))
    state = "--state", tmp_path / "state"
    nextevent.json("replay", file, "--profile", "clinical", "--min-subjects", 20, *state)
    (rule,) = nextevent.json("rules", *state)["rules"]
    assert (rule["together"], rule["support"]) == (30, 50)
