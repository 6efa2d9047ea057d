"""The kinds of subject, each a `Profile`. This is the one place that chooses among them."""

from nextevent.baskets.domain import Retail
from nextevent.core.pipeline.handler import Profile
from nextevent.settings import SubjectSettings
from nextevent.timelines.domain import Timelines
from nextevent.visits.handler import Visits


def profile_for(settings: SubjectSettings) -> Profile:
    if settings.profile == "retail":
        return Retail()
    return Visits(settings) if settings.visits else Timelines(settings)
