"""`--profile clinical`: patients with timelines, for "what comes next".

Every count is of patients, and only first occurrences are predicted: see `statistics`. A
timeline has no rules of its own. All of them are the population's.
"""

from collections.abc import Iterator

from nextevent.core.domain import Domain, PopulationTerms
from nextevent.core.models.registry import TIMELINE_MODELS
from nextevent.core.pipeline.handler import EventHandler, HandlerParts
from nextevent.core.population.statistic import mask_of
from nextevent.core.population.updates import CountUpdate
from nextevent.core.subjects.subject import Subject
from nextevent.settings import SubjectSettings, milliseconds
from nextevent.timelines.counts import TimelineCounts
from nextevent.timelines.events import HISTORY_CATEGORY, STATIC, PatientEvent
from nextevent.timelines.handler import TimelineHandler
from nextevent.timelines.models.model import statistics_of_rules
from nextevent.timelines.presentation import GUIDE, WORDS
from nextevent.timelines.statistics import DECLARED, LEADS, WITHIN

NOT_FOR_PATIENTS = dict.fromkeys(("arm", "score_placement", "sentences"), "with --profile clinical")
_OF_BASKETS = (
    *("prior", "classifier", "losses"),
    *("max_left", "category_left", "frequent", "negate", "veto", "half_life"),
)


class Timelines(Domain):
    event = PatientEvent
    sources_class = "nextevent.timelines.sources.clinic:TimelineSources"
    site_class = "nextevent.timelines.routes.site:TimelineSite"
    models = TIMELINE_MODELS
    unusable = NOT_FOR_PATIENTS | dict.fromkeys(_OF_BASKETS, "on timelines, which have no baskets")
    words = WORDS
    guide = GUIDE
    declared = DECLARED
    only_left = (STATIC, HISTORY_CATEGORY)

    def __init__(self, settings: SubjectSettings) -> None:
        super().__init__(settings)
        horizon = self._horizon = milliseconds(settings.horizon) if settings.horizon else None
        together = WITHIN if horizon else LEADS
        self.terms = PopulationTerms(
            together,
            together,
            settings.min_subjects,
            counts_subjects=True,
            has_horizon=bool(horizon),
        )
        self.statistics, _ = statistics_of_rules(bool(horizon))
        self.unit = "--profile clinical"
        if horizon:
            self.unit += f" --horizon {horizon // 1000}s"

    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        return iter(self.updates_for(subject, mask_of(self.statistics)))

    def updates_for(self, subject: Subject, statistics: int) -> list[CountUpdate]:
        timeline = subject.timeline
        return TimelineCounts(self._horizon).whole(timeline, statistics) if timeline else []

    def handler(self, parts: HandlerParts) -> EventHandler:
        return TimelineHandler(parts, self._horizon)
