"""Lists in bulk: the answer for every subject of a snapshot, or for every item.

The snapshot is restored into a scratch folder, where only what the placement reads is counted. So
the answers are those of a restored backup, and memory is bounded as for any embedded state.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from nextevent.core.accuracy.experiment import ArmDesign
from nextevent.core.domain import Domain
from nextevent.core.models.registry import NEXT
from nextevent.core.questions import Request
from nextevent.errors import InputError
from nextevent.runtime import remembering
from nextevent.runtime.backups.restoring import restore_records
from nextevent.runtime.backups.snapshot import Snapshot
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.arms import HOLDOUT
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.subjects import heads

_ABOUT_ITEMS = ("together", "substitutes")
_PIECE_BYTES = 2**22


class Lists(NamedTuple):
    owner_field: str
    """`subject`, or `for` where each list is for an item."""
    total: int
    answers: Iterator[tuple[str, bytes]]
    """Each list's subject or item, and the JSON of its `Answer`."""


def require_placements(domain: Domain) -> None:
    if not domain.placements:
        raise InputError(
            f"Lists in bulk are for shops, and this is {domain.unit}. "
            "Ask the API for a patient's list."
        )


def copy_for_lists(snapshot: Snapshot, folder: Path, report: Callable[[int], None]) -> float:
    """`report` gets the subjects so far.

    Format 2 stored no settings, but its totals show a holdout. Returns that share, or else 0.
    """
    require_placements(snapshot.domain)
    design: tuple[ArmDesign, ...] = ()

    def pieces() -> Iterator[Writes]:
        nonlocal design
        piece: Writes = {}
        size = 0
        subjects = 0
        for key, value in snapshot.records():
            piece[key] = value
            size += len(key) + len(value)
            if key == codec.TOTALS_KEY:
                design = codec.TOTALS.decode(value).experiment.design
            elif key.startswith(codec.SUBJECTS) and len(key) == codec.HEAD_KEY_BYTES:
                subjects += 1
            if size > _PIECE_BYTES:
                yield piece
                report(subjects)
                piece = {}
                size = 0
        yield piece

    restore_records(pieces(), folder)
    holdouts = [arm.share for arm in design if arm.name == HOLDOUT]
    return 0.0 if snapshot.shared.get(remembering.KEY) else sum(holdouts)


def lists_in(runtime: Embedded, request: Request) -> Lists:
    """`request` is put for each subject, in no particular order, or for each item by name."""
    answer = runtime.shard.answer
    if request.placement in _ABOUT_ITEMS:
        items = _items_in(runtime)
        answers = ((item, answer(replace(request, items=[item]))) for item in items)
        return Lists("for", len(items), answers)
    if request.placement != NEXT and request.time is None:
        # Otherwise "now" would move on between the first list and the last.
        request = replace(request, time=int(time.time() * 1000))
    subjects = (head.subject for head in heads(runtime.store.scan(codec.SUBJECTS)))
    answers = ((subject, answer(replace(request, subject=subject))) for subject in subjects)
    return Lists("subject", runtime.shard.totals.subjects, answers)


def _items_in(runtime: Embedded) -> list[str]:
    """Those that are in a closed basket, or in the catalogue."""
    engine = runtime.engine
    support = runtime.shard.population.counts.view.popularity.support
    bought = engine.vocabulary.names_of(np.flatnonzero(support).astype(np.int32))
    return sorted({*bought, *engine.catalogue.listings})
