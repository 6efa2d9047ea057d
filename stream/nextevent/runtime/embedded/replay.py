"""Feeds files to the embedded runtime, so that a run can be repeated or resumed safely.

A durable state stores how far it has read each file, under the file's fingerprint, in the same
write as the effects of those events. So no event of a file is applied twice, even after a crash.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import chain, islice

from nextevent.core.events import Batch
from nextevent.core.records import Emitted
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.out_files import OutFiles
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.state.codec import Codec

_FILES = b"local/file/"
_POSITION = Codec(int)
_BATCHES_PER_WRITE = 32


def replay(
    runtime: Embedded,
    file: InputFile,
    out: OutFiles | None,
    tell: Callable[[str], None],
    report: Callable[[Emitted], None],
    backfill: bool = False,
) -> None:
    """Process what this state has not yet seen of the file. Blocks until the file ends.

    `tell` gets notes for the user, and `report` the outputs of each batch before they are stored.
    """
    fingerprint = file.fingerprint() if runtime.durable else None
    key = _FILES + fingerprint if fingerprint else None
    stored = runtime.store.get(key) if key else None
    done = _POSITION.decode(stored) if stored else 0
    if done:
        tell(f"{file.name}: the state already holds its first {done:,} events; skipping those")

    with runtime.backfilling() if backfill else nullcontext():
        _apply(runtime, _unseen(file.batches(tell, backfill), done), key, out, report)


def _apply(
    runtime: Embedded,
    unseen: Iterator[tuple[Batch, int]],
    key: bytes | None,
    out: OutFiles | None,
    report: Callable[[Emitted], None],
) -> None:
    """The position after each write's last batch is stored under `key`, if there is one."""
    while first := next(unseen, None):
        with runtime.transaction() as writes:
            for batch, position in chain([first], islice(unseen, _BATCHES_PER_WRITE - 1)):
                emitted = runtime.shard.process(batch)
                if out:
                    out.append(emitted)
                if key:
                    writes[key] = _POSITION.encode(position)
                report(emitted)
            if out:
                writes |= out.checkpoint()


def _unseen(batches: Iterator[Batch], done: int) -> Iterator[tuple[Batch, int]]:
    """The batches past the first `done` events, each with the position after it."""
    position = 0
    for batch in batches:
        seen = done - position
        position += batch.unbundled_length()
        if position > done:
            rest = batch.unbundled(seen) if seen > 0 else batch
            yield rest, position
