"""`--profile clinical`: patients with timelines, for "what comes next".

Every count is of patients, and only first occurrences are predicted: see `statistics`. A
timeline has no rules of its own. All of them are the population's.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nextevent.core.domain import PopulationTerms
from nextevent.core.questions import Question
from nextevent.core.side_table import SideTable
from nextevent.settings import SubjectSettings, milliseconds
from nextevent.settings.registry import TIMELINE_MODELS
from nextevent.timelines.clinic import NOT_FOR_PATIENTS, NOT_FORETOLD, OF_RISKS, Clinic
from nextevent.timelines.events import PatientEvent, Sex
from nextevent.timelines.presentation import GUIDE, WORDS
from nextevent.timelines.records import Recommendation
from nextevent.timelines.statistics import DECLARED, LEADS, WITHIN, statistics_of_rules

if TYPE_CHECKING:
    from nextevent.core.models.toolkit import Toolkit
    from nextevent.state.store import Store

_OF_BASKETS = (
    *("prior", "classifier", "losses"),
    *("max_left", "category_left", "frequent", "negate", "veto", "half_life"),
)


class PatientQuestion(Question):
    """`sex` stands in for what is stored. `deceased` can only add a death."""

    sex: Sex | None = None
    deceased: bool | None = None


def horizon_of(settings: SubjectSettings) -> int | None:
    """In milliseconds."""
    return milliseconds(settings.horizon) if settings.horizon else None


class Timelines(Clinic):
    event = PatientEvent
    entry = Recommendation
    subject_class = "nextevent.timelines.patient:Patient"
    belongings_class = "nextevent.timelines.patient:PatientBelongings"
    handler_class = "nextevent.timelines.handler:TimelineHandler"
    sources_class = "nextevent.timelines.sources.clinic:TimelineSources"
    site_class = "nextevent.timelines.routes.site:TimelineSite"
    risks_class = "nextevent.timelines.risk.answers:Risks"
    question = PatientQuestion
    models = TIMELINE_MODELS
    unusable = NOT_FOR_PATIENTS | dict.fromkeys(_OF_BASKETS, "on timelines, which have no baskets")
    words = WORDS
    guide = GUIDE
    declared = DECLARED
    catalogue = Clinic.catalogue._replace(only_left=NOT_FORETOLD)

    def __init__(self, settings: SubjectSettings) -> None:
        super().__init__(settings)
        horizon = horizon_of(settings)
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
        else:
            self.unusable = {**self.unusable, **dict.fromkeys(OF_RISKS, "without --horizon")}

    def side_table(self, toolkit: "Toolkit", store: "Store | None", shard: int) -> SideTable:
        from nextevent.timelines.risk.register import Register

        if self.terms.has_horizon and store is not None:
            return Register(toolkit, store, shard)
        return super().side_table(toolkit, store, shard)

    def validation(self, shard: Any) -> Any:
        from nextevent.timelines.risk.validation import validate

        return validate(shard) if self.terms.has_horizon else None

    def take_published(self, toolkit: "Toolkit", records: Mapping[bytes, bytes | None]) -> None:
        from nextevent.timelines.risk.clock import FeedClock
        from nextevent.timelines.risk.register import PUBLISHED_VOTES, VOTES

        of_names = {}
        for key, value in records.items():
            if not key.startswith(PUBLISHED_VOTES):
                of_names[key] = value
            elif value:
                toolkit.shared(FeedClock).hear(VOTES.decode(value))
        super().take_published(toolkit, of_names)
