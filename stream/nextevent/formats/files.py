"""The one way into a file, for every command.

A path is unwrapped into sources, and each source is read as records or as a table. A bad
record becomes a refusal and the reading goes on, but a file with nothing usable raises. Methods
that take `tell` call it with a line for the user about what was recognised.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from nextevent.errors import InputError
from nextevent.events import ADDED, CLOSED, Batch, Decoded, Event, Original, Refusal
from nextevent.formats import json_records, meds, sources
from nextevent.formats.batching import batched
from nextevent.formats.chronology import in_time_order
from nextevent.formats.clinical_tables import ClinicalTables
from nextevent.formats.feeds import FeedDecoder, with_originals
from nextevent.formats.profile import reading_profile
from nextevent.formats.scratch import Scratch, scratch_for
from nextevent.formats.sources import Source
from nextevent.formats.tables.events import read_table
from nextevent.formats.tables.layouts import table_in
from nextevent.formats.tables.sheets import Sheet, sheet_of
from nextevent.records import KEPT_BYTES
from nextevent.settings import InputSettings


def input_files(paths: Sequence[Path], settings: InputSettings) -> list["InputFile"]:
    """One for each path, or one for all if a subject's events are spread over them."""
    if reading_profile(settings.subjects).merges_files and paths:
        return [InputFile(paths[0], settings, paths[1:])]
    return [InputFile(path, settings) for path in paths]


class InputFile:
    """A file or a folder. Creating one checks that it can be opened; `batches` reads it."""

    def __init__(self, path: Path, settings: InputSettings, more: Sequence[Path] = ()) -> None:
        self.paths = [file for each in (path, *more) for file in sources.files_in(each)]
        self.name = sources.printable_name(path)
        if more:
            self.name += f" and {len(more)} more"
        self.bytes_read = 0
        """How far the work has come, on the scale of `size`."""
        self._settings = settings
        self._profile = reading_profile(settings.subjects)
        self._is_sorting = False
        self._decoder = FeedDecoder(settings)
        pipes = [
            p for p in self.paths if str(p) == sources.STDIN or p.is_fifo() or p.is_char_device()
        ]
        for file in set(self.paths) - set(pipes):
            sources.open_file(file).close()
        self.size = None if pipes else sum(file.stat().st_size for file in self.paths)
        """None for a pipe, which can be read only once."""

    def fingerprint(self) -> bytes | None:
        """The same for the same content, under any name."""
        if self.size is None:
            return None
        digests = []
        for path in self.paths:
            with sources.open_file(path) as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        return hashlib.sha256(b"".join(digests)).digest()

    def batches(self, tell: Callable[[str], None], backfill: bool = False) -> Iterator[Batch]:
        """Raises at the end if nothing in the file could be used."""
        usable = False
        cause = ""
        with scratch_for(self.name) as scratch, sources.explaining_damage(self.name):
            for batch in self._in_order(scratch, tell):
                usable = usable or any(isinstance(event, Event) for event in batch.events)
                for index, event in enumerate(() if usable or cause else batch.events):
                    if isinstance(event, Refusal) and not cause:
                        cause = f"{batch.original(index).origin}: {event.detail}"
                yield batch.as_backfill() if backfill else batch
        for doubt in self.doubts():
            tell(doubt)
        if not usable:
            cause = cause or "It holds no events. docs/inputs.md lists what can be read."
            raise InputError(f"{self.name}: nothing in it could be used. {cause}")

    def doubts(self) -> list[str]:
        """What the records read so far suggest is wrong with the mappings."""
        return [f"{self.name}: {doubt}" for doubt in self._decoder.mappings.doubts()]

    def baskets(self, tell: Callable[[str], None]) -> list[tuple[str, ...]]:
        """The items that were added to each basket, or that its close gives."""
        filling: dict[tuple[str, str | None], list[str]] = {}
        closed = []
        refused = 0
        for event in chain.from_iterable(batch.events for batch in self.batches(tell)):
            refused += isinstance(event, Refusal)
            if isinstance(event, Event) and event.type == ADDED:
                held = filling.setdefault((event.subject, event.basket), [])
                held += event.items or [event.item or ""]
            elif isinstance(event, Event) and event.type == CLOSED:
                added = filling.pop((event.subject, event.basket), [])
                closed.append(tuple(dict.fromkeys(event.items or added)))
        if refused:
            tell(f"{self.name}: left out {refused:,} bad records, which `replay --out` would list")
        return list(filter(None, closed))

    def _in_order(self, scratch: Scratch, tell: Callable[[str], None]) -> Iterator[Batch]:
        """Native events keep the order of arrival, as they would on Kafka."""
        batches = self._read(scratch, tell)
        # The first batch shows which formats the file holds.
        if (first := next(batches, None)) is None:
            return
        batches = chain([first], batches)
        formats = self._decoder.seen.values()
        if self._profile.merges_files or any(each.is_unordered for each in formats):
            by_visit = self._profile.merges_files or any(each.groups_by_visit for each in formats)
            self._is_sorting = True
            batches = in_time_order(batches, scratch, self._settings, by_visit, self._note_share)
        yield from batches

    def _read(self, scratch: Scratch, tell: Callable[[str], None]) -> Iterator[Batch]:
        catalogue = None
        if self._profile.describes_items and self.size is not None and self.paths:
            catalogue = self._decoder.catalogue_beside(self.paths[0])
        paths = self.paths
        if len(paths) > 1 and self._profile.describes_subjects:
            paths = [each for each in paths if each != catalogue and not meds.is_metadata(each)]
        if self._profile.merges_files and self.size is not None:
            self._survey(paths)
        read_sheet = partial(self._read_sheet, catalogue, scratch, tell)
        tables = ClinicalTables(self._settings, self._decoder, scratch, tell, read_sheet)
        for path in paths:
            with sources.open_file(path) as file:
                before = self.bytes_read
                for source in sources.unwrapped(path, file, scratch, self._settings.files):
                    if records := self._records_in(source, scratch):
                        for batch in batched(self._decoded(source, records, tell)):
                            self.bytes_read = before + file.tell() if self.size else 0
                            yield batch
                    elif self._profile.describes_subjects:
                        yield from tables.read(source)
                    else:
                        yield from read_sheet(sheet_of(source, scratch, self._settings))
        yield from tables.finish(has_other_events=bool(self._decoder.seen))

    def _survey(self, paths: Sequence[Path]) -> None:
        """A record may refer to one that comes later, or in another file."""
        longest = self._decoder.max_bytes
        with scratch_for(self.name) as scratch:
            for path in paths:
                with sources.open_file(path) as file:
                    found = sources.unwrapped(path, file, scratch, self._settings.files)
                    for source in filter(json_records.is_json, found):
                        source.limit_unpacking()
                        for record in json_records.records_in(source, scratch, longest):
                            self._decoder.survey(record)

    def _records_in(self, source: Source, scratch: Scratch) -> Iterator[Original] | None:
        """None if it is a table."""
        start = source.stream.peek(sources.HEAD_BYTES) if source.file_type == "text" else b""
        if text_format := self._decoder.text_format_of(start):
            return text_format.records_in(source.stream, source.name)
        if json_records.is_json(source):
            return json_records.records_in(source, scratch, self._decoder.max_bytes)
        return None

    def _decoded(
        self, source: Source, records: Iterator[Original], tell: Callable[[str], None]
    ) -> Iterator[tuple[Decoded, Original]]:
        decoder = self._decoder
        told = set(decoder.seen)
        for record in records:
            if self._is_sorting:
                source.limit_unpacking()
            decoded = decoder.decode_record(record)
            if isinstance(decoded, Event):
                yield decoded, record
                continue
            for name in sorted(decoder.seen.keys() - told):
                tell(f"{self.name}: {name} records")
                told.add(name)
            kept = record._replace(data=record.data[:KEPT_BYTES])
            yield from with_originals(decoded, kept)

    def _read_sheet(
        self, catalogue: Path | None, scratch: Scratch, tell: Callable[[str], None], sheet: Sheet
    ) -> Iterator[Batch]:
        settings = self._settings
        if table := table_in(sheet, scratch, settings):
            yield from read_table(table, scratch, settings, tell, self._note_share, catalogue)

    def _note_share(self, share: float) -> None:
        self.bytes_read = int(share * (self.size or 0))
