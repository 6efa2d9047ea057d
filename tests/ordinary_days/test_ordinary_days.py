"""Whatever an ordinary day brings, the state is that of a model which never saw the erased."""

import json
import tomllib
from collections import Counter
from itertools import count

import pytest

from nextevent import Predictor
from nextevent.io.files import input_files
from tests.ordinary_days.sources import SOURCES, Fhir, Shop
from tests.ordinary_days.story import Story, code_of, facts_in
from tests.support.commands import eventually
from tests.support.oracle_timelines import brute_counts, stored_counts
from tests.support.server import Client
from tests.support.stored import miscounted, shards_of_changelog, shards_of_folder, subjects_in


class System:
    def __init__(self, source, folder, nextevent):
        self._source = source
        self._folder = folder
        self._nextevent = nextevent
        self._paths = (folder / f"file-{number}" for number in count())

    def run(self, *arguments):
        result = self._nextevent(*arguments, *self.place)
        assert result.status == 0, result.err
        return result.out

    def back_up(self):
        self.run("backup", backup := next(self._paths))
        self._backup = backup

    def stored_settings(self):
        return tomllib.loads(self.run("settings"))

    def export_of(self, subject, fact):
        (folder := next(self._paths)).mkdir()
        self._source.write(folder, subject, fact)
        return folder


class InOneProcess(System):
    """Only the first start says what kind of subject it has."""

    def __init__(self, source, folder, nextevent):
        super().__init__(source, folder, nextevent)
        self.state = folder / "state"
        self.predictor = Predictor(state=self.state, **_keywords(source.flags))

    @property
    def place(self):
        return "--state", self.state

    def send(self, record, is_refused=False):
        assert bool(self.predictor.process([record]).rejected) == is_refused

    def load(self, subject, fact):
        runtime = self.predictor._runtime
        for file in input_files([self.export_of(subject, fact)], runtime.engine.settings.inputs):
            for batch in file.batches(lambda _: None):
                assert not runtime.process(batch).rejected

    def restart(self, flags):
        self.predictor.close()
        self.predictor = Predictor(state=self.state, **_keywords(flags))

    def restore(self, in_place):
        self.predictor.close()
        if in_place:
            self.run("restore", self._backup, "--yes")
        else:
            newer, self.state = self.state, next(self._paths)
            self.run("restore", self._backup, "--erasures-from", newer)
        self.predictor = Predictor(state=self.state)

    def settle(self, model):
        runtime = self.predictor._runtime
        assert _held_by([(runtime.shard, runtime.store)]) == _expected(model)
        assert self.predictor.summary().subjects == len(model.facts)


class OnKafka(System):
    def __init__(self, source, cluster, nextevent):
        super().__init__(source, cluster.folder, nextevent)
        self.place = cluster.flags
        self._cluster = cluster
        self._known = set()
        self._sent = 0
        (self.worker,) = cluster.start_ready("a", *source.flags)

    def send(self, record, is_refused=False):
        self._cluster.send([json.dumps(record)], key="all")
        self._sent += 1

    def load(self, subject, fact):
        self.run("publish", self.export_of(subject, fact))
        self._sent += 1

    def restart(self, flags):
        assert self.worker.stop() == 0
        (self.worker,) = self._cluster.start_ready("a", *flags)

    def restore(self, _):
        assert self.worker.stop() == 0
        self.run("reset", "--yes", "--no-backup")
        self.run("restore", self._backup)
        (self.worker,) = self._cluster.start_ready("a")
        return "caught up"

    def settle(self, model):
        """Order holds only within a subject, so each step waits for the one before."""
        client = Client(self.worker.port)
        self._known |= model.facts.keys()

        def is_settled():
            totals = client.ok("GET", "/v1/accuracy")
            answers = {name: client.call("GET", f"/v1/subjects/{name}") for name in self._known}
            held = {
                name: facts_in(body) for name, (status, body) in answers.items() if status == 200
            }
            return totals["events"] + totals["rejected"] >= self._sent and held == _expected(model)

        eventually(is_settled, seconds=60)


def _keywords(flags):
    return {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}


def _expected(model):
    return {subject: sorted(facts) for subject, facts in model.facts.items()}


def _held_by(shards):
    return {name: facts_in(subject) for name, subject in subjects_in(shards).items()}


def _by_code(key):
    return code_of(key) if isinstance(key, str) else tuple(map(code_of, key))


def check(shards, story, system, source):
    model = story.model
    assert _held_by(shards) == _expected(model) and model.facts
    if isinstance(source, Shop):
        baskets = [fact.items for facts in model.facts.values() for fact in facts]
        assert miscounted(shards, baskets) == []
    else:
        timelines = {name: [(f.time, f.items[0]) for f in own] for name, own in model.facts.items()}
        expected = brute_counts(timelines)
        counted = stored_counts([shard.population for shard, _ in shards])
        for name in ("patients", "supports", "leads", "trails", "ties"):
            assert Counter({_by_code(k): n for k, n in counted[name].items()}) == expected[name]
    default = "sequential" if isinstance(source, Shop) else "adjusted-confidence"
    first = _keywords(source.flags) | {"model": default}
    assert system.stored_settings() == first | model.settings
    assert all(story.done[kind] for kind in ("merge", "erase", "retry", "restore"))


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *((kind, number) for number, kind in enumerate(SOURCES)),
        *((Shop, seed) for seed in range(10, 11)),
        *(
            pytest.param(kind, seed, marks=pytest.mark.thorough)
            for kind in SOURCES
            for seed in range(100, 110)
        ),
    ],
)
def test_embedded(kind, seed, tmp_path, nextevent):
    system = InOneProcess(source := kind(), tmp_path, nextevent)
    story = Story(seed, source, system)
    story.run(steps=76 if source.can_be_live else 38)
    system.predictor.close()
    with shards_of_folder(system.state) as shards:
        check(shards, story, system, source)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [Shop, Fhir])
def test_on_kafka(kind, cluster, nextevent):
    system = OnKafka(source := kind(), cluster, nextevent)
    story = Story(1, source, system)
    story.run(steps=38)
    cluster.await_idle(0)
    assert system.worker.stop() == 0
    changelog, chosen = cluster.latest("changelog"), _keywords(source.flags)
    with shards_of_changelog(changelog, cluster.partitions, **chosen) as shards:
        check(shards, story, system, source)
