"""The life tables against brute force, through every kind of change and in both runtimes."""

import random
import shutil
from pathlib import Path

import pytest

from nextevent import Predictor
from nextevent.timelines.risk import agenda
from nextevent.timelines.statistics import DECLARED
from tests.support.commands import eventually
from tests.support.events import DAY, add, event
from tests.support.oracle_risk import Record, brute_table, settled_at, wrong_tables
from tests.support.server import Client
from tests.support.stored import shards_of_changelog

START = 10_000 * DAY
HORIZON = 8 * DAY
ITEMS = "abcdx"
CLINIC = {"profile": "clinical", "horizon": "8d", "min_subjects": 2}


class Story:
    """Random events, and the records that they leave. Times often fall on the ends of bins."""

    def __init__(self, seed, patients=8):
        self.draw = random.Random(seed)
        self.records = {f"p{number}": Record() for number in range(patients)}
        self.latest = {}
        self.steps = 0

    @property
    def settled(self):
        return settled_at(self.latest.values(), HORIZON)

    def next_event(self, may_leave=True):
        self.steps += 1
        draw = self.draw
        patient, other = draw.sample(sorted(self.records), 2)
        own, chance = self.records[patient], draw.random()
        time = START + (self.steps // 4 - draw.choice([0, 0, 0, 1, 3, 9, 25])) * DAY
        name = draw.choice([each[2] for each in own.events] + [f"r{self.steps}"] * 20)
        kept = [each for each in own.events if each[2] != name]
        if chance < 0.8 or not own.events:
            item = draw.choice(ITEMS + "abcd")
            made = add(item, None, patient, time=time, record=name)
            own.events = [*kept, (time, item, name)]
        elif chance < 0.88:
            name = draw.choice(own.events)[2]
            made = event("basket-retracted", patient, record=name)
            own.events = [each for each in own.events if each[2] != name]
        elif chance < 0.92:
            made = event("subject-described", patient, time=time, deceased=own.died_at is None)
            own.died_at = time if own.died_at is None else None
        elif chance < 0.97 or not may_leave:
            has_left = draw.random() < 0.7
            made = event("subject-described", patient, time=time, left=has_left)
            own.left_at = [*own.left_at, time] if has_left else []
        else:
            made = self._remove(patient, other if chance < 0.985 else None)
        for each, record in self.records.items():
            times = [time for time, *_ in record.events] + record.left_at
            times += [record.died_at] if record.died_at and record.events else []
            if times:
                self.latest[each] = max(*times, self.latest.get(each, 0))
        return made

    def _remove(self, patient, into):
        own = self.records.pop(patient)
        self.records[f"q{self.steps}"] = Record()
        if into is None:
            return event("subject-erased", patient)
        joined = self.records[into]
        joined.events += own.events
        joined.left_at += own.left_at
        joined.died_at = joined.died_at or own.died_at
        return event("subjects-merged", patient, into=into)

    def wrong_in(self, shards, competing):
        return wrong_tables(shards, self.records.values(), ITEMS, HORIZON, self.settled, competing)


def shards_of(predictor):
    return [predictor._runtime.shard.population]


@pytest.mark.parametrize("seed", range(3))
def test_the_tables_are_exact_through_late_events_corrections_merges_and_erasure(
    seed, tmp_path, monkeypatch
):
    # So small that the agenda is read back from the disk.
    monkeypatch.setattr(agenda, "_PAGE", 2)
    monkeypatch.setattr(agenda, "_MOST_HELD", 3)
    story, competing = Story(seed), ()
    predictor = Predictor(state=tmp_path, **CLINIC)
    for step in range(200):
        assert not predictor.process([story.next_event()]).rejected
        if step == 120:
            predictor.close()
            competing = ("x",)
            predictor = Predictor(state=tmp_path, competing=competing)
        if step % 8 == 0:
            assert story.wrong_in(shards_of(predictor), competing) == {}
    assert len(brute_table(story.records.values(), "known", "death", HORIZON, story.settled)) > 8
    predictor.process([event("subject-erased", patient) for patient in story.records])
    counts = predictor._runtime.shard.population.counts
    assert not counts.view.item_sums.arrays.of.any() and not counts.mentions.any()
    assert not list(predictor._runtime.store.scan(b"vb"))
    predictor.close()


def test_batches_and_a_restore_change_nothing(nextevent, tmp_path):
    story = Story(5, patients=30)
    events = [story.next_event(may_leave=False) for _ in range(400)]
    chosen = CLINIC | {"follow_up": "complete", "min_subjects": 1}
    one_by_one = Predictor(**chosen)
    lists = [each for one in events for each in one_by_one.process([one]).recommendations]
    with Predictor(state=tmp_path / "state", **chosen) as at_once:
        assert at_once.process(events).recommendations == lists
    assert any(entry.risk for each in lists for entry in each.items)

    assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "state").status == 0
    assert nextevent("restore", tmp_path / "backup", "--state", tmp_path / "new").status == 0
    with Predictor(state=tmp_path / "new") as restored:
        assert story.wrong_in(shards_of(restored), ()) == {}


def test_a_few_wrong_dates_do_not_move_the_clock():
    story = Story(6, patients=30)
    predictor = Predictor(**CLINIC)
    predictor.process([story.next_event(may_leave=False) for _ in range(200)])
    in_2099 = 47_000 * DAY
    predictor.process([add("z", None, f"far {n}", time=in_2099, backfill=True) for n in range(20)])
    predictor.process([add("z", None, f"odd {n}", time=2 * START) for n in range(4)])
    clock = predictor._runtime.shard.side_table.clock
    assert clock.time == max(story.latest.values())


def test_workers_count_the_same_and_rank_a_ward_together(cluster, tmp_path):
    story = Story(7, patients=60)
    events = [story.next_event(may_leave=False) for _ in range(600)]
    wards = [event("subject-described", p, time=START, location="East") for p in story.records]
    chosen = CLINIC | {"follow_up": "complete", "competing": ("x",)}
    embedded = Predictor(**chosen)
    embedded.process(wards + events)
    flags = "--profile=clinical", "--horizon=8d", "--min-subjects=2", "--follow-up=complete"
    workers = cluster.start_ready("ab", *flags, "--competing=x")
    cluster.send(wards + events)
    cluster.await_handled(len(wards + events))

    def is_exact():
        with shards_of_changelog(
            cluster.latest("changelog"), cluster.partitions, **chosen
        ) as shards:
            return not story.wrong_in([each.population for each, _ in shards], ("x",))

    eventually(is_exact, every=1)
    expected = [
        (p.subject, p.status, p.risk) for p in embedded.at_risk("death", location="east").patients
    ]
    assert len(expected) == 60 and expected[0][2]
    for client in (Client(worker.port) for worker in workers):

        def ranked(among, client=client):
            _, found = client.call("POST", "/v1/at-risk", {"outcome": "death"} | among)
            return [(p["subject"], p["status"], p.get("risk")) for p in found.get("patients", ())]

        eventually(lambda: ranked({"location": "East"}) == expected)
        assert ranked({"subjects": list(story.records)}) == expected
        for subject, status, risk in expected[:8]:
            found = client.ok("POST", "/v1/risk", {"outcome": "death", "subject": subject})
            assert (found["status"], found.get("risk")) == (status, risk)
        assert (
            client.call("POST", "/v1/at-risk", {"outcome": "death", "location": "West"})[0] == 400
        )

    workers[1].stop(9)
    asked = {"outcome": "death", "location": "East"}
    status, found = Client(workers[0].port).call("POST", "/v1/at-risk", asked)
    assert status == 503 or len(found["patients"]) == 60


def test_a_state_of_format_2_is_counted_again_and_keeps_nothing_of_the_old_counts(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "compatibility/format-2/ward.zip", tmp_path)
    with Predictor(state=tmp_path) as predictor:
        shard = predictor._runtime.shard
        assert not shard.population.counts.mask & DECLARED.retired
        assert predictor.summary().calibration == []
        timelines = {each.id: each.timeline for each in shard.stored_subjects()}
        records = [
            Record([(o.time, o.item) for o in each], each.death) for each in timelines.values()
        ]
        items = {item for each in timelines.values() for item in each.times}
        later = max(each.moments[-1] for each in timelines.values()) + 30 * DAY
        predictor.process([add("z", None, f"later {n}", time=later) for n in range(5)])
        records += [Record([(later, "z")])] * 5
        settled = settled_at([later] * 5, 4 * DAY)
        assert brute_table(records, "pain", "cyst", 4 * DAY, settled)["exposed", 0] == 14
        assert wrong_tables(shards_of(predictor), records, items, 4 * DAY, settled) == {}

        predictor.process([event("subject-erased", each) for each in timelines])
        predictor.process([event("subject-erased", f"later {n}") for n in range(5)])
        counts = shard.population.counts
        assert not counts.mentions.any() and not counts.view.item_sums.arrays.of.any()
