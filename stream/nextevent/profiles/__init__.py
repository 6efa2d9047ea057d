"""The kinds of subject, each a `Profile`. This is the one place that chooses among them."""

from nextevent.pipeline.profile import Profile
from nextevent.profiles.retail import Retail
from nextevent.profiles.timelines import Timelines
from nextevent.profiles.visits import Visits
from nextevent.settings import SubjectSettings


def profile_for(settings: SubjectSettings) -> Profile:
    if settings.profile == "retail":
        return Retail()
    return Visits(settings) if settings.visits else Timelines(settings)
