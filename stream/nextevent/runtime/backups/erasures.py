"""The erasures that a backup may be too old to know of, so that a restore brings nobody back.

They are the marks of a newer state or backup. A guest that was merged into a subject who was then
erased counts as erased too, since an older backup still has its baskets under its own id.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from nextevent.core.subjects.mark import Mark, Merge
from nextevent.runtime.backups.snapshot import MADE_AT, MADE_AT_KEY, snapshot_of_folder
from nextevent.runtime.remembering import unit_in
from nextevent.state import codec
from nextevent.state.backup import read_backup

Marks = Iterable[tuple[bytes, Mark]]
"""With their keys."""


def marks_in(source: Path) -> Iterator[tuple[bytes, Mark]]:
    """Of a state folder or a backup."""
    if source.is_dir():
        with snapshot_of_folder(source) as snapshot:
            yield from _decoded(snapshot.shared.scan(codec.MARKS))
    else:
        for piece in read_backup(source, lambda _: None):
            yield from _decoded(piece.items())


def erasures_end(source: Path) -> float:
    """The time up to which a backup knows of erasures. A state that is in use knows of all."""
    if source.is_dir():
        with snapshot_of_folder(source) as snapshot:
            return 0 if unit_in(snapshot.shared) is None else math.inf
    with closing(read_backup(source, lambda _: None)) as pieces:
        made_at = next(pieces).get(MADE_AT_KEY)
    return MADE_AT.decode(made_at) if made_at else 1000 * source.stat().st_mtime


def erasures_among(marks: Marks) -> dict[bytes, Mark]:
    """By key, each as of its latest erasure."""
    latest: dict[bytes, Mark] = {}
    for key, mark in marks:
        if mark.is_of_a_removal and (
            key not in latest or mark.removed_at >= latest[key].removed_at
        ):
            latest[key] = mark
    erasures = {}
    for key, mark in latest.items():
        lost = [merge for merge in mark.merges if _leads_to_an_erasure(merge, latest)]
        if lost or mark.erased_at is not None:
            erasures[key] = mark.for_an_older_state(lost[-1] if lost else None)
    return erasures


def _leads_to_an_erasure(merge: Merge, marks: Mapping[bytes, Mark]) -> bool:
    followed = set()
    step: Merge | None = merge
    while step and step.identity not in followed:
        followed.add(step.identity)
        if (mark := marks.get(codec.MARKS + step.identity)) is None:
            return False
        if mark.has_erased(step):
            return True
        step = next((each for each in mark.merges if each.made_at >= step.made_at), None)
    return False


def _decoded(records: Iterable[tuple[bytes, bytes | None]]) -> Marks:
    return ((key, codec.MARK.decode(v)) for key, v in records if key.startswith(codec.MARKS))
