"""The files under --out, kept in step with the state.

Each batch is written here before the state that produced it, and the state notes the files'
lengths. After a crash, whatever lies past those lengths is cut off and produced again.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from nextevent.errors import InputError, StorageError
from nextevent.records import Emitted
from nextevent.reports.risk_assessment import assessments_of
from nextevent.settings import Settings
from nextevent.state.codec import Codec, Writes
from nextevent.state.store import Store


class _End(NamedTuple):
    """Where a file ended, with a hash of the bytes before that, by which to know it again."""

    length: int
    tail_hash: bytes


_KEY = b"local/out"
# By output folder: the end of each of its files.
_ENDS = Codec(dict[str, list[_End]])
_TAIL_BYTES = 256


class OutFiles:
    """Continues the files that this state last wrote in the folder, and replaces any others."""

    def __init__(
        self, folder: Path, store: Store, inputs: list[Path], durable: bool, settings: Settings
    ) -> None:
        self._folder = folder
        self._durable = durable
        self._encoder = msgspec.json.Encoder()
        stored = store.get(_KEY)
        self._ends = _ENDS.decode(stored) if stored else {}
        names = ["recommendations", "accuracy", "rejected"]
        self._horizon = settings.subjects.horizon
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
            folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as opened:
                self._files = [opened.enter_context(path.open("a+b")) for path in paths]
                self._folder_key = os.fsdecode(folder.resolve()).encode(errors="replace").decode()
                self._truncate_to_checkpoint()
                self._opened = opened.pop_all()
        except OSError as error:
            raise InputError(
                f"{folder}: {error.strerror}. Give --out a folder that can be written."
            ) from None

    def append(self, emitted: Emitted) -> None:
        """Buffered: nothing is safe before `checkpoint`. Raises StorageError if a write fails."""
        encode = self._encoder.encode_lines
        contents = (
            emitted.lines,
            [encode(emitted.accuracy)],
            [encode(emitted.rejected)],
            self._assessments(emitted) if self._has_assessments else [encode(emitted.flags)],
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

    def close(self) -> None:
        with self._explaining():
            self._opened.close()

    def _assessments(self, emitted: Emitted) -> list[bytes]:
        return [resource + b"\n" for _, resource in assessments_of(emitted, self._horizon)]

    def _truncate_to_checkpoint(self) -> None:
        ends = self._ends.get(self._folder_key, [])
        for index, file in enumerate(self._files):
            ours = index < len(ends) and _end_at(file, ends[index].length) == ends[index]
            file.truncate(ends[index].length if ours else 0)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"{self._folder}: {error.strerror}. Make room, then run the same command again."
            ) from None


def _end_at(file: BinaryIO, length: int) -> _End:
    start = max(0, length - _TAIL_BYTES)
    file.seek(start)  # It is open for appending, so this moves no write.
    tail = file.read(length - start)
    return _End(length, blake2b(tail, digest_size=8).digest())
