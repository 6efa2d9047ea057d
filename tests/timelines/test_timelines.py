import random
from collections import Counter
from itertools import groupby, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextevent import InputError, Predictor, StateError, samples
from nextevent.timelines.statistics import LEADS, PATIENTS
from tests.support.commands import read_records, write_events
from tests.support.events import DAY, add, close, event, shop_for
from tests.support.feeds import condition
from tests.support.oracle_timelines import (
    at_risk,
    brute_counts,
    brute_scores,
    firsts,
    shown_counts,
    stored_counts,
)
from tests.support.population import counts_in

START = 10_000 * DAY


def counts_of(predictor, statistic=LEADS):
    return counts_in([predictor._runtime.shard.population], statistic)


def check_reasons(items, own, timelines, counts, horizon):
    patients, supports = counts["patients"][()], counts["supports"]
    for entry in items:
        rule, item = entry.because, entry.item
        exact = supports[item], patients
        expected = of_all = shown_counts(counts, None, item, *exact, 2)
        if rule.if_:
            pair = *rule.if_, item
            exact = counts["within" if horizon else "leads"][pair], at_risk(timelines, *pair)
            expected = shown_counts(counts, *pair, *exact, 2)
        assert (rule.together, rule.support) == expected and rule.together >= 2
        assert rule.at_least or expected == exact
        assert rule.base_rate == pytest.approx(of_all[0] / patients, abs=1e-6)
        assert set(rule.if_) <= set(firsts(own)) and item not in firsts(own)
        if both := rule.alongside:
            having = [first for first in map(firsts, timelines.values()) if both.item in first]
            exact = sum(item in first for first in having), len(having)
            assert (both.together, both.support) == shown_counts(counts, both.item, item, *exact, 2)
            assert both.item in firsts(own) and both.together >= 2


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.sampled_from([None, 4]),
    st.sampled_from(["adjusted-confidence", "blend"]),
)
def test_counts_and_lists_match_brute_force_through_every_change(
    tmp_path_factory, seed, days, model
):
    draw, timelines, horizon = random.Random(seed), {p: [] for p in "pqrstuvw"}, days and days * DAY
    chosen = {"profile": "clinical", "min_subjects": 2, "k": 1, "horizon": days and f"{days}d"}
    chosen |= {"state": tmp_path_factory.mktemp("state"), "model": model}
    predictor = Predictor(**chosen)
    latest, marked = dict.fromkeys(timelines, START), dict.fromkeys(timelines, START)
    for number in range(120):
        patient, other = draw.sample(list(timelines), 2)
        own, chance = timelines[patient], draw.random()
        record = draw.choice([each[2] for each in own] + [f"r{number}"] * (1 + 3 * len(own)))
        kept = [each for each in own if each[2] != record]
        if chance < 0.8:
            time = marked[patient] + 1 + draw.randrange(14) * DAY
            new = time, draw.choice("abcdefghi"), record
            made, own[:] = add(new[1], None, patient, time=time, record=record), [*kept, new]
            latest[patient] = max(latest[patient], time)
        elif chance < 0.96:
            time = latest[patient] = max(latest[patient], marked[patient] + 1)
            made, own[:] = event("basket-retracted", patient, record=record, time=time), kept
        else:
            timelines[other] += own if chance < 0.98 else []
            # Later events must be later than the mark that this leaves.
            marked[patient] = latest[patient] = max(latest[patient], marked[other]) + 1
            latest[other] = max(latest[other], latest[patient])
            kind = "subjects-merged" if chance < 0.98 else "subject-erased"
            made, own[:] = event(kind, patient, into=other, time=marked[patient]), []
        lists = predictor.process([made]).recommendations
        if number == 60:  # What only the blend reads is then recounted, if it was not counted.
            predictor.close()
            predictor = Predictor(**chosen, shadow=["model=blend"])
        counts = brute_counts(timelines, horizon)
        stored = stored_counts([predictor._runtime.shard.population])
        uncounted = {"recent", "followers"} if number < 60 and model != "blend" else set()
        assert stored == {name: each for name, each in counts.items() if name not in uncounted}
        for items in [*(each.items for each in lists), predictor.recommend(patient)]:
            check_reasons(items, own, timelines, counts, horizon)
            if model != "blend" and not horizon:
                expected = [(b, float(s)) for b, s in brute_scores(own, timelines, 1, 2)[:5]]
                assert [(entry.item, entry.score) for entry in items] == expected
    predictor.close()


def random_rows(seed, count=1500, patients=150):
    draw = random.Random(seed)
    return [
        (draw.randrange(12) * DAY, f"p{draw.randrange(patients)}", draw.choice("aabbcdefghij"))
        for _ in range(count)
    ]


def test_a_file_scores_all_of_a_time_before_learning_any_of_it(nextevent, tmp_path):
    timelines, ranks = {}, []
    for time, same_time in groupby(
        sorted(set(rows := random_rows(1, 250, 25))), lambda row: row[0]
    ):
        group = list(same_time)
        for _, patient, item in group:
            if item not in [i for _, i in timelines.get(patient, [])]:
                listed = [b for b, _ in brute_scores(timelines.get(patient, []), timelines, 5, 5)]
                ranks.append((listed.index(item) + 1 if item in listed[:5] else 0, bool(listed)))
        for _, patient, item in group:
            timelines.setdefault(patient, []).append((time, item))
    file = write_events(tmp_path / "e.jsonl", [add(i, None, p, time=t) for t, p, i in rows])
    summary = nextevent.json("replay", file, "--profile", "clinical")
    main = summary["accuracy"]["main"]
    assert main["steps"] == len(ranks) == len(set(rows)) - summary["slices"]["recurrences"]["steps"]
    assert main["mrr"] == pytest.approx(sum(1 / rank for rank, _ in ranks if rank) / len(ranks))
    assert main["coverage"] == pytest.approx(sum(listed for _, listed in ranks) / len(ranks))
    assert 0 < main["coverage"] < 1


@pytest.mark.parametrize("flags", [[], ["--visits"], ["--model", "blend"]])
def test_shuffling_rows_that_share_a_time_changes_nothing(nextevent, tmp_path, flags):
    rows, outputs = random_rows(2), []
    for seed in (1, 2):
        random.Random(seed).shuffle(rows)
        lines = [f"{patient},{20_000 + time // DAY},{item}\n" for time, patient, item in rows]
        (tmp_path / "rows.csv").write_text("".join(["patient,date,event\n", *lines]))
        summary = nextevent.json(
            "replay",
            tmp_path / "rows.csv",
            "--profile",
            "clinical",
            "--out",
            tmp_path / "out",
            "--replace",
            *flags,
        )
        outputs.append((summary, {f.name: f.read_bytes() for f in (tmp_path / "out").iterdir()}))
    assert outputs[0] == outputs[1]


def test_on_a_stream_events_of_one_time_neither_predict_nor_follow_each_other():
    found = set()
    for order in permutations("xyz"):
        predictor = Predictor(profile="clinical", min_subjects=1, top=1)
        predictor.process([add("y", None, "other"), add("x", None, "other")])
        predictor.process([add(item, None, time=DAY) for item in order])
        assert counts_of(predictor)[2] == {("y", "x"): 1}
        found.add(predictor.summary().accuracy["main"].hit_rate)
    assert found == {1 / 5}


@pytest.mark.parametrize("flags", [[], ["--visits"], ["--model", "blend"]])
def test_no_rule_of_too_few_patients_appears(nextevent, tmp_path, flags):
    def visits(patient, items, count):
        return [e for n in range(count) for e in shop_for(items, f"v{n}", patient)]

    events = [e for n in range(5) for e in visits(f"well{n}", ["flu"], 1)]
    events += [e for n in range(4) for e in visits(f"few{n}", ["flu", "rarity"], 9)]
    events += [e for n in range(7) for e in visits(f"many{n}", ["flu", "cough"], 1)]
    command = write_events(tmp_path / "e.jsonl", events), "--profile", "clinical", *flags
    nextevent.json("replay", *command, "--out", tmp_path / "out")
    lists = read_records(tmp_path / "out/recommendations.jsonl")
    shown = [e for r in lists if r["subject"].startswith("many") for e in r["items"]]
    assert {entry["item"] for entry in shown} == {"cough"}
    assert min(entry["because"]["together"] for entry in shown) == 5
    command = [each for each in command if each not in ("--model", "blend")]
    assert "rarity" not in nextevent("rules", *command).out
    assert "rarity" in nextevent("rules", *command, "--min-subjects", 4).out


@given(st.integers(0, 2**32))
@settings(max_examples=15)
def test_visits_count_each_patient_once(seed):
    draw, visits = random.Random(seed), {patient: {} for patient in "pqr"}
    predictor = Predictor(profile="clinical", visits=True)
    for number in range(60):
        (patient, other), chance = draw.sample(list(visits), 2), draw.random()
        own = visits[patient]
        if chance < 0.7:
            own[str(number)] = draw.sample("abcdef", draw.randint(1, 4))
            predictor.process([close(str(number), patient, items=own[str(number)])])
        elif chance < 0.9 and own:
            del own[name := draw.choice(list(own))]
            predictor.retract(patient, name)
        else:
            visits[other] |= own if chance < 0.95 else {}
            predictor.process(
                [
                    event(
                        "subjects-merged" if chance < 0.95 else "subject-erased",
                        patient,
                        into=other,
                    )
                ]
            )
            own.clear()
        each = [own.values() for own in visits.values() if own]
        supports = Counter(item for own in each for item in {i for v in own for i in v})
        pairs = Counter(
            pair for own in each for pair in {p for v in own for p in permutations(v, 2)}
        )
        assert counts_of(predictor, PATIENTS) == (len(each), supports, pairs)


@pytest.mark.parametrize("status", ["entered-in-error", "refuted"])
def test_a_wrong_condition_is_undone_and_a_resolved_one_is_not(nextevent, tmp_path, status):
    resolved = {"clinicalStatus": {"coding": [{"code": "resolved"}]}}
    first = [condition("1", "flu", 1), condition("2", "gout", 2), condition("3", "rash", 3)]
    later = [condition("1", "flu", 1, **resolved), condition("2", "gout", 2, status=status)]
    later += [condition("3", "hives", 3)]
    expected = 1, {"sct|flu": 1, "sct|hives": 1}, {("sct|flu", "sct|hives"): 1}
    predictor = Predictor(profile="clinical")
    predictor.process(first + later)
    assert counts_of(predictor) == expected
    for state, loads in (("once", [first + later]), ("twice", [first, later])):
        for resources in loads:
            file = write_events(tmp_path / "fhir.ndjson", resources)
            nextevent.json("replay", file, "--profile", "clinical", "--state", tmp_path / state)
        with Predictor(profile="clinical", state=tmp_path / state) as stored:
            assert counts_of(stored) == expected


def test_treatments_can_predict_without_being_predicted_and_codes_roll_up(tmp_path):
    (tmp_path / "groups.csv").write_text("code,group\nR05*,cough\nace-1,ace\n")
    chosen = {"predict": ["condition"], "roll_up": str(tmp_path / "groups.csv"), "k": 0}
    predictor = Predictor(profile="clinical", min_subjects=1, **chosen)
    for n in range(5):
        predictor.process([add("ace-1", None, f"p{n}", category="medication")])
        predictor.process([add(f"R05.{n}", None, f"p{n}", category="condition")])
    predictor.process([add("uncategorised", None, f"q{n}") for n in range(5)])
    assert [(e.item, e.score) for e in predictor.recommend("new")] == [("cough", 0.5)]
    (best,) = predictor.recommend("new", ["ace-1"])
    assert (best.item, best.score, best.because.if_) == ("cough", 1, ("ace",))
    assert predictor.summary().accuracy["main"].steps == 5


def test_settings_that_do_not_fit_the_profile_or_the_state_are_refused(tmp_path):
    with pytest.raises(InputError, match="--horizon 3d has no meaning without --profile clinical"):
        Predictor(horizon="3d")
    with pytest.raises(InputError, match="--max-left"):
        Predictor(profile="clinical", max_left=2)
    with Predictor(profile="clinical", state=tmp_path) as predictor:
        predictor.learn("p", ["x"])
    for other in ({"profile": "retail"}, {"profile": "clinical", "horizon": "3d"}):
        with pytest.raises(StateError, match=r"counted with --profile clinical, not.*new --state"):
            Predictor(state=tmp_path, **other)


def test_rules_are_found_and_shown_by_their_display_names(nextevent):
    printed = nextevent(
        "rules", samples.PATIENTS, "--profile", "clinical", "--if", "lisinopril"
    ).out
    assert "Dry cough" in printed and "synthetic|" not in printed


def test_the_demo_says_that_it_is_synthetic_and_explains(nextevent):
    printed = " ".join(nextevent("demo", "--profile", "clinical").out.split())
    for words in ("SYNTHETIC", "patients with", "<- next", "not a diagnosis", "coverage"):
        assert words in printed


def test_a_moment_gets_one_list_though_its_last_event_is_a_repeat(nextevent, tmp_path):
    events = [add(item, None, time=DAY, id=item) for item in "xyxy"]
    nextevent(
        "replay", write_events(tmp_path / "e", events), "--profile", "clinical", "--out", tmp_path
    )
    assert [record["step"] for record in read_records(tmp_path / "recommendations.jsonl")] == [2]
