"""The one way into a file, for every command."""

import codecs
import gzip
import hashlib
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from nextevent.errors import InputError
from nextevent.events import Batch, Event, Refusal
from nextevent.inputs.basket_lines import read_basket_lines
from nextevent.inputs.lines import read_lines
from nextevent.inputs.rows import read_rows
from nextevent.settings import Settings

STDIN = "-"
_GZIP_MAGIC = b"\x1f\x8b"
_BUFFER = 2**16


class InputFile:
    """A file of events. Creating one checks that it can be opened; `batches` reads it."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = path
        self.name = "stdin" if str(path) == STDIN else _printable(path)
        self.size: int | None = None
        """None for a pipe, which can be read only once."""
        self.bytes_read = 0
        self._settings = settings
        if str(path) != STDIN and not path.is_fifo() and not path.is_char_device():
            with self._open() as file:
                self.size = file.seek(0, io.SEEK_END)

    def fingerprint(self) -> bytes | None:
        """The same for the same content, under any name."""
        if self.size is None:
            return None
        with self._open() as file:
            return hashlib.file_digest(file, "sha256").digest()

    def batches(self, tell: Callable[[str], None]) -> Iterator[Batch]:
        """Raises at the end if nothing in the file could be used."""
        usable, first_refusal = False, ""
        for batch in self._read(tell):
            if not usable:
                usable = any(isinstance(event, Event) for event in batch.events)
                if not first_refusal and isinstance(event := batch.events[0], Refusal):
                    first_refusal = f"{batch.original(0).origin}: {event.detail}"
            yield batch
        if not usable:
            cause = first_refusal or "It holds no events. Give JSON Lines, or CSV with a header."
            raise InputError(f"{self.name}: nothing in it could be used. {cause}")

    def baskets(self, tell: Callable[[str], None]) -> list[tuple[str, ...]]:
        with self._open() as file:
            zipped = file.peek(2).startswith(_GZIP_MAGIC)
            return read_basket_lines(
                cast(BinaryIO, gzip.GzipFile(fileobj=file) if zipped else file)
            )

    def _read(self, tell: Callable[[str], None]) -> Iterator[Batch]:
        with ExitStack() as files:
            stream = file = files.enter_context(self._open())
            try:
                if stream.peek(2).startswith(_GZIP_MAGIC):
                    unzipped = cast(io.RawIOBase, gzip.GzipFile(fileobj=file))
                    stream = files.enter_context(io.BufferedReader(unzipped, _BUFFER))
                for batch in self._reader_for(stream, tell):
                    if self.size is not None:
                        self.bytes_read = file.tell()
                    yield batch
            except (EOFError, zlib.error, OSError) as error:
                raise InputError(
                    f"{self.name} is cut short or damaged ({error}). Copy or export it again."
                ) from None

    def _reader_for(
        self, stream: io.BufferedReader, tell: Callable[[str], None]
    ) -> Iterator[Batch]:
        start = stream.peek(_BUFFER).removeprefix(codecs.BOM_UTF8).lstrip()
        if not start:
            return iter(())
        # A JSON Lines file may well begin with a broken line.
        is_json = any(line.startswith(b"{") for line in start.splitlines()[:20])
        suffixes = {suffix.lower() for suffix in self.path.suffixes}
        if suffixes & {".jsonl", ".ndjson", ".json"} or (is_json and ".csv" not in suffixes):
            return read_lines(cast(BinaryIO, stream), self.name, self._settings)
        return read_rows(cast(BinaryIO, stream), self.name, self._settings, tell)

    def _open(self) -> io.BufferedReader:
        try:
            if str(self.path) == STDIN:
                return io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False), _BUFFER)
            return io.BufferedReader(io.FileIO(self.path), _BUFFER)
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}. Check the path.") from None


def _printable(path: Path) -> str:
    return str(path).encode(errors="backslashreplace").decode()
