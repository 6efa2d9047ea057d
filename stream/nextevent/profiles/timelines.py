"""`--profile clinical`: patients with timelines, for "what comes next".

#a counts the patients who had a, and #(a -> b) those who had a before their first b, and within the
horizon of it if there is one. A timeline has no rules of its own: all of them are the population's.
"""

from collections.abc import Iterator

from nextevent.errors import SettingsError
from nextevent.models.model import Model
from nextevent.pipeline.profile import EventHandler, HandlerParts, Profile
from nextevent.population.statistics.patients import PATIENTS
from nextevent.population.updates import ADD, CountUpdate, pair_block, whole_basket
from nextevent.profiles.clinical import patient_terms
from nextevent.profiles.timeline_handler import TimelineHandler
from nextevent.settings import SubjectSettings, milliseconds
from nextevent.subjects.subject import Subject

_MODELS = ("adjusted-confidence", "support")


class Timelines(Profile):
    statistics = (PATIENTS,)

    def __init__(self, settings: SubjectSettings) -> None:
        self.terms = patient_terms(settings)._replace(is_only_source=True)
        self._horizon = milliseconds(settings.horizon) if settings.horizon else None
        self.unit = "--profile clinical"
        if self._horizon:
            self.unit += f" --horizon {self._horizon // 1000}s"

    def model_class(self, name: str) -> type[Model]:
        if name not in _MODELS:
            raise SettingsError(
                f"--model {name} has no meaning on timelines, which have no baskets. Leave it out."
            )
        return super().model_class(name)

    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        if timeline := subject.timeline:
            yield from whole_basket(timeline.times, ADD)
            for item in timeline.times:
                _, followers = timeline.links(item, self._horizon)
                yield from pair_block([item], followers, ADD)

    def handler(self, parts: HandlerParts) -> EventHandler:
        return TimelineHandler(parts, self, self._horizon)
