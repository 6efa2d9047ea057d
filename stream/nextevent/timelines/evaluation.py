"""Scores what was predicted for a patient against each event that comes, before it is learned.

The events of one moment are all judged by one list, made from what came before. Only a first
occurrence counts in the models' accuracy.
"""

from collections.abc import Callable

from nextevent.core.accuracy.evaluator import Evaluation, history_slice, slice_of
from nextevent.core.models.model_set import BASELINE
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.records import MAIN
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.timelines.patient import Patient
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.timeline import Occurrence, Timeline

RECURRENCES = "recurrences"
"""The slice for events that the patient has had before."""
WITH_HISTORY = "after the first moment"
"""The slice that leaves out the events that nothing came before."""
NO_VISIT = "timeline"


class TimelineEvaluation:
    def __init__(
        self,
        parts: HandlerParts,
        query_at: Callable[[Patient, Timeline, int], PatientQuery],
    ) -> None:
        self._query_at = query_at
        self._catalogue = parts.toolkit.catalogue
        self._models = parts.models
        self._vocabulary = parts.toolkit.vocabulary
        self._is_watched = parts.evaluator.is_watched
        self._totals = parts.totals

    def of(self, subject: Patient, timeline: Timeline, new: Occurrence) -> Evaluation | None:
        old = timeline.by_record.get(new.record or "")
        times = timeline.times.get(new.item, ())
        # A new version of a record is news only if it says something else.
        if (old and (old.item == new.item or old.is_newer_than(new.version))) or new.time in times:
            return None
        if not self._catalogue.is_predicted(new.item):
            return None

        progress = timeline.progress
        if progress.standing_at != new.time:
            progress.standing_at = new.time
            query = self._query_at(subject, timeline, new.time)
            progress.standing = self._lists_of_all(query)
            progress.standing[RECURRENCES] = self._commonest_own(timeline, new.time, query.top)
        cards = {name: _scored(listed, new.item) for name, listed in progress.standing.items()}
        recurrence = cards.pop(RECURRENCES)
        if times:
            self._totals.count_slice(RECURRENCES, recurrence, subject)
            return None
        slices = {BASELINE: cards.pop(BASELINE)}
        if timeline.size and timeline.moments[0] < new.time:
            slices |= {slice_of(n, WITH_HISTORY): card for n, card in (cards | slices).items()}
        if self._is_watched:
            slices[history_slice(len(timeline.times))] = cards[MAIN]
        record_id = f"{progress.token}-{timeline.next_serial()}"
        return Evaluation(record_id, subject.id, new.basket or NO_VISIT, cards, slices)

    def _lists_of_all(self, query: PatientQuery) -> dict[str, list[str]]:
        """Each model's list, and the baseline's. None of them is emitted."""
        names = self._vocabulary.names
        models = self._models.scored | {BASELINE: self._models.baseline}
        return {
            name: [names[item] for item in model.rank(query, 0).items]
            for name, model in models.items()
        }

    def _commonest_own(self, timeline: Timeline, time: int, top: int) -> list[str]:
        """What is likeliest to recur: the patient's most frequent events, and then the latest."""
        moments = {
            item: len({each for each in timeline.times[item] if each < time})
            for item in timeline.before(time)
            if self._catalogue.is_predicted(item)
        }
        return sorted(moments, key=lambda item: -moments[item])[:top]


def _scored(listed: list[str], item: str) -> Scorecard:
    card = Scorecard(listed, answered=int(bool(listed)))
    card.count_steps([card.rank_of(item)], [False])
    return card
