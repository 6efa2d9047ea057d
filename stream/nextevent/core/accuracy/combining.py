"""Adds up what several partitions have counted, and changes none of it.

Partitions change their model or their arms at different moments, and in a rolling deploy some go
back and forth. So their periods and experiments are matched by what ran and when.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from nextevent.core.accuracy.experiment import Experiment, essence
from nextevent.core.accuracy.tallies import Period


def added(one: Any, other: Any) -> Any:
    """The sum of two numbers, or of two like collections of them. None is nothing."""
    if one is None or other is None:
        return other if one is None else one
    if isinstance(one, Struct):
        return type(one)(*map(added, astuple(one), astuple(other)))
    if isinstance(one, dict):
        return {key: added(one.get(key), other.get(key)) for key in one | other}
    return list(map(added, one, other)) if isinstance(one, list) else one + other


def joined_periods(parts: Iterable[Mapping[int, Period]], current: int) -> dict[int, Period]:
    """Each keeps its number if that is free and below `current`. Else it gets a negative one."""
    whole: dict[int, Period] = {}
    for part in parts:
        unmatched = dict(whole)
        for number, period in sorted(part.items()):
            matches = (
                n
                for n, each in unmatched.items()
                if each.model == period.model and (n == number or _overlap(each, period))
            )
            if (match := next(matches, None)) is not None:
                whole[match] = _joined_period(unmatched.pop(match), period)
            elif number in whole or number >= current:
                whole[min([0, *whole]) - 1] = period
            else:
                whole[number] = period
    return whole


def _overlap(one: Period, other: Period) -> bool:
    return max(one.started or 0, other.started or 0) < min(one.ended or 0, other.ended or 0)


def _joined_period(one: Period, other: Period) -> Period:
    return Period(
        one.model,
        added(one.tallies, other.tallies),
        added(one.slices, other.slices),
        added(one.calibration, other.calibration),
        *_dates_of(one, other),
    )


def _dates_of(
    one: Period | Experiment, other: Period | Experiment
) -> tuple[int | None, int | None]:
    """From the first start, which is unknown if either is, to the last end."""
    return (
        min(one.started or 0, other.started or 0) or None,
        max(one.ended or 0, other.ended or 0) or None,
    )


def joined_experiments(
    parts: Sequence[tuple[Experiment, list[Experiment]]],
) -> tuple[Experiment, list[Experiment]]:
    """From each partition's running experiment and its ended ones, those of the whole.

    The arms are those of the partition that changed last. Others are taken to have ended then.
    """
    newest, its_ended = max(parts, key=lambda part: (_last_change(*part), part[0].aliases[-1:]))
    changed_at = _last_change(newest, its_ended)
    design = essence(newest.design)
    found = [each for running, ended in parts for each in (*ended, running) if each.design]
    # For now, one that is running has not ended before the last change.
    found = [replace(each, ended=each.ended or changed_at or None) for each in found]
    whole: list[Experiment] = []
    for each in sorted(found, key=lambda each: each.started or 0):
        for place, known in enumerate(whole):
            if known.is_resumed_by(each.design, each.started or 0):
                whole[place] = _joined_experiment(known, each)
                break
        else:
            whole.append(each)
    running = next((e for e in reversed(whole) if essence(e.design) == design), None)
    ended = sorted((e for e in whole if e is not running), key=lambda each: each.ended or 0)
    return replace(running, ended=None) if running else Experiment(), ended


def _last_change(running: Experiment, ended: list[Experiment]) -> int:
    return max([running.started or 0, *(each.ended or 0 for each in ended)])


def _joined_experiment(one: Experiment, other: Experiment) -> Experiment:
    aliases = sorted({*one.aliases, *other.aliases})
    return Experiment(one.design, added(one.sums, other.sums), aliases, *_dates_of(one, other))
