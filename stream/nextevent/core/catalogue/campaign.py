"""A campaign: a shop's word on which products to pin, boost or hide, where, and when.

This is its one form, for the API, events, the library and storage. All that can be checked without
the catalogue is checked as it is decoded, and `managing` does the rest.
"""

from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from nextevent.core.arrival import as_datetime
from nextevent.core.catalogue.where import Where
from nextevent.core.events import Time, epoch_milliseconds, tidy
from nextevent.core.records import CampaignResult
from nextevent.errors import InputError, unreadable_input
from nextevent.settings.registry import ALL_PLACEMENTS

MOST_CAMPAIGNS = 1000
MOST_ITEMS = 10_000
LONGEST_ID = 100
# Half of what a Kafka topic takes by default.
_MOST_BYTES = 2**19

_Id = Annotated[str, Meta(min_length=1, max_length=256)] | int
_Ids = Annotated[tuple[_Id, ...], Meta(min_length=1, max_length=MOST_ITEMS)]
_Placement = Annotated[str, Meta(extra_json_schema={"enum": ALL_PLACEMENTS})]


class Campaign(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Give `items` or `where`, and one of `pin`, `boost` and `hide`.

    It holds from `from` and ends at `until`. With `with`, it holds only while the cart has one of
    those items or categories.
    """

    items: _Ids | None = None
    where: Where | None = None
    pin: Annotated[int, Meta(ge=1, le=1000)] | None = None
    boost: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None
    hide: bool = False
    with_: _Ids | None = field(name="with", default=None)
    placements: Annotated[tuple[_Placement, ...], Meta(min_length=1, max_length=20)] | None = None
    stores: _Ids | None = None
    from_: Time | None = field(name="from", default=None)
    until: Time | None = None

    def __post_init__(self) -> None:
        if bool(self.items) == bool(self.where):
            raise ValueError("A campaign needs either `items` or a `where` with a test")
        if (self.pin is not None) + (self.boost is not None) + self.hide != 1:
            raise ValueError("A campaign needs one of `pin`, `boost` and `hide`, and no more")
        if unknown := set(self.placements or ()).difference(ALL_PLACEMENTS):
            raise ValueError(
                f"There is no placement {min(unknown)[:LONGEST_ID]!r}. "
                f"Use one of {', '.join(ALL_PLACEMENTS)}"
            )
        start, end = self.span
        if end <= start:
            raise ValueError("`until` must be after `from`")

    @property
    def span(self) -> tuple[float, float]:
        """Its start and its end, in milliseconds. Either may be infinite."""
        return (
            float("-inf") if self.from_ is None else epoch_milliseconds(self.from_),
            float("inf") if self.until is None else epoch_milliseconds(self.until),
        )

    def tidied(self) -> "Campaign":
        """With its ids as events have them, and its times in UTC. Raises ValueError."""
        fields = {name: getattr(self, name) for name in Campaign.__struct_fields__}
        for name in ("items", "with_", "stores"):
            if fields[name]:
                fields[name] = tuple(dict.fromkeys(tidy(str(each)) for each in fields[name]))
                if "" in fields[name]:
                    raise ValueError(f"`{name.rstrip('_')}` has a blank id")
        for name in ("from_", "until"):
            if fields[name] is not None:
                fields[name] = as_datetime(epoch_milliseconds(fields[name]))
        campaign = Campaign(**fields)
        if len(msgspec.json.encode(campaign)) > _MOST_BYTES:
            raise ValueError(f"A campaign may take {_MOST_BYTES:,} bytes. Split it, or use `where`")
        return campaign


class CampaignReport(Campaign, frozen=True):
    """A campaign, with how it has done. `id`, `status` and `results` are ignored when it is set."""

    id: str | None = None
    status: Literal["upcoming", "running", "ended"] | None = None
    results: CampaignResult | None = None

    @classmethod
    def of(cls, name: str, campaign: Campaign, results: CampaignResult, now: int) -> Self:
        start, end = campaign.span
        report = cls(**asdict(campaign), id=name, results=results)
        return replace(
            report, status="upcoming" if now < start else "running" if now < end else "ended"
        )


def read_campaign(data: bytes) -> Campaign:
    """From JSON. Raises InputError."""
    try:
        return msgspec.json.decode(data, type=CampaignReport).tidied()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise unreadable_input(error, "See docs/controls.md.") from None


def campaign_id(given: str) -> str:
    """Raises InputError."""
    name = tidy(given, LONGEST_ID)
    if not (0 < len(name) <= LONGEST_ID and name.isprintable()):
        raise InputError(f"A campaign's id is 1 to {LONGEST_ID} printable characters. Rename it.")
    return name
