"""Unwraps folders, gzip and zip, down to the streams that hold data.

A wrapping is known by its first bytes, not by the file's name. Nothing is unpacked under a name
that an archive chose, and unpacking.py limits how much is.
"""

import gzip
import io
import lzma
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, AnyStr, Literal, NamedTuple, cast

from nextevent.errors import InputError
from nextevent.io.profile import ReadingProfile, reading_profile
from nextevent.io.scratch import Scratch, scratch_for
from nextevent.io.unpacking import Allowance, CountedStream
from nextevent.settings import InputSettings
from nextevent.text import UTF8, encoding_of, whole_characters

STDIN = "-"
HEAD_BYTES = 2**16
_MOST_WRAPPINGS = 3
_ENCRYPTED = 0x1  # A flag of a zip's member.
_NOT_DATA = {".md", ".pdf", ".html", ".doc", ".docx", ".png", ".jpg", ".log"}
_NOT_DATA |= {"readme", "license", "licence", "log", "manifest", "sha256sums"}
_DAMAGE = EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError


class Reading(NamedTuple):
    """What every step of one reading needs. Each source, and each sheet made of it, carries it."""

    settings: InputSettings
    profile: ReadingProfile
    scratch: Scratch
    tell: Callable[[str], None]
    """Takes a line for the user about what was recognised."""


@contextmanager
def reading_of(
    name: str, settings: InputSettings, tell: Callable[[str], None]
) -> Iterator[Reading]:
    """Within it, the errors of a damaged file become our own."""
    with scratch_for(name) as scratch:
        try:
            yield Reading(settings, reading_profile(settings.subjects), scratch, tell)
        except _DAMAGE as error:
            cure = "Copy or export it again."
            raise InputError(f"{name} is cut short or damaged ({error}). {cure}") from None


class Source(NamedTuple):
    name: str
    file_type: Literal["text", "workbook", "parquet"]
    stream: io.BufferedReader
    allowance: Allowance
    reading: Reading
    path: Path | None = None
    """Where it can be opened again, if it can."""
    unzipped: int = 0
    """The size of a zipped workbook's members."""

    def encoding(self) -> str:
        """That of `--encoding`, or else what its start shows. Consumes nothing of the stream."""
        start = whole_characters(self.stream.peek(HEAD_BYTES)[:1024])
        encoding = self.reading.settings.files.encoding or encoding_of(start) or UTF8
        try:
            return io.TextIOWrapper(io.BytesIO(), encoding).encoding
        except (LookupError, ValueError):
            cure = "Give one such as cp1251 or gbk."
            raise InputError(f"--encoding cannot be {encoding!r}. {cure}") from None

    def holding(self, stream: Any) -> "Source":
        """What came out of this one, which cannot be opened again."""
        return self._replace(stream=io.BufferedReader(stream, HEAD_BYTES), path=None)

    def limit_unpacking(self) -> None:
        """Call this before what is read starts to take room on the disk."""
        if isinstance(self.stream.raw, CountedStream):
            self.stream.raw.is_counted = True


def printable_name(path: Path) -> str:
    return "stdin" if str(path) == STDIN else str(path).encode(errors="backslashreplace").decode()


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.is_file())
    return sorted(each for each in found if _is_data(each.relative_to(path)))


def open_file(path: Path) -> io.BufferedReader:
    try:
        if str(path) == STDIN:
            return io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False), HEAD_BYTES)
        return io.BufferedReader(io.FileIO(path), HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{printable_name(path)}: {error.strerror}. Check the path.") from None


def skip_line(stream: IO[AnyStr], end: AnyStr) -> int:
    """Read to the end of the line. Returns its length before the line's `end`."""
    skipped = 0
    while (part := stream.readline(HEAD_BYTES)) and not part.endswith(end[-1:]):
        skipped += len(part)
    return skipped + len(part.rstrip(end))


def unwrapped(path: Path, file: io.BufferedReader, reading: Reading) -> Iterator[Source]:
    """By their content, whatever they are called. Finish with each before taking the next."""
    name = printable_name(path)
    allowance = Allowance(name, reading.settings.files.max_unzipped_mb)
    return _unwrapped(
        Source(name, "text", file, allowance, reading, path if path.is_file() else None)
    )


def _unwrapped(source: Source, depth: int = 0) -> Iterator[Source]:
    start = source.stream.peek(4)
    if depth > _MOST_WRAPPINGS:
        raise InputError(f"{source.name} holds archives within archives. Unpack it first.")
    if start.startswith(b"\x1f\x8b"):
        packed = source.stream if depth else CountedStream(source.stream, source.allowance.earn)
        stream = CountedStream(gzip.GzipFile(fileobj=cast(Any, packed)), source.allowance.spend)
        # Gzip within another wrapping is always limited, since their ratios multiply.
        stream.is_counted = depth > 0
        yield from _unwrapped(source.holding(stream), depth + 1)
    elif start.startswith(b"PK\x03\x04"):
        yield from _unzipped(_on_disk(source, depth), depth)
    elif start.startswith(b"PAR1"):
        yield _on_disk(source, depth)._replace(file_type="parquet")
    elif start.startswith(b"\xd0\xcf\x11\xe0"):  # Excel before 2007.
        yield _on_disk(source, depth)._replace(file_type="workbook")
    else:
        yield source


def _unzipped(source: Source, depth: int) -> Iterator[Source]:
    assert source.path
    with _as_bad_zip():
        archive = zipfile.ZipFile(source.path)
    with archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        size = sum(each.file_size for each in members)
        source.allowance.declare(size)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise InputError(f"{source.name} is encrypted. Unpack it first.")
        # An xlsx or ods workbook is a zip too.
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            yield source._replace(file_type="workbook", unzipped=size)
            return
        for member in members:
            if not member.filename.endswith("/") and _is_data(PurePath(member.filename)):
                with _as_bad_zip():
                    inner = source.holding(archive.open(member))
                    inner.stream.peek(1)
                with inner.stream:
                    name = f"{source.name}/{member.filename}"
                    yield from _unwrapped(inner._replace(name=name), depth + 1)


@contextmanager
def _as_bad_zip() -> Iterator[None]:
    """zipfile lets other errors through for an impossible offset, name or compression method."""
    try:
        yield
    except (OSError, ValueError, OverflowError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from None


def _is_data(path: PurePath) -> bool:
    """False for what comes along with an export: hidden files, notes, logs and checksums."""
    is_hidden = any(part.startswith((".", "__MACOSX", "_SUCCESS", "~$")) for part in path.parts)
    return not is_hidden and _NOT_DATA.isdisjoint((path.suffix.lower(), path.stem.lower()))


def _on_disk(source: Source, depth: int) -> Source:
    """Zips, workbooks and Parquet need seeking, so a stream is copied to a file first."""
    if not (path := source.path):
        source.limit_unpacking()
        with (path := source.reading.scratch.new_path()).open("wb") as copy:
            shutil.copyfileobj(source.stream, copy)
    if not depth:
        source.allowance.packed = path.stat().st_size
    return source._replace(path=path)
