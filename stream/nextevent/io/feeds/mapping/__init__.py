"""Reads a company's own records, by the `[[mapping]]` tables of the config file.

The first mapping that fits a record reads it, and what it makes of a record depends on that record
alone. The only things remembered are for `doubts`, which tells of mappings that seem mistaken.
"""

import logging

from nextevent.core.events import Refusal
from nextevent.io.feeds.envelopes import DELETE, Row
from nextevent.io.feeds.fields import left_out
from nextevent.io.feeds.mapping.changes import (
    DELETED,
    events_of_change,
    ignores_deletes,
    of_partial_row,
    without_fillers,
)
from nextevent.io.feeds.mapping.reader import MappingReader, Parts
from nextevent.io.format import Fields, Format
from nextevent.settings import InputSettings

log = logging.getLogger(__name__)

_UNWANTED = left_out("mapped record", "it meets no `when`")
_RECORDS_BEFORE_DOUBTS = 100


class Mappings(Format):
    """Those for one topic; or, with no topic, for files and requests."""

    def __init__(self, settings: InputSettings, topic: str | None) -> None:
        super().__init__(settings)
        self.readers = [
            MappingReader(mapping, number)
            for number, mapping in enumerate(settings.records.mapping, 1)
            if not mapping.topics or topic in mapping.given("topics")
        ]
        paths = (path for each in self.readers for _, path in each.mapping.paths())
        self.needs_key = any(path.startswith("$key") for path in paths)
        self._topic = topic
        self._offered = 0
        self._used: set[str] = set()

    def events_in(self, change: Row, beside: Fields) -> Parts | Refusal:
        """A refusal alone means that the record has no mapping's shape, and may be another feed's.

        `beside` holds `$key`, `$headers` and `$timestamp`.
        """
        row = (change.fields or {}) | beside
        if change.operation:
            row |= {"$op": change.operation, "$before": change.before, "$source": change.source}
        found = self._offer(change, row)
        self._offered += 1
        if self._offered == _RECORDS_BEFORE_DOUBTS:
            for doubt in self.doubts():
                log.warning("a mapping may be wrong", extra={"topic": self._topic, "cause": doubt})
        return found

    def doubts(self) -> list[str]:
        """What the records so far suggest is mistyped. They quote only the config file."""
        doubts = []
        for reader in self.readers if self._offered else ():
            if reader.name not in self._used:
                doubts.append(f"No record has matched {reader.name}. Check `subject` and `when`.")
            doubts += [
                f"No record has had `{'` or `'.join(reader.mapping.given(key))}`, "
                f"the `{key}` of {reader.name}. Check the path."
                for key, was_found in reader.was_found.items()
                if not was_found
            ]
        return doubts

    def _offer(self, change: Row, row: Fields) -> Parts | Refusal:
        misfits = []
        is_delete = change.operation == DELETE
        readers = [each for each in self.readers if not (is_delete and ignores_deletes(each))]
        if not readers:
            return [DELETED]
        for reader in readers:
            # A filler that fails `when` does not show that the row is unwanted.
            is_wanted = reader.wants(row)
            if misfit := reader.misfit(row if is_wanted else without_fillers(change, row)):
                misfits.append(of_partial_row(misfit) if is_delete else misfit)
            elif is_wanted:
                self._used.add(reader.name)
                return events_of_change(reader, change, row)
        return misfits[0] if len(misfits) == len(readers) else [_UNWANTED]
