"""The lessons that count each patient once, however often an event or a pair recurs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from nextevent.pipeline.population import Lesson
from nextevent.pipeline.timeline import Occurrence, Timeline


def pairs(lefts: Collection[str], rights: Collection[str], sign: int, erases: bool) -> list[Lesson]:
    items = *sorted(lefts), *sorted(rights)
    return [Lesson(items, sign, erases, len(lefts))] if lefts and rights else []


def supports(items: Collection[str], sign: int, erases: bool, with_patient: bool) -> list[Lesson]:
    lefts = 0 if with_patient else len(items)
    return [Lesson(tuple(sorted(items)), sign, erases, lefts)] if items else []


def change_timeline(
    timeline: Timeline, occurrence: Occurrence, sign: int, horizon: int | None, erases: bool = False
) -> list[Lesson]:
    """Add or remove an occurrence. It may come late, so pairs can be gained and lost at once."""
    item, was_there = occurrence.item, occurrence.item in timeline.times
    old_lefts, old_rights = timeline.links(item, horizon)
    (timeline.add if sign > 0 else timeline.remove)(occurrence)
    lefts, rights = timeline.links(item, horizon)
    changed = [item] * (was_there != (item in timeline.times))
    return [
        *pairs(old_lefts - lefts, [item], -1, erases),
        *pairs([item], old_rights - rights, -1, erases),
        *supports(changed, sign, erases, with_patient=timeline.size == (sign > 0)),
        *pairs(lefts - old_lefts, [item], 1, erases),
        *pairs([item], rights - old_rights, 1, erases),
    ]


def visit_lessons(
    visit: Sequence[str], others: Sequence[Sequence[str]], sign: int, erases: bool
) -> Iterator[Lesson]:
    """What a visit holds that none of the patient's other visits does."""
    items = frozenset(visit)
    met: dict[str, set[str]] = defaultdict(set)
    for shared in map(items.intersection, others):
        for item in shared:
            met[item] |= shared
    yield from supports(items - met.keys(), sign, erases, with_patient=not others)
    lefts_of: dict[frozenset[str], list[str]] = defaultdict(list)
    for item in visit:
        lefts_of[items.difference(met[item])].append(item)
    for rights, lefts in lefts_of.items():
        yield from pairs(lefts, rights, sign, erases)
