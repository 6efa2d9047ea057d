"""The tables of a clinical export, of which only some hold events.

A table of events goes to the ordinary reader, and one of patients gives their sex and death. The
others are named and passed over, but only if something else could be read: a table that comes
alone is never skipped in silence.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePath

from nextevent.events import Batch, Decoded, Original
from nextevent.formats import meds
from nextevent.formats.batching import batched
from nextevent.formats.feeds import FeedDecoder
from nextevent.formats.feeds.fields import left_out
from nextevent.formats.feeds.omop import Omop
from nextevent.formats.feeds.sdtm import Sdtm
from nextevent.formats.feeds.table_row import TableRowFormat
from nextevent.formats.scratch import Scratch
from nextevent.formats.sources import Source
from nextevent.formats.tables.columns import find_columns, listed, plain
from nextevent.formats.tables.header import find_header
from nextevent.formats.tables.sheets import Sheet, sheet_of
from nextevent.formats.tables.values import MISSING
from nextevent.settings import InputSettings

# What comes with a trial's or a database's tables, in forms that are not read.
_NOT_TABLES = {".xpt", ".sas7bdat", ".sas", ".xml", ".xsl", ".sql"}
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?")


class ClinicalTables:
    def __init__(
        self,
        settings: InputSettings,
        decoder: FeedDecoder,
        scratch: Scratch,
        tell: Callable[[str], None],
        read_events: Callable[[Sheet], Iterator[Batch]],
    ) -> None:
        self._settings = settings
        self._decoder = decoder
        self._scratch = scratch
        self._tell = tell
        self._read_events = read_events
        self._standards = Omop(settings), Sdtm(settings)
        self._has_events = False
        self._doubtful: list[tuple[Sheet, list[str]]] = []
        """With their headers."""

    def read(self, source: Source) -> Iterator[Batch]:
        if PurePath(source.name).suffix.lower() in _NOT_TABLES:
            yield self._skipped(source.name, "it is not CSV, a workbook or Parquet")
            return
        yield from self.read_sheet(source, sheet_of(source, self._scratch, self._settings))

    def read_sheet(self, source: Source, sheet: Sheet) -> Iterator[Batch]:
        head = sheet.head()
        if not any(map(any, head)):
            return
        index = find_header(head, self._is_header, may_be_ragged=True)
        header = head[index]
        if source.file_type == "parquet" and meds.is_data(header, self._settings):
            self._has_events = True
            shard = meds.Shard(sheet, source.path, self._scratch, self._settings, self._decoder)
            yield from shard.read(self._tell, self._read_events)
        elif self._holds_events(header):
            self._has_events = True
            yield from self._read_events(sheet)
        elif standard := self._standard_of_patients(header):
            self._tell(f"{sheet.name}: sex and death, as {standard.standard} gives them")
            self._has_events = True
            yield from batched(self._descriptions(sheet, index, standard))
        else:
            self._doubtful.append((sheet, header))
        if self._has_events:
            yield from self._skip_doubtful()

    def finish(self, has_other_events: bool) -> Iterator[Batch]:
        """Call this after the last table. `has_other_events` is about files that are not tables."""
        if has_other_events:
            yield from self._skip_doubtful()
        for sheet, _ in self._doubtful:
            yield from self._read_events(sheet)

    def _is_header(self, row: list[str]) -> bool:
        return find_columns(row, self._settings).hold_items or bool(self._standard_of_patients(row))

    def _holds_events(self, header: list[str]) -> bool:
        if self._settings.files.layout not in ("auto", "rows"):
            return not self._standard_of_patients(header)
        columns = find_columns(header, self._settings)
        # OMOP's eras only sum up its other tables.
        is_era = columns.is_omop and any(plain(name).endswith("eraid") for name in header)
        return columns.hold_items and not is_era

    def _standard_of_patients(self, header: list[str]) -> TableRowFormat | None:
        names = set(map(plain, header))
        return next((each for each in self._standards if each.describes_patients(names)), None)

    def _descriptions(
        self, sheet: Sheet, header_index: int, standard: TableRowFormat
    ) -> Iterator[tuple[Decoded, Original]]:
        rows = islice(enumerate(sheet.rows(), 1), header_index, None)
        header = list(map(plain, next(rows)[1]))
        for number, row in rows:
            cells = {
                name: _tidy(cell)
                for name, cell in zip(header, row, strict=False)
                if cell.strip() not in MISSING
            }
            if cells:
                original = sheet.original(number, row)
                for part in self._decoder.checked(standard.description_in(cells)):
                    yield part, original

    def _skip_doubtful(self) -> Iterator[Batch]:
        for sheet, header in self._doubtful:
            # A vocabulary's copy can take gigabytes.
            sheet.path.unlink()
            yield self._skipped(sheet.name, f"it is not a table of events: {listed(header[:4])}")
        self._doubtful = []

    def _skipped(self, name: str, why: str) -> Batch:
        self._tell(f"{name}: skipped, since {why}")
        return Batch([left_out("Table", "not of events")], lambda _: Original(name, b"", 0))


def _tidy(cell: str) -> str:
    """17850.0 is 17850, as it is in the tables of events."""
    cell = cell.strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell
