"""The bodies of requests and answers. Events, listings and totals have their own modules.

These structs are the API's contract: their names, fields and docstrings go into
schemas/openapi.json.
"""

from typing import Generic

from msgspec import Struct

from nextevent.core.records import Flag, R, Recommendations
from nextevent.runtime.service import Rejection


class EventReceipt(Struct, Generic[R], omit_defaults=True):
    """What became of some events. Only `serve` gives the lists and flags that they led to.

    Only `serve` gives `ignored`: by reason, how many of the accepted events changed nothing.
    """

    accepted: int
    rejected: list[Rejection]
    recommendations: list[Recommendations[R]] | None = None
    flags: list[Flag] = []
    ignored: dict[str, int] = {}


class Updated(Struct, omit_defaults=True):
    """`ignored` names the fields that were not understood."""

    updated: int
    ignored: list[str] = []


class Deleted(Struct):
    deleted: int


class Health(Struct, omit_defaults=True):
    """`waiting` says why some input is held up by a fault that no restart would cure."""

    status: str
    waiting: str | None = None
