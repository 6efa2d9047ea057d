"""The interface of a feed format: whether a record is its own, and the events in it.

A record comes from a topic, a file or a request. It is one JSON object for a `JsonFormat`, and
bytes for a `TextFormat`, which has a syntax of its own. On a stream a format keeps nothing between
records, so a record means the same wherever it arrives. It gives only the fields of native events:
`FeedDecoder` checks them, so no format can get round the limits.
"""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, TypeAlias

from nextevent.core.events import Original, Refusal, Skipped
from nextevent.settings import InputSettings

Fields: TypeAlias = dict[str, Any]
"""A parsed JSON object."""
Headers: TypeAlias = Iterable[tuple[str, bytes | None]]
"""Those of a Kafka record or an HTTP request."""
Translation: TypeAlias = Iterator[Fields | Refusal | Skipped]
"""For each part of a record: the fields of a native event, or why there is none."""


class Format:
    """What formats of both kinds declare. The defaults suit most feeds."""

    is_unordered: ClassVar[bool] = False
    """Its exports come in no order, so a file of them is sorted by time."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.max_bytes = settings.records.max_event_bytes
        """The size limit of its records; for JSON, of those for which `may_be_large` holds."""


class TextFormat(Format, ABC):
    @abstractmethod
    def recognises(self, start: bytes) -> bool:
        """Whether a record or a file that starts so is of this format. Never raises."""

    @abstractmethod
    def records_in(self, stream: io.BufferedReader, name: str) -> Iterator[Original]:
        """Cuts a file into records, keeping at most `max_bytes` of each."""

    @abstractmethod
    def events_in(self, record: bytes) -> Translation:
        """Yields at least once, so that no record vanishes, or raises `UnusableError`."""


class JsonFormat(Format, ABC):
    """Implement the two abstract methods."""

    marker: ClassVar[bytes | None] = None
    """If its records can pass for native events: bytes that each of them contains."""
    has_tables: ClassVar[bool] = False
    """Its records are rows, so `recognises` knows a table of them by its header too."""

    @abstractmethod
    def recognises(self, record: Fields) -> bool:
        """Whether the record is of this format, sound or not. Never raises."""

    @abstractmethod
    def events_in(self, record: Fields) -> Translation:
        """Yields at least once, so that no record vanishes uncounted.

        Under `--format` it also gets records that it does not recognise, and must refuse those,
        not skip them. It may raise only `UnusableError` or `msgspec.ValidationError`, which refuse
        the rest of the record.
        """

    def may_be_large(self, data: bytes) -> bool:
        """Whether `max_bytes` applies to this record, judged before it is parsed."""
        return False

    def may_explain_others(self, data: bytes) -> bool:
        """Whether `survey` wants this record, judged before it is parsed."""
        return False

    def survey(self, record: Fields) -> None:
        """Note what other records may refer to. Files that are merged are surveyed first.

        It may raise only `msgspec.ValidationError`.
        """
