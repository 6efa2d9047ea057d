"""The interface of a feed format: whether a record is its own, and the events in it.

A record is one JSON object from a topic, a file or a request. A format keeps nothing between
records, so a record means the same wherever it arrives. It gives only the fields of native events:
`FeedDecoder` checks them, so no format can get round the limits.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from nextevent.events import Refusal, Skipped
from nextevent.settings import InputSettings

Fields: TypeAlias = dict[str, Any]
"""A parsed JSON object."""
Headers: TypeAlias = Iterable[tuple[str, bytes | None]]
"""Those of a Kafka record or an HTTP request."""
Translation: TypeAlias = Iterator[Fields | Refusal | Skipped]
"""For each part of a record: the fields of a native event, or why there is none."""


class Format(ABC):
    """Implement the two abstract methods. The other members have defaults that suit most feeds."""

    is_unordered: ClassVar[bool] = False
    """Its exports come in no order, so a file of them is sorted by time."""
    groups_by_visit: ClassVar[bool] = False
    """That sort keeps each visit's events together, with its close last."""
    marker: ClassVar[bytes | None] = None
    """If its records can pass for native events: bytes that each of them contains."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.max_bytes = settings.records.max_event_bytes
        """The size limit of the records for which `may_be_large` holds."""

    @abstractmethod
    def recognises(self, record: Fields) -> bool:
        """Whether the record is of this format, sound or not. Never raises."""

    @abstractmethod
    def events_in(self, record: Fields) -> Translation:
        """Yields at least once, so that no record vanishes uncounted.

        Under `--format` it also gets records that it does not recognise. It may raise only
        `msgspec.ValidationError`, which refuses the whole record.
        """

    def may_be_large(self, data: bytes) -> bool:
        """Whether `max_bytes` applies to this record, judged before it is parsed."""
        return False

    def fields_in_headers(self, headers: Headers) -> Fields:
        """The part of a record that came in headers. If there is any, the record is its own."""
        return {}

    def with_body(self, header_fields: Fields, body: Fields) -> Fields:
        """The whole of a record that came partly in headers."""
        return header_fields | body

    def catalogue_beside(self, path: Path) -> Path | None:
        """The file next to this one in which the format's exports name their items, if any."""
        return None
