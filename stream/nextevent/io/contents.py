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
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TextIO, cast

from nextevent.core.domain import domain_of
from nextevent.core.events import Original
from nextevent.core.records import KEPT_BYTES
from nextevent.errors import InputError
from nextevent.io.scratch import Scratch, scratch_for
from nextevent.io.unpacking import Allowance, CountedStream
from nextevent.settings import InputSettings
from nextevent.text import as_record, text_of

if TYPE_CHECKING:
    from nextevent.io.sources import Sources

STDIN = "-"
HEAD_BYTES = 2**16
_MOST_WRAPPINGS = 3
_ENCRYPTED = 0x1  # A flag of a zip's member.
_NOT_DATA = {".md", ".pdf", ".html", ".doc", ".docx", ".png", ".jpg", ".log"}
_NOT_DATA |= {"readme", "license", "licence", "manifest", "sha256sums", "log.ndjson", "log.txt"}
# The starts of bzip2, xz, zstd, 7z and RAR.
_OTHER_PACKINGS = b"BZh", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"
_DAMAGE = EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, UnicodeError


class Reading(NamedTuple):
    """What every step of one reading needs. Each content, and each sheet made of it, carries it."""

    settings: InputSettings
    sources: "Sources"
    scratch: Scratch
    tell: Callable[[str], None]
    """Takes a line for the user about what was recognised."""
    report: Callable[[float], None]
    """Takes the share of the work that is done."""


@contextmanager
def reading_of(
    name: str,
    settings: InputSettings,
    tell: Callable[[str], None] = lambda _: None,
    report: Callable[[float], None] = lambda _: None,
) -> Iterator[Reading]:
    """Within it, the errors of a damaged file become our own."""
    with scratch_for(name) as scratch:
        try:
            yield Reading(settings, domain_of(settings.subjects).sources(), scratch, tell, report)
        except _DAMAGE as error:
            cure = "Copy or export it again."
            raise InputError(f"{name} is cut short or damaged ({error}). {cure}") from None


class Content(NamedTuple):
    """A file, or a member of an archive, with its wrappings taken off."""

    name: str
    file_type: Literal["text", "workbook", "parquet"]
    stream: io.BufferedReader
    allowance: Allowance
    reading: Reading
    file: io.BufferedReader
    """The one that it is in, whose position shows how far the reading has come."""
    path: Path | None = None
    """Where it can be opened again, if it can."""
    unzipped: int = 0
    """The size of a zipped workbook's members."""

    def start(self) -> str:
        """The first of its text, to recognise it by. Consumes nothing of the stream."""
        return self._decoding(self.stream.peek(HEAD_BYTES), "replace").read()

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """All its text. The stream stays open afterwards."""
        text = self._decoding(self.stream, "surrogateescape")
        try:
            yield text
        except UnicodeError:
            raise InputError(
                f"{self.name} is no text in an encoding that was tried. Name its own with "
                "--encoding, or save it as UTF-8 CSV or xlsx."
            ) from None
        text.detach()

    def _decoding(self, data: io.BufferedReader | bytes, errors: str) -> io.TextIOWrapper:
        encoding = self.reading.settings.files.encoding if self.file_type == "text" else None
        try:
            return text_of(data, encoding, errors)
        except (LookupError, ValueError):
            cure = "Give one such as cp1251 or gbk."
            raise InputError(f"--encoding cannot be {encoding!r}. {cure}") from None

    def holding(self, stream: Any) -> "Content":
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


def lines_in(text: TextIO, name: str, longest: int) -> Iterator[Original]:
    """Those that are not blank, in UTF-8. Of one longer than `longest`, only the start is kept."""
    for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
        data = as_record(line.removesuffix("\n"))
        if len(line) > longest and not line.endswith("\n"):
            yield Original(f"{name}:{number}", data[:KEPT_BYTES], len(data) + skip_line(text))
        elif not line.isspace():
            yield Original(f"{name}:{number}", data, len(data))


def skip_line(text: TextIO) -> int:
    """Read to the end of the line. Returns how many bytes came before that end."""
    skipped = 0
    while (part := text.readline(HEAD_BYTES)) and not part.endswith("\n"):
        skipped += len(as_record(part))
    return skipped + len(as_record(part[:-1]))


def contents_of(paths: Iterable[Path], reading: Reading) -> Iterator[Content]:
    """All that the files hold. Finish with each before taking the next."""
    for path in paths:
        name = printable_name(path)
        allowance = Allowance(name, reading.settings.files.max_unzipped_mb)
        with open_file(path) as file:
            again = path if path.is_file() else None
            yield from _unwrapped(Content(name, "text", file, allowance, reading, file, again))


def _unwrapped(content: Content, depth: int = 0) -> Iterator[Content]:
    start = content.stream.peek(4)
    if depth > _MOST_WRAPPINGS:
        raise InputError(f"{content.name} holds archives within archives. Unpack it first.")
    if start.startswith(b"\x1f\x8b"):
        packed = content.stream if depth else CountedStream(content.stream, content.allowance.earn)
        stream = CountedStream(gzip.GzipFile(fileobj=cast(Any, packed)), content.allowance.spend)
        # Gzip within another wrapping is always limited, since their ratios multiply.
        stream.is_counted = depth > 0
        yield from _unwrapped(content.holding(stream), depth + 1)
    elif start.startswith(b"PK\x03\x04"):
        yield from _unzipped(_on_disk(content, depth), depth)
    elif start.startswith(b"PAR1"):
        yield _on_disk(content, depth)._replace(file_type="parquet")
    elif start.startswith(b"\xd0\xcf\x11\xe0"):  # Excel before 2007.
        yield _on_disk(content, depth)._replace(file_type="workbook")
    elif start.startswith(_OTHER_PACKINGS):
        raise InputError(f"{content.name} is packed, but not with gzip or zip. Unpack it first.")
    else:
        yield content


def _unzipped(content: Content, depth: int) -> Iterator[Content]:
    assert content.path
    with _as_bad_zip():
        archive = zipfile.ZipFile(content.path)
    with archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        size = sum(each.file_size for each in members)
        content.allowance.declare(size)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise InputError(f"{content.name} is encrypted. Unpack it first.")
        # An xlsx or ods workbook is a zip too.
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            yield content._replace(file_type="workbook", unzipped=size)
            return
        for member in members:
            if not member.filename.endswith("/") and _is_data(PurePath(member.filename)):
                with _as_bad_zip():
                    inner = content.holding(archive.open(member))
                    inner.stream.peek(1)
                with inner.stream:
                    name = f"{content.name}/{member.filename}"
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
    names = path.suffix, path.stem, path.name
    return not is_hidden and _NOT_DATA.isdisjoint(map(str.lower, names))


def _on_disk(content: Content, depth: int) -> Content:
    """Zips, workbooks and Parquet need seeking, so a stream is copied to a file first."""
    if not (path := content.path):
        content.limit_unpacking()
        with (path := content.reading.scratch.new_path()).open("wb") as copy:
            shutil.copyfileobj(content.stream, copy)
    if not depth:
        content.allowance.packed = path.stat().st_size
    return content._replace(path=path)
