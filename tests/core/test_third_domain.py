"""A third domain, whole in this file, runs through the embedded runtime with no change to it.

Listeners play tracks. A track is likely to be followed by what has followed it for others.
"""

import json
from itertools import pairwise
from typing import Annotated

import pytest
from msgspec import field

from nextevent.core.accuracy.evaluator import Evaluation
from nextevent.core.domain import Domain, PopulationTerms
from nextevent.core.events import ADDED, Event, Given
from nextevent.core.models.model import Model, Query, Ranking
from nextevent.core.pipeline.handler import EventHandler
from nextevent.core.population.statistic import Declared, Statistic
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate
from nextevent.core.questions import Request
from nextevent.core.records import MAIN, Because, Recommendation
from nextevent.core.subjects.handover import Belongings, typed
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.settings.registry import DOMAINS

FOLLOWS = Statistic(40, "follows", places_after=1)


class Play(Event, frozen=True):
    skipped: Annotated[bool, Given(bool, optional_in=(ADDED,))] = False


class Tracks(Belongings):
    played: list[str] = field(default_factory=list)


class Listener(Subject):
    def __init__(self, subject_id, stored):
        super().__init__(subject_id, stored)
        self.played = stored.own(Tracks).played

    is_blank = property(lambda self: not self.played)
    length = property(lambda self: len(self.played))

    def belongings(self):
        return Tracks(self.played)

    own = belongings

    def updates_for(self, statistics, sign=ADD):
        return [CountUpdate(pair, sign, statistics=statistics) for pair in pairwise(self.played)]


class MostFollowed(Model):
    statistics = (FOLLOWS,)

    def __init__(self, settings, environment):
        self._names = environment.toolkit.vocabulary.names

    def rank(self, query, lists):
        ranking = Ranking([], [], [], [])
        for last in query.basket[-1:]:
            items, counts, _ = query.population.top_rules(FOLLOWS, last)
            ranking.items = items[: query.top].tolist()
            for item, count in zip(ranking.items, counts.tolist(), strict=False):
                because = Because((self._names[last],), count, int(counts.sum()), "population")
                share = count / because.support
                ranking.entries.append(Recommendation(self._names[item], share, because))
        return ranking


class Player(EventHandler):
    def query(self, subject, request):
        basket = self.parts.toolkit.vocabulary.numbers(request.items or subject.played[-1:])
        self.parts.population.prepare(basket)
        return Query(subject.id, self.parts.population, basket, len(basket), self.parts.models.top)

    def evaluate(self, subject, event):
        if event.skipped or not subject.played:
            return None
        ranking = self.parts.models.scored[MAIN].rank(self.query(subject, Request()), 1)
        card = Scorecard([entry.item for entry in ranking.entries])
        card.count_steps([card.rank_of(event.item)], [False])
        return Evaluation(f"{subject.id}-{subject.length}", subject.id, "radio", {MAIN: card}, {})

    def apply(self, subject, event):
        if not event.skipped:
            self._play(subject, [event.item])
            query = self.query(subject, Request())
            self.emit_list(query, f"{subject.id}-{subject.length}", "radio", subject.length)

    def take_over(self, subject, handover):
        self._play(subject, typed(handover.pieces[0], Tracks).played)

    def _play(self, subject, tracks):
        before = subject.updates_for(subject.counted, SUBTRACT)
        subject.played += tracks
        self.parts.send_updates(before + subject.updates_for(subject.counted), None)


class Radio(Domain):
    event = Play
    subject_class = f"{__name__}:Listener"
    belongings_class = f"{__name__}:Tracks"
    handler_class = f"{__name__}:Player"
    models = dict.fromkeys(("adjusted-confidence", "support"), f"{__name__}:MostFollowed")
    declared = Declared(FOLLOWS)
    terms = PopulationTerms(FOLLOWS, FOLLOWS)
    unit = "--profile radio"


@pytest.fixture
def send(monkeypatch, tmp_path):
    """Replays events from a file into a state, which is opened anew each time."""
    monkeypatch.setitem(DOMAINS, "radio", f"{__name__}:Radio")
    settings = Settings().changed(profile="radio")

    def run(*events):
        (file := tmp_path / "plays.jsonl").write_text("\n".join(map(json.dumps, events)))
        with Embedded(settings, tmp_path / "state") as runtime:
            (batch,) = InputFile(file, settings.inputs).batches(print)
            outputs = runtime.process(batch).decoded()
            after_jazz = json.loads(runtime.answer(Request(items=["jazz"])))["items"]
            scores = {entry["item"]: entry["score"] for entry in after_jazz}
            return outputs, scores, runtime.shard.summary()

    return run


def plays(listener, tracks, **fields):
    return [{"type": ADDED, "subject": listener, "item": each, **fields} for each in tracks.split()]


def test_it_learns_lists_and_is_scored(send):
    send(*plays("ann", "jazz soul"), *plays("bob", "jazz soul"), *plays("cy", "jazz folk"))
    skip = plays("dee", "punk", skipped=True)
    outputs, scores, summary = send(*plays("dee", "jazz"), *skip, *plays("dee", "soul"))

    listed = outputs.recommendations[0].items
    assert [(e.item, e.because.together) for e in listed] == [("soul", 2), ("folk", 1)]
    assert scores == {"soul": 3 / 4, "folk": 1 / 4}
    # Only Bob's and Dee's second tracks had been foretold.
    assert (summary.subjects, summary.accuracy[MAIN].avg_correct) == (4, 2 / 4)


def test_it_gets_checks_repeats_merges_and_erasure_from_the_core(send):
    send(*plays("ann", "jazz"), *plays("ann", "soul", id="1"), *plays("bob", "jazz"))
    outputs, scores, summary = send(
        *plays("ann", "soul", id="1"),
        *plays("ann", "punk", skipped="maybe"),
        *plays("guest", "folk"),
        {"type": "subjects-merged", "subject": "guest", "into": "bob"},
    )
    assert [each.reason for each in outputs.rejected] == ["invalid-field"]
    assert (scores, summary.ignored) == ({"folk": 0.5, "soul": 0.5}, {"repeated-id": 1})

    _, scores, summary = send({"type": "subject-erased", "subject": "ann"})
    assert (scores, summary.subjects) == ({"folk": 1.0}, 1)
