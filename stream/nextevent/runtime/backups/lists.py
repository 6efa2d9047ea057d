"""Lists in bulk: the answer for every subject of a snapshot, or for every item.

The snapshot is restored into a scratch folder, where only what the placement reads is counted. So
the answers are those of a restored backup, and memory is bounded as for any embedded state.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from nextevent.core.arrival import wall_clock
from nextevent.core.domain import Domain
from nextevent.core.questions import Request
from nextevent.errors import InputError
from nextevent.runtime import remembering
from nextevent.runtime.backups.restoring import restore_snapshot
from nextevent.runtime.backups.snapshot import Snapshot
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.registry import NEXT
from nextevent.state import codec, migrations
from nextevent.state.subjects import heads

_ABOUT_ITEMS = ("together", "substitutes")


class Lists(NamedTuple):
    owner_field: str
    """`subject`, or `for` where each list is for an item."""
    total: int
    answers: Iterator[tuple[str, bytes]]
    """Each list's subject or item, and the JSON of its `Answer`."""
    are_risks: bool = False
    """If so, each is a patient's risk of one outcome instead."""


def require_placements(domain: Domain) -> None:
    if not domain.placements:
        raise InputError(
            f"Placements are for shops, and this is {domain.unit}. For every patient's risk, "
            "give --outcome. For one patient's list, ask the API."
        )


def copy_for_lists(snapshot: Snapshot, folder: Path, report: Callable[[int], None]) -> float:
    """`report` gets the subjects so far.

    Returns the share of a holdout that the state has but no stored setting gives, or else 0.
    """
    restore_snapshot(snapshot, folder, report)
    has_settings = snapshot.shared.get(remembering.KEY)
    return 0.0 if has_settings else max(map(migrations.holdout_in, snapshot.shards))


def lists_in(runtime: Embedded, request: Request) -> Lists:
    """`request` is put for each subject, in no particular order, or for each item by name."""
    answer = runtime.shard.answer
    if request.placement in _ABOUT_ITEMS:
        items = _items_in(runtime)
        answers = ((item, answer(replace(request, items=[item]))) for item in items)
        return Lists("for", len(items), answers)
    if request.placement != NEXT and request.time is None:
        # Otherwise "now" would move on between the first list and the last.
        request = replace(request, time=wall_clock())
    stored = heads(runtime.store.scan(codec.SUBJECTS))
    subjects = (head.subject for head in stored if not head.is_visitor)
    answers = ((subject, answer(replace(request, subject=subject))) for subject in subjects)
    return Lists("subject", runtime.shard.totals.subjects, answers)


def risks_in(runtime: Embedded, outcome: str, location: str | None, time: int | None) -> Lists:
    """Highest first."""
    total, risks = runtime.engine.domain.risks(runtime.shard).in_bulk(outcome, location, time)
    answers = ((each.subject, msgspec.json.encode(each)) for each in risks)
    return Lists("subject", total, answers, are_risks=True)


def _items_in(runtime: Embedded) -> list[str]:
    """Those that are in a closed basket, or in the catalogue."""
    engine = runtime.engine
    support = runtime.shard.population.counts.view.popularity.support
    bought = engine.vocabulary.names_of(np.flatnonzero(support).astype(np.int32))
    return sorted({*bought, *engine.catalogue.listings})
