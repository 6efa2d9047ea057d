"""Erasing a patient leaves the state of a clinic that never had them."""

import json

import pytest

from nextevent import Predictor
from nextevent.io.files import input_files
from nextevent.state import codec
from nextevent.timelines.names import tallies
from nextevent.timelines.statistics import PATIENTS
from tests.support.clinics import NAME, NAMED, SOURCES, cohort, exported, fhir_resources
from tests.support.commands import eventually
from tests.support.events import add, event
from tests.support.feeds import condition
from tests.support.oracle_timelines import stored_counts
from tests.support.population import counts_in
from tests.support.server import Client, serve_in_process
from tests.support.stored import shards_of_changelog

EVERYONE = cohort(8)
OTHERS = EVERYONE[1:]
CLINICAL = {"profile": "clinical", "min_subjects": 2}
KINDS = pytest.mark.parametrize("kind", [{"horizon": "4d"}, {"visits": True}], ids=list)


def load(predictor, folder):
    runtime = predictor._runtime
    for file in input_files([folder], runtime.engine.settings.inputs):
        for batch in file.batches(lambda _: None):
            assert not runtime.process(batch).rejected


def state_of(shards, visits=False):
    """All that tells of patients, from shards with their stores."""
    populations = [shard.population for shard, _ in shards]
    stored = [each for _, store in shards for each in store.scan()]
    claims = [codec.CLAIM.decode(v) for key, v in stored if key.startswith(codec.CLAIMS)]
    wordings = {}
    for tally in (tallies.TALLY.decode(v) for key, v in stored if key.startswith(tallies.PREFIX)):
        wordings[tally.wording] = wordings.get(tally.wording, 0) + tally.patients
    return {
        "counts": counts_in(populations, PATIENTS) if visits else stored_counts(populations),
        "patients": {key[: codec.HEAD_KEY_BYTES] for key, _ in stored if key[:1] == codec.SUBJECTS},
        "claims": {claim for claim in claims if claim.holder},
        "wordings": wordings,
    }


def embedded_state(predictor):
    runtime = predictor._runtime
    listings = runtime.engine.catalogue.listings.values()
    shared = {(each.item, each.name, each.category) for each in listings}
    state = state_of([(runtime.shard, runtime.store)], runtime.engine.settings.subjects.visits)
    return state | {"shared": {each for each in shared if any(each[1:])}}


@KINDS
@pytest.mark.parametrize("source", SOURCES)
def test_an_erased_patient_leaves_nothing_and_cannot_be_loaded_again(source, kind, tmp_path):
    whole = exported(source, tmp_path / "whole", EVERYONE)
    with Predictor(state=tmp_path / "never", **CLINICAL, **kind) as never:
        load(never, exported(source, tmp_path / "others", OTHERS))
        expected = embedded_state(never)
    with Predictor(state=tmp_path / "erased", **CLINICAL, **kind) as predictor:
        load(predictor, whole)
        assert embedded_state(predictor)["counts"] != expected["counts"]
        predictor.erase(NAMED)
        assert embedded_state(predictor) == expected
        load(predictor, exported(source, tmp_path / "again", [NAMED]))
        assert embedded_state(predictor) == expected


def without_named(tmp_path, **kind):
    with Predictor(state=tmp_path / "never", **CLINICAL, **kind) as never:
        never.process(fhir_resources(OTHERS))
        return embedded_state(never)


@KINDS
def test_erasing_the_survivor_of_a_merge_erases_both_for_good(kind, tmp_path):
    with Predictor(state=tmp_path / "erased", **CLINICAL, **kind) as predictor:
        predictor.process(fhir_resources([*EVERYONE, "201"]))
        predictor.process([event("subjects-merged", NAMED, into="201")])
        predictor.erase("201")
        assert embedded_state(predictor) == (expected := without_named(tmp_path, **kind))
        predictor.process(fhir_resources([NAMED, "201"]))
        assert embedded_state(predictor) == expected


@KINDS
def test_a_patient_who_is_merged_into_an_erased_one_too_late_is_erased(kind, tmp_path):
    with Predictor(state=tmp_path / "erased", **CLINICAL, **kind) as predictor:
        predictor.process(fhir_resources([*EVERYONE, "201"]))
        predictor.erase("201")
        predictor.process(
            [event("subjects-merged", NAMED, into="201", time="2026-02-01T00:00:00Z")]
        )
        assert embedded_state(predictor) == without_named(tmp_path, **kind)


def test_no_claim_is_left_of_records_that_had_already_gone(tmp_path):
    """One fell off the end of the timeline, and one went with its visit."""
    visit = {"encounter": {"reference": "Encounter/v"}}
    with Predictor(state=tmp_path, max_history=2, **CLINICAL) as predictor:
        predictor.process([condition("1", "a", 1), condition("2", "b", 2)])
        predictor.process([condition("3", "c", 3, **visit), event("basket-retracted", "p1", "v")])
        predictor.erase("p1")
        assert not list(predictor._runtime.store.scan(codec.CLAIMS))


def test_a_record_that_has_moved_on_stays_with_its_new_patient():
    predictor = Predictor(**CLINICAL)
    predictor.process([condition("1", "flu", 1, "p1"), condition("1", "flu", 1, "p2")])
    predictor.erase("p1")
    assert stored_counts([predictor._runtime.shard.population])["supports"] == {"sct|flu": 1}


def test_an_undated_resource_does_not_bring_back_a_patient_of_visits():
    predictor = Predictor(visits=True, **CLINICAL)
    undated = condition("1", "flu", 1, onsetDateTime=None)
    predictor.process([undated])
    predictor.erase("p1")
    predictor.process([undated])
    assert predictor.summary().subjects == 0


def test_a_patient_who_returns_can_be_described_again():
    predictor = Predictor(**CLINICAL)
    predictor.erase("p1")
    predictor.process([add("flu", None, "p1"), event("subject-described", "p1", sex="male")])
    assert stored_counts([predictor._runtime.shard.population])["men"] == {"flu": 1}


def test_a_patient_who_is_forgotten_leaves_nothing(tmp_path):
    later = [
        condition(f"{patient}m{month}", "flu", 1, patient, onsetDateTime=f"2026-{month:02}-01")
        for month in range(2, 7)
        for patient in cohort(40)[1:]
    ]
    states = []
    for name, patients in (("forgot", EVERYONE), ("never", OTHERS)):
        with Predictor(state=tmp_path / name, forget_after="60d", **CLINICAL) as predictor:
            # An undated Patient would be heard of today.
            predictor.process(r for r in fhir_resources(patients) if r["resourceType"] != "Patient")
            for resource in later:
                predictor.process([resource])
            states.append(embedded_state(predictor))
    assert states[0] == states[1]


def test_a_server_erases_a_fhir_patient_and_goes_on():
    def calls(client):
        client.post(list(fhir_resources(EVERYONE)))
        client.ok("DELETE", f"/v1/subjects/{NAMED}")
        client.post(list(fhir_resources([NAMED])))
        assert client.call("GET", f"/v1/subjects/{NAMED}")[0] == 404
        assert client.ok("GET", "/v1/accuracy")["subjects"] == len(OTHERS)

    serve_in_process(calls, **CLINICAL)


def test_workers_erase_and_share_names_as_one_process_does(cluster, tmp_path):
    """Five patients have the name "Cough", in several partitions, until one of them is erased."""
    patients = ["100", "101", "104", "105", "108", "109", "102", "103", "106", "107", "110"]
    kept = patients[2:]
    with Predictor(state=tmp_path / "never", profile="clinical") as never:
        never.process(fhir_resources(kept))
        expected = state_of([(never._runtime.shard, never._runtime.store)])
    workers = cluster.start_ready("ab", "--profile", "clinical")
    cluster.send(map(json.dumps, fhir_resources(patients)))

    def names():
        found = (
            Client(each.port).ok("GET", "/dashboard/items?id=sct|22")["items"] for each in workers
        )
        return [[item["name"] for item in each] for each in found]

    def state():
        changelog = cluster.latest("changelog")
        with shards_of_changelog(changelog, cluster.partitions, profile="clinical") as shards:
            return state_of(shards)

    eventually(lambda: names() == [["Cough"]] * 2)
    cluster.send([event("subjects-merged", NAMED, into="101")])
    eventually(lambda: Client(workers[0].port).call("GET", f"/v1/subjects/{NAMED}")[0] == 404)
    Client(workers[0].port).ok("DELETE", "/v1/subjects/101")
    eventually(lambda: state() == expected)
    cluster.send([add("sct|22", None, "112")])
    eventually(lambda: names() == [["sct|22"]] * 2)
    published = cluster.latest("rows").values()
    assert not any(f"Cough - {NAME}".encode() in value for value in published)
