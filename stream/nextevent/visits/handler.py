"""What events do to a patient whose visits are baskets: nearly what they do to a shopper.

Codes are rolled up first, and the patient's own words for them are kept in step with their visits.
"""

from typing import Any

from nextevent.baskets.handler import BasketHandler
from nextevent.core.events import ADDED, DISMISSED, VIEWED, Batch, Refusal
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.questions import Request
from nextevent.core.subjects.handover import Handover, typed
from nextevent.timelines.custody import may_restate_the_removed
from nextevent.timelines.names.describing import Describing
from nextevent.timelines.roll_up import roll_up_for
from nextevent.visits.patient import VisitBelongings


class VisitHandler(BasketHandler):
    """Its subjects are `VisitingPatient`s, and its events `VisitEvent`s."""

    def __init__(self, parts: HandlerParts) -> None:
        super().__init__(parts)
        self._describing = Describing(parts, self.flush)
        self._roll_up = parts.toolkit.shared(roll_up_for)

    def prepare(self, batch: Batch) -> Batch:
        return super().prepare(self._roll_up.batch(batch))

    def prepare_request(self, request: Request) -> Request:
        return self._roll_up.request(request)

    def expire(self, subject: Any, time: int, idle_since: int | None = None) -> None:
        """A stay in hospital can be quiet for weeks."""

    def apply(self, subject: Any, event: Any) -> list[Refusal] | None:
        if event.record and may_restate_the_removed(subject, event):
            self.parts.totals.ignore("erased")
            return None
        if event.type in (VIEWED, DISMISSED):
            self.parts.totals.leave_out(None)
            return None
        refusals = super().apply(subject, event)
        if event.type != ADDED:
            self._describing.keep_only(subject, set(subject.items()))
        elif event.item and event.item in subject.items():
            self._describing.hear(subject, event)
        return refusals

    def withdraw(self, subject: Any, erases: bool) -> None:
        self._describing.withdraw(subject, subject.items() if erases else ())
        super().withdraw(subject, erases)

    def take_over(self, subject: Any, handover: Handover) -> None:
        super().take_over(subject, handover)
        wordings = typed(handover.pieces[0], VisitBelongings).wordings
        self._describing.take_over(subject, wordings, set(subject.items()))
