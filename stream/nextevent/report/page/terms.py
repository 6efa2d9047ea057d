"""The report's words for a shop, and for a clinic."""

from typing import NamedTuple, Self

from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN
from nextevent.report import given_lists
from nextevent.report.run import BLEND
from nextevent.settings import ModelSettings, Settings


class Terms(NamedTuple):
    is_clinical: bool
    subjects: str
    baskets: str
    """What is learned."""
    scored: str
    """What accuracy is the mean over."""
    item: str
    baseline: str
    serving: str
    """The name of the model that is `main`."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        serving = settings.ranking.model
        if settings.subjects.is_timeline:
            baseline = "the commonest events that the patient has not had"
            return cls(True, "patients", "moments", "first occurrences", "event", baseline, serving)
        if settings.subjects.visits:
            baseline = "each patient's commonest events"
            return cls(True, "patients", "visits", "visits", "event", baseline, serving)
        baseline = "each shopper's most frequent items"
        return cls(False, "shoppers", "baskets", "baskets", "item", baseline, serving)

    def model(self, name: str) -> str:
        """From its name in the accuracy."""
        name = self.serving if name == MAIN else name
        titles = {
            BASELINE: "The baseline",
            ModelSettings().model: "The default",
            BLEND: "The blend",
            given_lists.NAME: "Your present lists",
        }
        return titles.get(name, f"The model {name}")
