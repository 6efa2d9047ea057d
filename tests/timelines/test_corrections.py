"""FHIR resources that come late, twice, corrected, moved, deleted and out of order."""

import json
import random

import msgspec
import pytest

from nextevent import Predictor
from tests.support.commands import eventually
from tests.support.events import DAY
from tests.support.feeds import condition
from tests.support.oracle_timelines import brute_counts, stored_counts
from tests.support.server import Client
from tests.support.stored import shards_of_changelog

PATIENTS = [f"p{number}" for number in range(8)]
FLAGS = {"profile": "clinical", "model": "blend", "horizon": "4d"}
NEW_YEARS_EVE = 20_453 * DAY


def deletion(name, version):
    entry = {"request": {"method": "DELETE", "url": f"Condition/{name}"}}
    entry["response"] = {"status": "204", "etag": f'W/"{version}"'}
    return {"resourceType": "Bundle", "type": "history", "entry": [entry]}


def history_of(seed, resources=70):
    """Every version of each resource, shuffled, and the counts of the highest ones."""
    draw, sent = random.Random(seed), []
    timelines, sexes = {patient: [] for patient in PATIENTS}, {}
    for name in map(str, range(resources)):
        patient = draw.choice(PATIENTS)
        for version in range(1, draw.randint(2, 5)):
            patient = draw.choice([patient, patient, draw.choice(PATIENTS)])
            code, day = draw.choice("abcdefg"), draw.randint(1, 14)
            fate = draw.choice(["confirmed"] * 5 + ["refuted", "deleted"])
            meta = {"versionId": str(version)}
            resource = condition(name, code, day, patient, fate, meta=meta)
            sent += [deletion(name, version) if fate == "deleted" else resource] * draw.randint(
                1, 2
            )
        timelines[patient] += [(NEW_YEARS_EVE + day * DAY, f"sct|{code}")] * (fate == "confirmed")
    for patient in PATIENTS:
        for version in "12":
            sexes[patient] = draw.choice(["female", "male"])
            facts = {"id": patient, "gender": sexes[patient], "meta": {"versionId": version}}
            sent.append({"resourceType": "Patient", **facts})
    draw.shuffle(sent)
    return sent, brute_counts(timelines, 4 * DAY, sexes)


@pytest.mark.parametrize("seed", range(4))
def test_the_highest_versions_stand_in_any_order_across_a_backup(seed, tmp_path, nextevent):
    sent, expected = history_of(seed)
    with Predictor(state=tmp_path / "old", **FLAGS) as predictor:
        assert not predictor.process(sent[:100]).rejected
    nextevent("backup", tmp_path / "backup", "--state", tmp_path / "old")
    nextevent("restore", tmp_path / "backup", "--state", tmp_path / "new")
    with Predictor(state=tmp_path / "new", **FLAGS) as predictor:
        predictor.process(sent[100:])
        assert stored_counts([predictor._runtime.shard.population]) == expected


def held_after(*resources):
    predictor = Predictor(profile="clinical")
    predictor.process(resources)
    return stored_counts([predictor._runtime.shard.population])["supports"]


def test_a_patients_very_first_event_may_be_an_outdated_version():
    assert not held_after(deletion("1", 2), condition("1", "flu", 1, meta={"versionId": "1"}))


def test_two_patients_with_one_id_and_version_each_keep_their_own():
    twins = [condition("1", "flu", 1, patient, meta={"versionId": "1"}) for patient in "pq"]
    assert held_after(*twins) == {"sct|flu": 2}


def test_workers_count_the_same_and_list_what_the_library_lists(cluster):
    sent, expected = history_of(99, resources=150)
    flags = "--profile", "clinical", "--horizon", "4d", "--min-subjects", "2", "--shadow", "blend"
    worker, _ = cluster.start_ready("ab", *flags)
    cluster.send(map(json.dumps, sent))

    def counted():
        changelog = cluster.latest("changelog")
        with shards_of_changelog(changelog, cluster.partitions, profile="clinical") as shards:
            return stored_counts([shard.population for shard, _ in shards])

    eventually(lambda: counted() == expected)
    library = Predictor(profile="clinical", horizon="4d", min_subjects=2)
    library.process(sent)
    for items in (["sct|a"], ["sct|b", "sct|c"]):
        listed = msgspec.json.decode(msgspec.json.encode(library.recommend("new", items)))
        assert listed[0]["because"]["together"]
        eventually(lambda: Client(worker.port).recommend(items=items)["items"] == listed)
