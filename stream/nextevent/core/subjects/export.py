"""Everything that is stored about a subject, in a form for people.

This is what `GET /v1/subjects/{id}` answers, so that a shop can say what it holds about someone.
"""

from datetime import UTC, datetime, timedelta

from nextevent.core.records import (
    MAIN,
    ExportedBasket,
    ExportedCart,
    ExportedOccurrence,
    SubjectExport,
)
from nextevent.core.subjects.subject import Subject


def _time(milliseconds: int | None) -> datetime | None:
    if milliseconds is None:
        return None
    try:
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds)
    except OverflowError:
        return (datetime.min if milliseconds < 0 else datetime.max).replace(tzinfo=UTC)


def export(subject: Subject) -> SubjectExport:
    return SubjectExport(
        subject=subject.id,
        last_time=_time(subject.last_time),
        baskets=[
            ExportedBasket(basket.id, basket.items, _time(basket.opened), _time(basket.closed))
            for basket in subject.history
        ],
        open_baskets=[
            ExportedCart(
                cart.id,
                cart.quantities,
                cart.removed,
                _time(cart.opened),
                cart.cards[MAIN].standing if cart.cards else [],
            )
            for cart in subject.carts.values()
        ],
        event_ids=list(subject.event_ids),
        spent_baskets=list(subject.spent_baskets),
        timeline=[
            ExportedOccurrence(each.item, _time(each.time), each.basket, each.record)
            for each in subject.timeline or ()
        ],
        lists_shown=list(subject.exposure.lists) if subject.exposure else [],
        sex=subject.timeline.sex if subject.timeline else "unknown",
        deceased=subject.timeline.progress.is_dead if subject.timeline else False,
    )
