"""The files under --out, kept in step with the state.

Each batch is written here before the state that produced it, and the state notes the files'
lengths. After a crash, whatever lies past those lengths is cut off and produced again.

Nothing else is cut off unasked. Until a run ends well, a marker in the folder says whose it is, and
so the same command knows its own unfinished output from another run's. A lock keeps out a second
run meanwhile. The files name subjects, so only their owner can read them.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import msgspec
from filelock import FileLock, Timeout

from nextevent.core.records import Emitted
from nextevent.errors import CorruptStateError, InputError, StorageError
from nextevent.settings import Settings
from nextevent.state.codec import Codec, Writes
from nextevent.state.disk import write_atomically
from nextevent.state.store import Store


class _End(NamedTuple):
    """Where a file ended, with a hash of the bytes before that, by which to know it again."""

    length: int
    tail_hash: bytes


class _Marker(NamedTuple):
    """What a run notes in the folder before it writes there."""

    writer: bytes
    """A hash of where its state is or, if it keeps none, of where its inputs are."""
    kept: int
    """The bytes that it went on from. A new state in the same place cannot write those again."""


_MARKER = ".unfinished"
_LOCK = ".lock"
_MARKERS = Codec(_Marker)
_KEY = b"local/out"
# By output folder: the end of each of its files.
_ENDS = Codec(dict[str, list[_End]])
_TAIL_BYTES = 256


class OutFiles:
    """Continues the files that this state last wrote in the folder.

    Other output there raises InputError, unless it may `replace` that.
    """

    def __init__(
        self,
        folder: Path,
        store: Store,
        inputs: list[Path],
        durable: bool,
        settings: Settings,
        replace: bool = False,
    ) -> None:
        self._folder = folder
        self._durable = durable
        self._encoder = msgspec.json.Encoder()
        stored = store.get(_KEY)
        self._ends = _ENDS.decode(stored) if stored else {}
        names = ["recommendations", "accuracy", "rejected"]
        self._has_assessments = settings.outputs.risk_assessments
        # Flags are for baskets and assessments for timelines, so at most one of them is wanted.
        if settings.items.classifier:
            names.append("flags")
        if self._has_assessments:
            names.append("assessments")
        paths = [folder / f"{name}.jsonl" for name in names]
        if clash := {path.resolve() for path in paths} & {path.resolve() for path in inputs}:
            raise InputError(f"{min(clash)} would be overwritten. Give --out another folder.")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder_key = os.fsdecode(folder.resolve()).encode(errors="replace").decode()
            with ExitStack() as opened:
                opened.enter_context(FileLock(folder / _LOCK, mode=0o600, blocking=False))
                opened.callback(_remove, folder / _LOCK)
                kept = self._lengths_to_keep(paths)
                marker = _Marker(_hash_of([store.path] if durable else inputs), sum(kept))
                if not replace:
                    self._require_nothing_lost(paths, kept, marker)
                self._files = [opened.enter_context(_open_privately(path)) for path in paths]
                # Cut first, so that this run's marker never stands beside another's output.
                for file, length in zip(self._files, kept, strict=True):
                    file.truncate(length)
                write_atomically(folder / _MARKER, _MARKERS.encode(marker))
                self._opened = opened.pop_all()
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Give --out another folder."
            ) from None
        except OSError as error:
            raise InputError(
                f"{folder}: {error.strerror}. Give --out a folder that can be written."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._explaining(), self._opened:
            if error_type is None:
                _remove(self._folder / _MARKER)

    def append(self, emitted: Emitted) -> None:
        """Buffered: nothing is safe before `checkpoint`. Raises StorageError if a write fails."""
        encode = self._encoder.encode_lines
        contents = (
            emitted.lines,
            [encode(emitted.accuracy)],
            [encode(emitted.rejected)],
            [resource + b"\n" for _, resource in emitted.assessments]
            if self._has_assessments
            else [encode(emitted.flags)],
        )
        with self._explaining():
            for file, blocks in zip(self._files, contents, strict=False):
                file.writelines(blocks)

    def checkpoint(self) -> Writes:
        """Get the files onto the disk. Returns the note of their lengths, for the state."""
        ends = []
        with self._explaining():
            for file in self._files:
                file.flush()
                if self._durable:
                    os.fsync(file.fileno())
                ends.append(_end_at(file, os.fstat(file.fileno()).st_size))
        self._ends[self._folder_key] = ends
        return {_KEY: _ENDS.encode(self._ends)}

    def _lengths_to_keep(self, paths: list[Path]) -> list[int]:
        """Each file's length at this state's last checkpoint, or 0 if it is not that file."""
        lengths = [0] * len(paths)
        ends = self._ends.get(self._folder_key, [])
        for index, (path, end) in enumerate(zip(paths, ends, strict=False)):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if _end_at(file, end.length) == end:
                    lengths[index] = end.length
        return lengths

    def _require_nothing_lost(self, paths: list[Path], kept: list[int], marker: _Marker) -> None:
        with suppress(FileNotFoundError, CorruptStateError):
            last = _MARKERS.decode((self._folder / _MARKER).read_bytes())
            if last.writer == marker.writer and last.kept <= marker.kept:
                return
        for path, length in zip(paths, kept, strict=True):
            if path.exists() and path.stat().st_size > length:
                raise InputError(
                    f"{path} holds another run's output. Give --out another folder, or pass "
                    "--replace to write over it."
                )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"{self._folder}: {error.strerror}. Make room, then run the same command again."
            ) from None


def _open_privately(path: Path) -> BinaryIO:
    if path.is_file():
        with suppress(PermissionError):  # Another user's, or on a disk that has no modes.
            path.chmod(0o600)
    return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is open.
        path.unlink()


def _hash_of(paths: list[Path]) -> bytes:
    return blake2b(b"\0".join(bytes(path.resolve()) for path in paths), digest_size=8).digest()


def _end_at(file: BinaryIO, length: int) -> _End:
    start = max(0, length - _TAIL_BYTES)
    file.seek(start)  # It is open for appending, so this moves no write.
    tail = file.read(length - start)
    return _End(length, blake2b(tail, digest_size=8).digest())
