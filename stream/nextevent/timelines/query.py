"""What the models of timelines are asked: which events may first occur next for a patient."""

from collections.abc import Sequence
from typing import TypeVar

from nextevent.core.models.model import Query
from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.timelines.events import Sex

T = TypeVar("T")


class PatientQuery(Query, kw_only=True):
    """`basket` is the left-hand items, latest first. All that the patient has had is `excluded`."""

    ages: Ints
    """For each item of `basket`: how many moments have come since its latest."""
    sex: Sex = "unknown"
    is_closed: bool = False
    """Whether nothing can follow on the timeline, because the patient has died."""
    first_bins: Ints = NO_ITEMS
    """With a horizon, for each item of `basket`: the bin of its window that the patient is in."""
    cohort_bin: int = NOTHING
    """The same for the cohort's window. Each is NOTHING if that window can say nothing."""
    has_begun: bool = True
    """Whether the patient has had any event."""
    is_new: bool = True
    """Whether that is the patient's first window of the cohort."""

    def latest_first(self, items: Sequence[T]) -> Sequence[T]:
        return items
