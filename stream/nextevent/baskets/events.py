"""A shopper's events: what they have beyond the fields that all events share.

To add a field, declare it here with `Given`, and read it in `handler.py`:

    coupon: Annotated[str | None, identifier(optional_in=(ADDED,))] = None

An add from a table is a bundle, with `items` in place of `item`: see `Event`.
"""

from typing import Annotated

import msgspec

from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.events import (
    ADDED,
    CAMPAIGN_SET,
    CLOSED,
    DISMISSED,
    REMOVED,
    SHOWN,
    Event,
    Given,
    Quantity,
    Time,
    described,
    epoch_milliseconds,
    identifiers,
)

_QUANTITIES = described(list[Quantity], "One for each of `items`, for the revenue.")
_GUEST = described(
    bool,
    "On a close or a merge: `subject` is an anonymous id. Such a merge is rejected if the subject "
    "has a basket that was closed without this.",
)
_MOST_ITEMS_SHOWN = 1000
_LABEL = described(str | int, "An identifier. A blank one is as if it were absent.")


def _unless_blank(given: str | int) -> str | None:
    """Forms and tag managers send an empty text for what they do not know."""
    return str(given).strip() or None


class ShopEvent(Event, frozen=True):
    items: Annotated[tuple[str, ...] | None, identifiers(optional_in=(CLOSED, SHOWN))] = None
    quantity: Annotated[float | None, Given(Quantity, optional_in=(ADDED, REMOVED))] = None
    quantities: Annotated[
        tuple[float, ...] | None, Given(_QUANTITIES, tuple, optional_in=(CLOSED,))
    ] = None
    """Of a close's `items`, in their order. An item that is there twice has the sum."""
    store: Annotated[str | None, Given(_LABEL, _unless_blank, is_identifier=True)] = None
    list_id: Annotated[
        str | None,
        Given(_LABEL, _unless_blank, needed_in=(SHOWN,), optional_in=(ADDED,), is_identifier=True),
    ] = msgspec.field(name="list", default=None)
    """The list that was shown, or that an add came from."""
    guest: Annotated[bool, Given(_GUEST)] = False
    until: Annotated[int | None, Given(Time, epoch_milliseconds, optional_in=(DISMISSED,))] = None
    campaign: Annotated[Campaign | None, Given(Campaign, needed_in=(CAMPAIGN_SET,))] = None

    def __post_init__(self) -> None:
        if self.quantities is not None and len(self.quantities) != len(self.items or ()):
            raise msgspec.ValidationError("`quantities` needs one number for each of `items`")
        if self.items and self.type == SHOWN and len(self.items) > _MOST_ITEMS_SHOWN:
            raise msgspec.ValidationError(f"`items` may have {_MOST_ITEMS_SHOWN} at most")
