"""A request for a list: its JSON form, and the one checked form that the pipeline reads.

The library and the API both decode through here, so they take the same fields and refuse alike.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nextevent.core.events import Event, Identifier, Time, epoch_milliseconds, tidy
from nextevent.core.models.registry import NEXT, PLACEMENTS
from nextevent.errors import InputError

_PLACEMENTS = [NEXT, *PLACEMENTS]
_MOST_ONLY = 10_000
_MOST_UNKNOWN = 20
_MOST_NAME_CHARACTERS = 64
_UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError


class Question(Struct):
    """Where a list is to stand, and for whom. With no subject, the population answers."""

    subject: Identifier | None = None
    items: list[Identifier] | None = None
    top: Annotated[int, Meta(ge=1, le=1000)] | None = None
    exclude: Annotated[list[Identifier], Meta(description="Items, or category:NAME.")] | None = None
    contributions: Annotated[bool, Meta(description="For a blend: what each score added.")] = False
    placement: Annotated[str, Meta(extra_json_schema={"enum": _PLACEMENTS})] | None = None
    time: Time | None = None
    open_basket: Annotated[bool, Meta(description="Add the current basket to `items`.")] = False
    only: Annotated[list[Identifier], Meta(max_length=_MOST_ONLY)] | None = None
    categories: Annotated[list[Identifier], Meta(max_length=_MOST_ONLY)] | None = None
    store: Identifier | None = None


class Request(Struct, gc=False):
    """A checked `Question`. An identifier that is too long is left so, and is known to nobody."""

    subject: str = ""
    items: Sequence[str] = ()
    top: int | None = None
    exclude: Sequence[str] = ()
    contributions: bool = False
    placement: str = NEXT
    time: int | None = None
    open_basket: bool = False
    only: Sequence[str] | None = None
    categories: Sequence[str] | None = None
    store: str | None = None
    unknown_fields: Sequence[str] = ()
    facts: dict[str, Any] = {}
    """What the caller says of the subject, by the fields that the domain's question adds."""
    chart: Sequence[Event] = ()
    """Events to be laid over the subject's stored history, for this request only."""
    shadow: str | None = None
    """Answer `next` by this model, not the serving one. No question can ask for that."""


_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class QuestionDecoder:
    def __init__(self, max_items: int, max_id_bytes: int, kind: type[Question] = Question) -> None:
        """`kind` is the domain's class of questions."""
        strict = msgspec.defstruct("Question", [], bases=(kind,), forbid_unknown_fields=True)
        self._read_strictly = msgspec.json.Decoder(strict).decode
        self._read = msgspec.json.Decoder(kind).decode
        self._fields = kind.__struct_fields__
        self._own_fields = self._fields[len(Question.__struct_fields__) :]
        self._max_items = max_items
        self._max_id_bytes = max_id_bytes

    def decode(self, body: bytes) -> Request:
        """Raises InputError. A long list of odd names takes a good part of a second."""
        question, unknown_fields = self._parsed(body or b"{}")
        if max(len(question.items or ()), len(question.exclude or ())) > self._max_items:
            raise InputError(f"Send at most {self._max_items} items in a list.")
        placement = question.placement or NEXT
        if placement not in _PLACEMENTS:
            raise InputError(
                f"There is no placement {placement[:_MOST_NAME_CHARACTERS]!r}. "
                f"Use one of {', '.join(_PLACEMENTS)}."
            )
        subject = "" if question.subject is None else self._tidy(question.subject)
        request = Request(
            # What is cut is still too long to be anyone's id, and is quick to hash to a partition.
            subject[: 2 * self._max_id_bytes],
            self._tidied(question.items) or (),
            question.top,
            self._tidied(question.exclude) or (),
            question.contributions,
            placement,
            None if question.time is None else epoch_milliseconds(question.time),
            question.open_basket,
            self._tidied(question.only),
            self._tidied(question.categories),
            None if question.store is None else self._tidy(question.store),
            unknown_fields,
        )
        for name in self._own_fields:
            if (value := getattr(question, name)) is not None:
                request.facts[name] = value
        return request

    def _parsed(self, body: bytes) -> tuple[Any, Sequence[str]]:
        """With its unknown fields. Most questions have none, and are parsed only once."""
        with suppress(*_UNREADABLE):
            return self._read_strictly(body), ()
        try:
            question = self._read(body)
            unknown = (name for name in _read_fields(body) if name not in self._fields)
        except _UNREADABLE as error:
            is_time = str(error).endswith("`$.time`")
            cure = "Send RFC 3339, or epoch milliseconds." if is_time else "See /openapi.json."
            raise InputError(f"{str(error)[:200]}. {cure}") from None
        return question, [name[:_MOST_NAME_CHARACTERS] for name in islice(unknown, _MOST_UNKNOWN)]

    def _tidy(self, identifier: str | int) -> str:
        return tidy(str(identifier), self._max_id_bytes)

    def _tidied(self, identifiers: Iterable[str | int] | None) -> list[str] | None:
        return None if identifiers is None else list(map(self._tidy, identifiers))
