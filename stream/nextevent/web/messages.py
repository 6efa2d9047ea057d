"""The bodies of requests and answers. Events, listings and totals have their own modules.

These structs are the API's contract: their names, fields and docstrings go into
schemas/openapi.json.
"""

from typing import Annotated

from msgspec import Meta, Struct

from nextevent.events import Identifier
from nextevent.records import Flag, Recommendation, Recommendations
from nextevent.runtime.service import Rejection


class Question(Struct):
    """A basket to recommend for. With no subject, the population's rules answer."""

    subject: Identifier | None = None
    items: list[Identifier] | None = None
    top: Annotated[int, Meta(ge=1, le=1000)] | None = None
    exclude: list[Identifier] | None = None
    contributions: Annotated[bool, Meta(description="For a blend: what each score added.")] = False


class Answer(Struct, omit_defaults=True):
    """`degraded`: the subject's owner is away, so only the population's rules were used."""

    items: list[Recommendation]
    holdout: bool = False
    degraded: bool = False


class EventReceipt(Struct, omit_defaults=True):
    """What became of some events. Only `serve` gives the lists and flags that they led to."""

    accepted: int
    rejected: list[Rejection]
    recommendations: list[Recommendations] | None = None
    flags: list[Flag] = []


class Updated(Struct):
    updated: int


class Health(Struct):
    status: str
