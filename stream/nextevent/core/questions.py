"""A request for a list: its JSON form, and the one checked form that the pipeline reads.

The library and the API both decode through here, so they take the same fields. Each field of a
`Question` goes into that of the same name in a `Request`. One that a domain adds goes into `facts`.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from nextevent.core.events import Event, Identifier, Time, epoch_milliseconds, tidy
from nextevent.errors import UNREADABLE, InputError, unreadable_input
from nextevent.settings.registry import ALL_PLACEMENTS, NEXT

_LISTS_OF_IDS = "items", "exclude", "only", "categories"
_MOST_ONLY = 10_000
_MOST_UNKNOWN = 20
_MOST_NAME_CHARACTERS = 64
_Some = Annotated[list[Identifier], Meta(max_length=_MOST_ONLY)]
_Placement = Annotated[
    str, Meta(description="Which list.", extra_json_schema={"enum": ALL_PLACEMENTS})
]


class Question(Struct):
    """Where a list is to stand, and for whom. With no subject, the population answers."""

    subject: Annotated[Identifier, Meta(description="Whom the list is for.")] | None = None
    items: Annotated[list[Identifier], Meta(description="The cart, in order.")] | None = None
    top: Annotated[int, Meta(ge=1, le=1000, description="How many to list.")] | None = None
    exclude: Annotated[list[Identifier], Meta(description="Items, or category:NAME.")] | None = None
    contributions: Annotated[bool, Meta(description="For a blend: what each score added.")] = False
    placement: _Placement | None = None
    time: Annotated[Time, Meta(description="When the list is for.")] | None = None
    open_basket: Annotated[bool, Meta(description="Add the current basket to `items`.")] = False
    only: Annotated[_Some, Meta(description="List only these items.")] | None = None
    categories: Annotated[_Some, Meta(description="List only these categories.")] | None = None
    store: Annotated[Identifier, Meta(description="Use this store's stock.")] | None = None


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
    in_usual_store: bool = False
    """With no `store`, use the one that the subject mostly buys in. Nor can one ask for this."""


_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def first_few(names: Iterable[str]) -> list[str]:
    """Of a request's unknown fields, to be named in its answer, which must stay small."""
    return [name[:_MOST_NAME_CHARACTERS] for name in islice(names, _MOST_UNKNOWN)]


class QuestionDecoder:
    def __init__(self, max_items: int, max_id_bytes: int, kind: type[Question] = Question) -> None:
        """`kind` is the domain's class of questions."""
        strict = msgspec.defstruct("Question", [], bases=(kind,), forbid_unknown_fields=True)
        self._read_strictly = msgspec.json.Decoder(strict).decode
        self._read = msgspec.json.Decoder(kind).decode
        self._fields = kind.__struct_fields__
        self._max_items = max_items

        def tidied(identifier: str | int) -> str:
            return tidy(str(identifier), max_id_bytes)

        self._checks: dict[str, Callable[[Any], Any]] = {
            # What is cut is still too long to be anyone's id, and is quick to hash to a partition.
            "subject": lambda subject: tidied(subject)[: 2 * max_id_bytes],
            "placement": _known_placement,
            "time": epoch_milliseconds,
            "store": tidied,
            **dict.fromkeys(_LISTS_OF_IDS, lambda identifiers: list(map(tidied, identifiers))),
        }
        """By field: from its value in a question to that in a request, where the two differ."""

    def decode(self, body: bytes) -> Request:
        """Raises InputError. A long list of odd names takes a good part of a second."""
        question, unknown_fields = self._parsed(body or b"{}")
        if max(len(question.items or ()), len(question.exclude or ())) > self._max_items:
            raise InputError(f"Send at most {self._max_items} items in a list.")
        request = Request(unknown_fields=unknown_fields)
        for name, value in asdict(question).items():
            if value is not None and name not in Question.__struct_fields__:
                request.facts[name] = value
            elif value is not None:
                setattr(request, name, self._checks[name](value) if name in self._checks else value)
        return request

    def _parsed(self, body: bytes) -> tuple[Any, Sequence[str]]:
        """With its unknown fields. Most questions have none, and are parsed only once."""
        with suppress(*UNREADABLE):
            return self._read_strictly(body), ()
        try:
            question = self._read(body)
            unknown = (name for name in _read_fields(body) if name not in self._fields)
        except UNREADABLE as error:
            raise unreadable_input(error, "See /openapi.json.") from None
        return question, first_few(unknown)


def _known_placement(name: str) -> str:
    if name and name not in ALL_PLACEMENTS:
        raise InputError(
            f"There is no placement {name[:_MOST_NAME_CHARACTERS]!r}. "
            f"Use one of {', '.join(ALL_PLACEMENTS)}."
        )
    return name or NEXT
