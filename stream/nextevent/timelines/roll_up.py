"""`--roll-up`: replaces items by their groups, in events and in requests, before anything else.

A row of the table matches a code with or without its system, in any of an event's codings. The row
that matches most of the code wins: a whole code before any prefix, and then the longest prefix. A
qualifier stays, so that an allergy to a drug never joins the drug's own group.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar, cast

from msgspec.structs import replace

from nextevent.core.events import Batch, Decoded, Event
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.questions import Request
from nextevent.io.catalogue import read_roll_up
from nextevent.settings.stored import file_of, for_tables
from nextevent.timelines.events import Coded
from nextevent.timelines.names.wordings import WITHOUT_CODE
from nextevent.timelines.sources.qualifiers import split_qualifier

D = TypeVar("D", bound=Decoded)


class RollUp:
    def __init__(self, groups: Mapping[str, str]) -> None:
        """`groups` is by code. A code such as E11* is a prefix."""
        self._groups = groups
        self._final = set(groups.values()) - groups.keys()
        """A group's own name is no code, though a prefix may fit it."""
        self._prefix_lengths = sorted({len(code) - 1 for code in groups if code.endswith("*")})

    def item(self, item: str, other_codes: Iterable[str] = ()) -> str:
        """Its group, or itself.

        >>> RollUp({"E1*": "endocrine", "E11*": "diabetes"}).item("sct|44054006", ["icd|E11.9"])
        'diabetes'
        """
        if not self._groups or split_qualifier(item)[1] in self._final:
            return item
        matches = self._matches(item, other_codes)
        return max(matches, key=lambda match: match[0], default=(0, item))[1]

    def request(self, request: Request) -> Request:
        if not self._groups:
            return request
        return replace(
            request,
            items=list(map(self.item, request.items)),
            exclude=list(map(self.item, request.exclude)),
            only=None if request.only is None else list(map(self.item, request.only)),
            chart=list(map(self._event, request.chart)),
        )

    def batch(self, batch: Batch) -> Batch:
        return (
            batch._replace(events=list(map(self._event, batch.events))) if self._groups else batch
        )

    def _matches(self, item: str, other_codes: Iterable[str]) -> Iterator[tuple[float, str]]:
        """Each group that fits, after how much of the bare code its row covers."""
        qualifier, first_code = split_qualifier(item)
        for code in (first_code, *other_codes):
            bare = code.split("|", 1)[-1]
            # A row that spells the qualifier out names the whole group.
            forms = dict.fromkeys((qualifier + code, qualifier + bare), "")
            forms |= dict.fromkeys((code, bare), qualifier)
            for form, kept in forms.items():
                if group := self._groups.get(form):
                    yield math.inf, kept + group
                for length in self._prefix_lengths:
                    # "h*" is about codes, and must not match every "high:".
                    fits = len(qualifier) - len(kept) <= length <= len(form)
                    if fits and (group := self._groups.get(f"{form[:length]}*")):
                        covered = length - (len(form) - len(bare))
                        # A bare * fits anything, so even a system's name says more.
                        yield covered if length else -math.inf, kept + group

    def _event(self, event: D) -> D:
        if not isinstance(event, Event):
            return event
        if event.items:
            return replace(event, items=tuple(map(self.item, event.items)))
        coded = cast(Coded, event)
        if coded.item and (group := self.item(coded.item, coded.codes or ())) != coded.item:
            # The event's name was the code's, not the group's. And a group is no free text.
            category = coded.category and coded.category.removeprefix(WITHOUT_CODE)
            return replace(event, item=group, name=None, category=category)
        return event


def roll_up_for(toolkit: Toolkit) -> RollUp:
    """Without `--roll-up`, it changes nothing."""
    with file_of(toolkit.settings, "roll_up") as path:
        return RollUp(read_roll_up(path, for_tables(toolkit.settings).inputs) if path else {})
