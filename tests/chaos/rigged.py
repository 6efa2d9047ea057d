"""`nextevent`, rigged to signal itself at a chosen step of a commit. The product has no such hooks.

Writing "STEP SIGNAL" to the file in $TRAP arms it once. $UNFENCED gives each owner its own
transactional id, which is the bug that the harness must be able to find.
"""

import os
import signal
import uuid
from pathlib import Path

from aiokafka import AIOKafkaProducer

from nextevent.cli import main
from nextevent.runtime.kafka import changelog, partition
from nextevent.runtime.shard import Shard
from nextevent.state import journal


def reached(step):
    trap = Path(os.environ["TRAP"])
    if trap.exists() and (armed := trap.read_text().split())[0] == step:
        trap.unlink()
        os.kill(os.getpid(), signal.Signals[armed[1]])


def after(step, owner, name):
    original = getattr(owner, name)

    def rigged(*arguments, **options):
        result = original(*arguments, **options)
        reached(step)
        return result

    setattr(owner, name, rigged)


def after_awaiting(step, owner, name):
    original = getattr(owner, name)

    async def rigged(*arguments, **options):
        result = await original(*arguments, **options)
        reached(step)
        return result

    setattr(owner, name, rigged)


if __name__ == "__main__":
    after("computed", Shard, "take_writes")
    after_awaiting("partly-sent", AIOKafkaProducer, "send_batch")
    after_awaiting("sent", partition.Partition, "_send")
    after_awaiting("committed", partition.Partition, "_commit")
    after("applied", partition.Partition, "_apply")
    after_awaiting("restoring", changelog._Reader, "copy_from")
    # So that faults strike in the middle of folds.
    journal._LEAST_WORK, journal._FOLD_BYTES_PER_COMMIT = 20_000, 5_000
    if os.environ.get("UNFENCED"):
        partition.transactional_id = lambda prefix, number: uuid.uuid4().hex
    main()
