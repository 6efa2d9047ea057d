"""Tests the risks as a new model would be tested: frozen at a date, on the patients who came later.

A second engine learns only what had happened by the time that two thirds of the patients had come.
Each later patient is then asked about at their first moment, and again at their next moment after
each horizon. So when to ask never depends on what followed, and no onset counts twice.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from nextevent.core.arrival import as_datetime
from nextevent.core.events import Batch
from nextevent.core.questions import Request
from nextevent.display.terminal import tracked
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.shard import Shard
from nextevent.timelines.domain import horizon_of
from nextevent.timelines.models.entries import risks_of
from nextevent.timelines.patient import Patient
from nextevent.timelines.risk import estimate
from nextevent.timelines.risk.answers import DEATH, Outcome, Risks
from nextevent.timelines.risk.clock import FeedClock
from nextevent.timelines.risk.forecasts import course_of
from nextevent.timelines.risk.performance import AGES, SEXES, Case, Validation, performance_of
from nextevent.timelines.risk.windows import Windows
from nextevent.timelines.timeline import Timeline

_SHARE_LEARNED = 2 / 3
_MOST_OUTCOMES = 20
_MOST_TESTED = 5_000
_MOST_TIMES_ASKED = 8
_PATIENTS_A_BATCH = 256


def validate(shard: Shard) -> Validation:
    """`shard` has every patient's whole record."""
    toolkit = shard.handler.parts.toolkit
    starts = sorted(timeline.moments[0] for _, timeline in _patients_in(shard))
    settled = toolkit.shared(FeedClock).settled
    if not starts or settled is None:
        return Validation(0, 0, [])
    freeze = starts[int(_SHARE_LEARNED * (len(starts) - 1))]
    learned = sum(start <= freeze for start in starts)

    plain = toolkit.settings.changed(model="adjusted-confidence", shadow=(), roll_up=None)
    # As a server it follows nobody up until it is asked to, which it then does in one pass.
    with Embedded(plain, use="serving") as frozen:
        _learn_until(freeze, shard, frozen, len(starts))
        risks = Risks(frozen.shard)
        outcomes = _commonest(frozen, risks)
        windows = Windows(horizon_of(plain.subjects) or 0)
        competing = plain.subjects.competing
        later = (each for each in _patients_in(shard) if each[1].moments[0] > freeze)
        tested = min(_MOST_TESTED, len(starts) - learned)
        cases: dict[Outcome, list[Case]] = defaultdict(list)
        for number, (patient, timeline) in enumerate(
            tracked(islice(later, tested), "Validating", tested)
        ):
            for time in windows.openings(timeline, competing, settled - windows.horizon)[
                :_MOST_TIMES_ASKED
            ]:
                query = risks.query_for(patient, Request(patient.id, time=time))
                if query.is_closed or query.cohort_bin < 0:
                    continue
                for outcome, rule in zip(outcomes, risks.rules_for(query, outcomes), strict=True):
                    is_death = outcome.number is None
                    first = timeline.death if is_death else timeline.first_time(outcome.item)
                    if course := course_of(timeline, time, first, windows):
                        groups = _groups_of(timeline, time)
                        cases[outcome].append(
                            Case(number, groups, *_figure_of(rule), course, rule.left >= 0)
                        )
    least = toolkit.settings.subjects.min_subjects
    found = [performance_of(each.item, each.name, cases[each], least) for each in outcomes]
    return Validation(
        learned, tested, [each for each in found if each.outcome != DEATH or each.events]
    )


def _patients_in(shard: Shard) -> Iterator[tuple[Patient, Timeline]]:
    """In the order of their hashes, so the first so many are a fair sample."""
    for patient in cast(Iterator[Patient], shard.stored_subjects()):
        if patient.timeline and patient.timeline.size:
            yield patient, patient.timeline


def _learn_until(freeze: int, shard: Shard, frozen: Embedded, total: int) -> None:
    patients = iter(tracked(_patients_in(shard), "Learning the earlier patients", total))
    while some := list(islice(patients, _PATIENTS_A_BATCH)):
        earlier = (each for each, timeline in some if timeline.moments[0] <= freeze)
        groups = chain.from_iterable(p.belongings().as_events(p.id, "", {}) for p in earlier)
        events = chain.from_iterable(groups)
        known = (each for each in events if each.time is None or each.time <= freeze)
        frozen.process(Batch.of([replace(each, backfill=True) for each in known]))
    while frozen.has_pending_work:
        frozen.maintain()


def _commonest(frozen: Embedded, risks: Risks) -> list[Outcome]:
    """Those that a list could hold, and death."""
    engine = frozen.engine
    names = engine.vocabulary.names
    supports = frozen.shard.population.counts.view.popularity.support[: len(names)]
    supports = supports * ~engine.catalogue.traits.blocked[: len(names)]
    common = np.flatnonzero(supports >= engine.settings.subjects.min_subjects).tolist()
    common.sort(key=lambda number: (-supports[number], names[number]))
    outcomes = [Outcome(names[n], risks.name_of(names[n]), n) for n in common[:_MOST_OUTCOMES]]
    return [*outcomes, Outcome(DEATH, "Death", None)]


def _figure_of(rule: Any) -> tuple[float | None, tuple[float, float] | None]:
    """The risk and its limits, as far as there are any."""
    if rule.figure not in (estimate.NUMBER, estimate.RANGE):
        return None, None
    risk, low, high = risks_of(rule)
    return risk, (low, high)


def _groups_of(timeline: Timeline, time: int) -> tuple[str, ...]:
    groups = [SEXES[timeline.sex]] if timeline.sex in SEXES else []
    if timeline.progress.birth_year and (date := as_datetime(time)):
        age = date.year - timeline.progress.birth_year
        groups.append(next(title for below, title in AGES.items() if age < below))
    return tuple(groups)
