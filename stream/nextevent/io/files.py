"""The one way into a file, for every command.

A path is unwrapped into its contents, and each is read as records or as a table. A bad
record becomes a refusal and the reading goes on, but a file with nothing usable raises. Methods
that take `tell` call it with a line for the user about what was recognised.
"""

import hashlib
import io
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from nextevent.core.domain import domain_of
from nextevent.core.events import ADDED, CLOSED, Batch, Event, Original, Refusal
from nextevent.core.records import KEPT_BYTES
from nextevent.errors import InputError
from nextevent.io import contents, json_records
from nextevent.io.batching import Records, batched
from nextevent.io.catalogue import read_catalogue
from nextevent.io.chronology import in_time_order
from nextevent.io.contents import STDIN, Content, Reading, contents_of, reading_of
from nextevent.io.feeds import FeedDecoder, with_originals
from nextevent.io.feeds.fields import left_out
from nextevent.io.tables import json_tables
from nextevent.io.tables.columns import listed
from nextevent.io.tables.events import read_table
from nextevent.io.tables.joining import describes_orders, joined
from nextevent.io.tables.layouts import layout_of, preview_of, table_in
from nextevent.io.tables.sequence import earliest_first, first_times
from nextevent.io.tables.sheets import Sheet, as_json_lines, sheet_of
from nextevent.io.times import Readings
from nextevent.settings import InputSettings

# JSON is a table only if the decoder understands none of so many records.
_TRIED_RECORDS = 50


def input_files(paths: Sequence[Path], settings: InputSettings) -> list["InputFile"]:
    """One for each path, earliest first. Or one for all, if subjects are spread over them."""
    files = [InputFile(path, settings) for path in paths]
    if len(files) < 2:
        return files
    merges = domain_of(settings.subjects).sources().merges_files
    starts = [] if merges else list(map(_start_of, files))
    if merges or any(each.is_part for each in starts):
        return [InputFile(paths[0], settings, paths[1:])]
    return earliest_first(files, [each.times for each in starts], settings.files.date_order)


class _Start(NamedTuple):
    is_part: bool
    """Whether the file starts as a shard of an unordered feed or as a table of orders does."""
    times: list[Readings]
    """If it is a table."""


def _start_of(file: "InputFile") -> _Start:
    decoder = FeedDecoder(file.settings)
    # Whatever is wrong with it comes out when it is read.
    with suppress(InputError), reading_of(file.name, file.settings) as reading:
        for content in contents_of(file.paths[:1] if file.size else (), reading):
            if records := _records_in(content, decoder):
                for record in islice(records, _TRIED_RECORDS):
                    decoder.decode_record(record)
                return _Start(any(each.is_unordered for each in decoder.seen.values()), [])
            if content.file_type == "text":
                content = content.holding(io.BytesIO(content.stream.read(contents.HEAD_BYTES)))
            found = preview_of(sheet_of(content))
            is_part = bool(found and describes_orders(found) and not layout_of(found))
            return _Start(is_part, first_times(found))
    return _Start(False, [])


class InputFile:
    """A file or a folder. Creating one checks that it can be opened; `batches` reads it."""

    def __init__(self, path: Path, settings: InputSettings, more: Sequence[Path] = ()) -> None:
        self.paths = [file for each in (path, *more) for file in contents.files_in(each)]
        self.name = contents.printable_name(path)
        if more:
            self.name += f" and {len(more)} more"
        self.bytes_read = 0
        """How far the work has come, on the scale of `size`."""
        self.settings = settings
        self._is_sorting = False
        self._decoder = FeedDecoder(settings)
        pipes = {p for p in self.paths if str(p) == STDIN or p.is_fifo() or p.is_char_device()}
        for file in set(self.paths) - pipes:
            contents.open_file(file).close()
        self.size = None if pipes else sum(file.stat().st_size for file in self.paths)
        """None for a pipe, which can be read only once."""

    def fingerprint(self) -> bytes | None:
        """The same for the same content, under any name."""
        if self.size is None:
            return None
        digests = []
        for path in self.paths:
            with contents.open_file(path) as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        return hashlib.sha256(b"".join(digests)).digest()

    def batches(self, tell: Callable[[str], None], backfill: bool = False) -> Iterator[Batch]:
        """Raises at the end if nothing in the file could be used."""
        usable = False
        cause = ""
        with reading_of(self.name, self.settings, tell, self._report) as reading:
            for batch in self._in_order(reading):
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

    def _in_order(self, reading: Reading) -> Iterator[Batch]:
        """Native events keep the order of arrival, as they would on Kafka."""
        batches = self._read(reading)
        # The first batch shows which formats the file holds.
        batches = chain(list(islice(batches, 1)), batches)
        is_unordered = any(each.is_unordered for each in self._decoder.seen.values())
        self._is_sorting = is_unordered or reading.sources.merges_files
        return in_time_order(batches, reading) if self._is_sorting else batches

    def _read(self, reading: Reading) -> Iterator[Batch]:
        """Each content is records, a table that the domain reads itself, or an ordinary table."""
        sources = reading.sources
        size = self.size
        paths = sources.files_among(self.paths) if size else self.paths
        if sources.merges_files and size:
            self._survey(paths)
        waiting: list[Sheet] = []  # A table may be joined to one that comes later.
        has_events = False
        for content in contents_of(paths, reading):
            if content.name.lower().endswith(sources.unread_endings):
                yield _skipped(content.name, "it is not CSV, a workbook or Parquet", reading)
            elif not isinstance(found := _records_or_sheet(content), Sheet):
                has_events = sources.merges_files
                if not sources.merges_files:  # The files' order is then that of their events.
                    yield from self._tables(waiting, has_events)
                    waiting = []
                before = self.bytes_read
                for batch in batched(self._decoded(content, found)):
                    self.bytes_read = min(size, before + content.file.tell()) if size else 0
                    yield batch
            elif special := sources.special_table(found, content.path, self._decoder):
                has_events = True
                records, sheets = special
                yield from batched(records)
                yield from self._tables(sheets, has_events=False)
            else:
                waiting.append(found)
        yield from self._tables(waiting, has_events)

    def _tables(self, sheets: list[Sheet], has_events: bool) -> Iterator[Batch]:
        to_read = []
        for found in joined(sheets, has_events):
            if isinstance(found, Sheet):
                to_read.append(found)
            else:
                why = f"it has no events: {listed(found.header[:4])}"
                yield _skipped(found.sheet.name, why, found.sheet.reading)
        if len(to_read) > 1 and not to_read[0].reading.sources.merges_files:
            times = [first_times(preview_of(each)) for each in to_read]
            to_read = earliest_first(to_read, times, self.settings.files.date_order)
        for each in to_read:
            if table := table_in(each, self._known_items):
                if doubt := self._decoder.doubt_about(table.header):
                    each.tell(doubt)
                yield from read_table(table)

    def _survey(self, paths: Sequence[Path]) -> None:
        """A record may refer to one that comes later, or in another file."""
        with reading_of(self.name, self.settings) as reading:
            for content in contents_of(paths, reading):
                if json_records.is_json(content):
                    content.limit_unpacking()
                    for record in json_records.records_in(content, self._decoder.max_bytes):
                        self._decoder.survey(record)

    def _decoded(self, content: Content, records: Iterator[Original]) -> Records:
        decoder = self._decoder
        told = set(decoder.seen)
        for record in records:
            if self._is_sorting:
                content.limit_unpacking()
            decoded = decoder.decode_record(record)
            if isinstance(decoded, Event):
                yield decoded, record
                continue
            for name in sorted(decoder.seen.keys() - told):
                content.reading.tell(f"{self.name}: {name} records")
                told.add(name)
            yield from with_originals(decoded, record._replace(data=record.data[:KEPT_BYTES]))

    @cached_property
    def _known_items(self) -> Container[str]:
        path = self.settings.catalogue
        if not (path and Path(path).is_file()):
            return ()
        listings = read_catalogue(Path(path), self.settings, tell=lambda _: None)
        return {each.item for each in listings.values()}

    def _report(self, share: float) -> None:
        self.bytes_read = int(share * (self.size or 0))


def _records_in(content: Content, decoder: FeedDecoder) -> Iterator[Original] | None:
    """None if it is a table."""
    start = content.stream.peek(contents.HEAD_BYTES) if content.file_type == "text" else b""
    if text_format := decoder.text_format_of(start):
        return text_format.records_in(content.stream, content.name)
    if json_records.is_json(content):
        return json_records.records_in(content, decoder.max_bytes)
    lines = as_json_lines(content)
    return lines and json_records.reread(lines, decoder.max_bytes)


def _records_or_sheet(content: Content) -> Iterator[Original] | Sheet:
    """A sheet for any table, even one in JSON."""
    settings = content.reading.settings
    # A decoder of its own, so that what it has seen is not lost to the real reading.
    decoder = FeedDecoder(settings)
    if not (records := _records_in(content, decoder)):
        return sheet_of(content)
    first: list[Original] = []
    for record in islice(records, _TRIED_RECORDS):
        first.append(record)
        # The feed of another profile is no table either.
        parts = [found] if isinstance(found := decoder.decode_record(record), Event) else found
        if not all(isinstance(e, Refusal) and e.reason != "unsupported-format" for e in parts):
            return chain(first, records)
    # A document that holds a whole table may have been cut short.
    is_cut = len(first) == 1 and first[0].length > len(first[0].data)
    can_reread = content.path and content.file_type == "text"
    whole = list(json_records.reread(content)) if is_cut and can_reread else first
    # Whoever named a format or a mapping wants to hear why it does not fit.
    is_named = settings.records.format != "auto" or settings.records.mapping
    if is_named or not json_tables.are_table(whole, settings):
        return chain(first, records)
    return json_tables.sheet_of_json(content, chain(whole, records))


def _skipped(name: str, why: str, reading: Reading) -> Batch:
    reading.tell(f"{name}: skipped, since {why}")
    return Batch([left_out("Table", "not of events")], lambda _: Original(name, b"", 0))
