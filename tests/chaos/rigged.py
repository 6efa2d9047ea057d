"""`nextevent`, rigged to signal itself at a chosen step of its work. The product has no such hooks.

Writing "STEP SIGNAL" to the file in $TRAP arms it once. With $UNFENCED a takeover leaves the
last owner able to write, which is the bug that the harness must be able to find.
"""

import os
import signal
from pathlib import Path

from aiokafka import AIOKafkaProducer

from nextevent.cli import main
from nextevent.core.pipeline.removals import Removals
from nextevent.runtime import recount
from nextevent.runtime.backups.snapshot import Snapshot
from nextevent.runtime.kafka.client.sending import Sender
from nextevent.runtime.kafka.commits import takeover, writer
from nextevent.runtime.kafka.commits.changelog import ChangelogCopy
from nextevent.runtime.kafka.worker.partition import Partition
from nextevent.runtime.shard import Shard
from nextevent.state import journal
from nextevent.state.cache import SubjectCache
from nextevent.state.store import Store


def reached(step):
    trap = Path(os.environ["TRAP"])
    if trap.exists() and (armed := trap.read_text().split())[0] == step:
        trap.unlink()
        os.kill(os.getpid(), signal.Signals[armed[1]])


def after(step, owner, name, when=lambda *_, **__: True):
    original = getattr(owner, name)

    def rigged(*arguments, **options):
        result = original(*arguments, **options)
        if when(*arguments, **options):
            reached(step)
        return result

    setattr(owner, name, rigged)


def after_awaiting(step, owner, name, when=lambda *_, **__: True):
    original = getattr(owner, name)

    async def rigged(*arguments, **options):
        result = await original(*arguments, **options)
        if when(*arguments, **options):
            reached(step)
        return result

    setattr(owner, name, rigged)


def after_first_yield(step, owner, name):
    original = getattr(owner, name)

    def rigged(*arguments):
        for each in original(*arguments):
            yield each
            reached(step)

    setattr(owner, name, rigged)


def has_state(outbox):
    return any(
        topic.endswith(".changelog") and held for (topic, _), held in outbox.messages.items()
    )


async def leave_unfenced(*_):
    pass


def run():
    after("computed", Shard, "take_writes")
    after_awaiting("partly-sent", AIOKafkaProducer, "send_batch")
    after_awaiting("sent", writer, "send_all")
    after_awaiting("committed", AIOKafkaProducer, "commit_transaction")
    after("applied", Partition, "apply")
    after("restoring", ChangelogCopy, "write")
    after_awaiting("taking-over", takeover.Takeover, "_take_from_last_writer")
    after_awaiting("taken-over", takeover.Takeover, "run")
    after("merging", Removals, "receive")
    after("erasing", SubjectCache, "remove", lambda _, subject, is_erasure: is_erasure)
    after("folding", journal.Journal, "_retire")
    after("purging", Store, "rewrite")
    after("recounting", recount.Recounter, "_changes_of", lambda self, _: self.is_scanning)
    after_first_yield("backing-up", Snapshot, "records")
    after_awaiting("restoring-backup", Sender, "send", lambda _, outbox, *__: has_state(outbox))
    # So that faults strike in the middle of folds and recounts.
    journal._BYTES_PER_ENTRY = 4_000
    journal._FOLD_BYTES_PER_COMMIT = 5_000
    recount._MOST_KEYS_A_STEP = 16
    if os.environ.get("UNFENCED"):
        takeover.fence = leave_unfenced
    main()


if __name__ == "__main__":
    run()
