"""Feeds files to the embedded runtime, so that a run can be repeated or resumed safely."""

from collections.abc import Callable, Iterator
from functools import partial

from nextevent.events import Batch
from nextevent.inputs.files import InputFile
from nextevent.records import Outputs
from nextevent.runtime.embedded import Embedded
from nextevent.runtime.out_files import OutFiles
from nextevent.state.codec import Codec, Writes

_FILES = b"local/file/"
_POSITION = Codec(int)


def replay(
    runtime: Embedded, file: InputFile, out: OutFiles | None, tell: Callable[[str], None]
) -> Iterator[Outputs]:
    """Process what this state has not yet seen of the file, yielding after each stored batch."""
    fingerprint = file.fingerprint() if runtime.durable else None
    key = _FILES + fingerprint if fingerprint else None
    stored = runtime.store.get(key) if key else None
    done = _POSITION.decode(stored) if stored else 0
    if done:
        tell(f"{file.name}: the state already holds its first {done:,} events; skipping those")

    def deliver(position: int, outputs: Outputs) -> Writes:
        writes = out.deliver(outputs) if out else {}
        return writes | {key: _POSITION.encode(position)} if key else writes

    position = 0
    for batch in file.batches(tell):
        seen, position = done - position, position + len(batch.events)
        if position > done:
            yield runtime.process(_from(batch, max(seen, 0)), partial(deliver, position))


def _from(batch: Batch, start: int) -> Batch:
    if start == 0:
        return batch
    return Batch(batch.events[start:], lambda index: batch.original(start + index))
