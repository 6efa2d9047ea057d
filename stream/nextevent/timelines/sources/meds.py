"""MEDS, the Medical Event Data Standard: Parquet shards with a subject, a time and a code a row.

Rows that are events go to the ordinary table reader, with their codes' names and categories. Those
of sex, birth and death are taken out first, and so are static rows, which have no time. The
standard keeps all of a subject's rows in one shard, so each shard is read alone.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from nextevent.core.events import ADDED
from nextevent.io.batching import Records
from nextevent.io.feeds import FeedDecoder
from nextevent.io.feeds.fields import left_out
from nextevent.io.format import Translation
from nextevent.io.scratch import Scratch, file_literal
from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.times import read_time
from nextevent.timelines.events import STATIC
from nextevent.timelines.sources.findings import birth_year_in, described, sex_named

_COLUMNS = {"subject": "subject_id", "time": "time", "item": "code"}
_METADATA = "codes.parquet", "subject_splits.parquet", "dataset.json"
_BIRTH = "MEDS_BIRTH"
_DEATH = "MEDS_DEATH"
# The standard has no code for sex. Its converters write GENDER//F, Gender/F and the like.
_SEX = re.compile(r"(?:[a-z_]{1,20}_)?(?:gender|sex)(?://?(\w{1,20}))?", re.IGNORECASE)


def is_data(preview: Preview) -> bool:
    """False if a flag, or another column's name, gives one of the three roles to that column."""
    found = {role: preview.header[at] for role, at in preview.columns.at.items()}
    return "Parquet" in preview.sheet.notes and _COLUMNS.items() <= found.items()


def is_metadata(path: Path) -> bool:
    folder = path.absolute().parent
    return path.name in _METADATA and folder.name == "metadata" and (folder / "../data").is_dir()


class Shard:
    def __init__(self, preview: Preview, path: Path | None) -> None:
        self._preview = preview
        sheet = preview.sheet
        codes = _codes_above(path) if path else None
        sheet.tell(f"MEDS, with names from {codes.name}" if codes else "MEDS")
        self._names = _names_in(codes, sheet.reading.scratch) if codes else {}
        self._first_times: dict[str, str] = {}
        """By subject, as written. Parquet's times are copied as ISO text, which sorts."""
        events = sheet.rewritten(self._event_rows())
        self.events = [events] if self._first_times else []
        """The sheet of its events, if it has any."""

    def _rows(self) -> Iterator[tuple[int, list[str], str, str, str]]:
        """Each row's number and cells, and its subject, time and code."""
        subject, time, code = map(self._preview.header.index, _COLUMNS.values())
        for number, row in self._preview.rows():
            yield number, row, row[subject], row[time], row[code]

    def _event_rows(self) -> Iterator[list[str]]:
        """The other rows are left blank, so that each keeps its number."""
        roles = self._preview.columns.at
        added = [role for role in ("name", "category") if role not in roles]
        used = sorted(roles.values())
        yield [*(self._preview.header[at] for at in used), *added]
        for _, row, subject, time, code in self._rows():
            if not _is_event(time, code):
                yield [" "]
                continue
            self._first_times[subject] = min(time, self._first_times.get(subject, time))
            kind, is_compound, _ = code.partition("//")
            known = {"name": self._names.get(code, ""), "category": kind if is_compound else ""}
            yield [*(row[at] for at in used), *(known[role] for role in added)]

    def other_rows(self, decoder: FeedDecoder) -> Records:
        for number, row, subject, time, code in self._rows():
            if not _is_event(time, code):
                original = self._preview.sheet.original(number, row)
                for part in decoder.checked(self._facts(row, subject, time, code)):
                    yield part, original

    def _facts(self, row: list[str], subject: str, time: str, code: str) -> Translation:
        kind = code.partition("//")[0]
        if kind == _BIRTH and (year := birth_year_in(time)):
            # As an item it would start every patient's follow-up decades before their records.
            yield from described(subject, None, None, birth_year=year)
        elif kind == _BIRTH:
            yield left_out("MEDS row", "birth with no date")
        elif kind == _DEATH:
            yield from described(subject, None, True, read_time(time).day_first)
        elif found := _SEX.fullmatch(code):
            text = dict(zip(self._preview.header, row, strict=False)).get("text_value")
            yield from described(subject, sex_named(found[1] or text), None)
        elif self._preview.sheet.reading.settings.subjects.visits:
            yield left_out("MEDS row", "static, so in no visit")
        elif (first := read_time(self._first_times.get(subject, "")).day_first) is None:
            yield left_out("MEDS row", "static, of a subject with no events")
        else:
            # It holds from before the first event, and is nothing to foretell.
            event = {"type": ADDED, "subject": subject, "time": first - 1, "backfill": True}
            yield event | {"item": code, "name": self._names.get(code), "category": STATIC}


def _is_event(time: str, code: str) -> bool:
    return bool(time) and not (code.partition("//")[0] in (_BIRTH, _DEATH) or _SEX.fullmatch(code))


def _codes_above(shard: Path) -> Path | None:
    """Shards lie at any depth under a data set's data/, beside which is its metadata/."""
    roots = (each.parent for each in shard.absolute().parents if each.name == "data")
    return next(filter(Path.is_file, (root / "metadata/codes.parquet" for root in roots)), None)


def _names_in(codes: Path, scratch: Scratch) -> dict[str, str]:
    table = f"read_parquet({file_literal(codes)})"
    if not {"code", "description"} <= {name for name, *_ in scratch.run(f"DESCRIBE FROM {table}")}:
        return {}
    query = f"""SELECT DISTINCT ON (code)
            left(code::VARCHAR, 1000), left(description::VARCHAR, 1000)
        FROM {table} WHERE description IS NOT NULL"""
    return dict(scratch.run(query))
