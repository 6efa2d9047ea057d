"""The population of formats 1 and 2."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.update_log import NO_HOUR
from nextevent.state.codec import Codec, key_number, numbered_key
from nextevent.state.store import Store

_PLAIN = Codec(list[Any])
_NAMES_A_PAGE = 128
# Format 1 did not count mentions, so its names stay unless their own rows show them unused.
_UNKNOWN_MENTIONS = 2**40


def upgraded_population(store: Store) -> dict[bytes, bytes]:
    """Today's head, journal and supports, for a store whose head is older. Else nothing.

    These depend on each other, so no one of them can be upgraded as it is decoded. The store is not
    changed: it may be read-only, or a copy of a changelog. The caller commits them.
    """
    stored = store.get(b"q")
    if not stored or stored[0] >= 3:
        return {}
    old = _PLAIN.decode(stored)
    old += [None, 0, None][len(old) - 7 :]  # The fields that format 2 added.
    numbers, baskets, erasures, folded_erasures, first_page, next_page, has_unpublished = old[:7]
    statistics, unpublished_from, sum_totals = old[7:]
    # Format 1 named its statistics here, and not with each update.
    first = sum(1 << number for number in set(numbers)) | SUPPORTS if numbers else 0

    pages = {}
    for key, value in store.scan(b"qj"):
        page: list[Any] = [*_PLAIN.decode(value), [], []]
        items, shapes, extras, hours = page[:4]
        # Format 1 only counted its erasures, so any subtraction may be one that is still owed.
        extras = extras or [
            (first, sign < 0 and erasures != folded_erasures) for _, sign, _ in shapes
        ]
        updates = zip(shapes, extras, hours or [NO_HOUR] * len(shapes), strict=True)
        pages[key] = [
            items,
            [
                (length, lefts, mask, sign, erases, hour)
                for (length, sign, lefts), (mask, erases), hour in updates
            ],
        ]
    upgraded = pages | (dict(_format_1_supports(store, pages)) if statistics is None else {})
    upgraded[b"q"] = [
        first | (statistics or 0),
        baskets,
        first_page,
        next_page,
        unpublished_from if has_unpublished else None,
        sum_totals,
    ]
    return {key: _PLAIN.encode(value) for key, value in upgraded.items()}


def _format_1_supports(
    store: Store, pages: dict[bytes, list[Any]]
) -> Iterator[tuple[bytes, list[Any]]]:
    """It kept each support in the row's snapshot, which may hold some of the journal's updates."""
    names = [name for _, value in store.scan(b"qn") for name in _PLAIN.decode(value)]
    supports = np.zeros(len(names), "<i4")
    next_pages = np.zeros(len(names), np.int64)
    for key, value in store.scan(b"qr"):
        next_pages[key_number(key)], supports[key_number(key)] = _PLAIN.decode(value)[:2]
    for key, (packed, updates) in pages.items():
        lengths, lefts, _, signs, *_ = np.array(updates).T
        items = np.frombuffer(packed, "<i4")
        added = np.repeat(signs * ((lefts == 0) | (lefts == lengths)), lengths)
        np.subtract.at(supports, items, added * (key_number(key) < next_pages[items]))
    for page, start in enumerate(range(0, len(names), _NAMES_A_PAGE)):
        some = supports[start : start + _NAMES_A_PAGE]
        mentions = np.full(len(some), _UNKNOWN_MENTIONS, "<i8")
        yield numbered_key(b"qs", page), [some.tobytes(), mentions.tobytes()]
