"""What the write token may post. It can add to a history, but never take one away.

A guest's login is ordinary traffic, and it is a merge. So the token may post a merge with `guest`,
which the pipeline applies only to a subject whose orders were all made under an anonymous id.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from nextevent.baskets.events import ShopEvent
from nextevent.core.events import (
    ABANDONED,
    ADDED,
    CLOSED,
    DESCRIBED,
    MERGED,
    REMOVED,
    RETRACTED,
    SHOWN,
    Batch,
    Decoded,
    Event,
    Refusal,
)

_SHOPPERS_EVENTS = (ADDED, REMOVED, CLOSED, SHOWN)
# A clinical feed must be able to correct itself without the token that reads every patient.
_PATIENTS_EVENTS = (*_SHOPPERS_EVENTS, ABANDONED, RETRACTED, DESCRIBED)


def with_guest_merges(events: Iterable[Decoded]) -> list[Decoded]:
    """A feed's merges, such as Segment's identify and alias, have no way to say `guest`."""
    return [
        replace(each, guest=True) if isinstance(each, ShopEvent) and each.type == MERGED else each
        for each in events
    ]


def forbidden_in(part: Batch, profile: str) -> dict[int, Event]:
    """By index."""
    is_shop = profile == "retail"
    allowed = _SHOPPERS_EVENTS if is_shop else _PATIENTS_EVENTS
    return {
        index: event
        for index, event in enumerate(part.events)
        if isinstance(event, Event)
        and event.type not in allowed
        and not (is_shop and isinstance(event, ShopEvent) and event.type == MERGED and event.guest)
    }


def why_forbidden(event: Event) -> str:
    return f"This token may not post {event.type}. Use the admin token."


def refusing(part: Batch, forbidden: dict[int, Event]) -> Batch:
    events = list(part.events)
    for index, event in forbidden.items():
        # A native refusal's record is handed to a worker, which would find it sound and apply it.
        events[index] = Refusal("forbidden", why_forbidden(event), is_native=False)
    return part._replace(events=events)
