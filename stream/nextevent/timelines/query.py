"""What the models of timelines are asked: which events may first occur next for a patient."""

from collections.abc import Sequence
from typing import TypeVar

from nextevent.core.models.model import Query
from nextevent.kernels.arrays import Ints
from nextevent.timelines.events import Sex

T = TypeVar("T")


class PatientQuery(Query, kw_only=True):
    """`basket` is the left-hand items, latest first. All that the patient has had is `excluded`."""

    ages: Ints
    """For each item of `basket`: how many moments have come since its latest."""
    sex: Sex = "unknown"
    is_closed: bool = False
    """Whether nothing can follow on the timeline, because the patient has died."""

    def latest_first(self, items: Sequence[T]) -> Sequence[T]:
        return items
