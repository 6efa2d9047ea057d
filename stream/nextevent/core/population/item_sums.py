"""Every `ItemSum` of every item, such as its trend, and the same sums over all baskets.

A sum with a half-life is never decayed. Later baskets add larger terms instead, relative to a
*landmark* in time, and whoever reads it scales it down. So a basket can be subtracted at any time
by the very term that it added, and the order of the baskets does not matter beyond rounding.

The landmark moves in steps that every half-life divides. That multiplies each sum by a power of
two, which is exact, so a sum does not depend on when it was stored or read back.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.core.population.statistic import columns_for
from nextevent.core.population.statistics import BASKET_SUMS, ITEM_SUMS
from nextevent.core.population.update_log import NO_HOUR, NO_ROW_HERE, LogArrays
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Longs, Record, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys, sorts_before
from nextevent.kernels.vocabulary import Vocabulary

ALL_SUMS = sum(each.bit for each in ITEM_SUMS)
LEADERS = 30
_LANDMARK_HOURS = 420 * 24
# Terms without a half-life are multiples of this, so that their sums are exact.
_GRAIN = 2.0**-20
# What is left after a subtraction is only rounding, if it is below this share of the term.
_ROUNDING = 1e-6
_STORED = np.dtype("<f8")

_DEFINITIONS = np.array(
    [
        (
            each.bit,
            24 * each.half_life_days,
            each.constant,
            each.if_first,
            each.over_size,
            each.times_place,
            each.per_right,
            each.has_leaders,
            each.is_of_baskets,
        )
        for each in ITEM_SUMS
    ],
    np.dtype(
        [
            ("bit", "i8"),
            ("half_life", "i8"),  # In hours.
            ("constant", "f8"),
            ("if_first", "f8"),
            ("over_size", "f8"),
            ("times_place", "f8"),
            ("per_right", "f8"),
            ("has_leaders", "?"),
            ("is_of_baskets", "?"),
        ],
        align=True,
    ),
)

_HALVINGS_AN_HOUR = np.array(
    [1 / (24 * each.half_life_days) if each.half_life_days else 0.0 for each in ITEM_SUMS]
)

PackedSums = tuple[int, bytes]
"""A landmark, and some items' sums at it, as little-endian doubles."""


class SumTotals(Struct, array_like=True):
    """One shard's part of the sums over all baskets."""

    latest_hour: int
    baskets: list[float]
    """At the landmark of that hour."""


class SumArrays(NamedTuple):
    """What kernels read. A *column* is the place of a sum in `ITEM_SUMS`."""

    of: Floats
    """By item, and then by column, as far as the last that is in use."""
    baskets: Floats
    """By column, for those with a half-life."""
    scales: Floats
    """By column: what brings a sum from the landmark to the latest hour."""
    leaders: Ints
    """By column: the items with the largest sums, in order, and then NOTHING."""
    definitions: Records


@compiled
def _is_ahead(sums: SumArrays, column: int, item: int, other: int, keys: SortKeys) -> bool:
    if other == NOTHING:
        return True
    lead = sums.of[item, column] - sums.of[other, column]
    return lead > 0 if lead else sorts_before(keys, item, other)


@compiled
def _place_among_leaders(sums: SumArrays, column: int, item: int) -> int:
    """The last place, if it has none."""
    place = 0
    while place < LEADERS - 1 and sums.leaders[column, place] != item:
        place += 1
    return place


@compiled
def _promote(sums: SumArrays, column: int, item: int, keys: SortKeys) -> None:
    """The item's sum has risen."""
    last = sums.leaders[column, LEADERS - 1]
    if sums.of[item, column] <= 0:
        return
    if last != item and not _is_ahead(sums, column, item, last, keys):
        return
    place = _place_among_leaders(sums, column, item)
    while place and _is_ahead(sums, column, item, sums.leaders[column, place - 1], keys):
        sums.leaders[column, place] = sums.leaders[column, place - 1]
        place -= 1
    sums.leaders[column, place] = item


@compiled
def _refill_leaders(sums: SumArrays, keys: SortKeys) -> None:
    for column, definition in enumerate(sums.definitions):
        if definition.has_leaders:
            for place in range(LEADERS):
                sums.leaders[column, place] = NOTHING
            for item in range(len(sums.of)):
                _promote(sums, column, item, keys)


@compiled
def _plus(total: float, term: float, has_half_life: bool) -> float:
    is_rounding = has_half_life and total + term < -term * _ROUNDING
    return 0.0 if is_rounding else total + term


@compiled
def _weight_of(update: Record, definition: Record, landmark: int) -> float:
    """What multiplies each term that the update adds to a sum. 0 if it adds none."""
    if not update.statistics & definition.bit or definition.is_of_baskets != (update.lefts == 0):
        return 0.0
    if not definition.half_life:
        return float(update.sign)
    if update.hour == NO_HOUR:
        return 0.0
    halvings, rest = divmod(update.hour - landmark, definition.half_life)
    return math.ldexp(update.sign * 2.0 ** (rest / definition.half_life), max(halvings, -2000))


@compiled
def _term(definition: Record, position: int, update: Record) -> float:
    size = update.length
    term = definition.constant + definition.if_first * (position == 0) + definition.over_size / size
    term += definition.times_place * ((position + 0.5) / size - 0.5)
    term += definition.per_right * (size - update.lefts)
    return float(math.floor(term / _GRAIN + 0.5) * _GRAIN)


@compiled
def _add_update(
    sums: SumArrays,
    log: LogArrays,
    update: Record,
    column: int,
    weight: float,
    from_page: Longs,
    keys: SortKeys,
) -> bool:
    """Returns whether a leader has fallen."""
    definition = sums.definitions[column]
    has_fallen = False
    for position in range(update.length):
        item = log.items[update.start + position]
        is_stored = len(from_page) > 0 and update.page < from_page[item]
        if is_stored or log.previous[update.start + position] == NO_ROW_HERE:
            continue
        term = weight * _term(definition, position, update)
        sums.of[item, column] = _plus(sums.of[item, column], term, definition.half_life > 0)
        # Only the partition with the first item counts the basket, so their totals add up.
        if position == 0 and definition.half_life:
            sums.baskets[column] = _plus(sums.baskets[column], weight, True)
        if definition.has_leaders and weight > 0:
            _promote(sums, column, item, keys)
        elif definition.has_leaders:
            has_fallen |= sums.leaders[column, _place_among_leaders(sums, column, item)] == item
    return has_fallen


@kernel
def _count(
    all_sums: SumArrays,
    whole_log: LogArrays,
    first: int,
    last: int,
    landmark: int,
    from_page: Longs,
    sort_keys: SortKeys,
) -> None:
    sums = reference(all_sums)
    log = reference(whole_log)
    keys = reference(sort_keys)
    has_fallen = False
    for update in log.updates[first:last]:
        for column, definition in enumerate(sums.definitions):
            weight = _weight_of(update, definition, landmark)
            if weight:
                has_fallen |= _add_update(sums, log, update, column, weight, from_page, keys)
    if has_fallen:
        _refill_leaders(sums, keys)


@kernel
def _find_leaders(sums: SumArrays, keys: SortKeys) -> None:
    _refill_leaders(reference(sums), reference(keys))


_COUNT = Pinned(_count)
_NONE_STORED: Longs = np.zeros(0, np.int64)


def _landmark_for(hour: int) -> int:
    return hour - hour % _LANDMARK_HOURS


class ItemSums:
    """It takes no memory by item until `start_using`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.is_in_use = False
        self.latest_hour = NO_HOUR
        """Of any basket so far. Trends are read as they stood then."""
        self.arrays = SumArrays(
            of=np.zeros((0, len(BASKET_SUMS))),
            baskets=np.zeros(len(ITEM_SUMS)),
            scales=np.ones(len(ITEM_SUMS)),
            leaders=np.full((len(ITEM_SUMS), LEADERS), NOTHING, np.int32),
            definitions=_DEFINITIONS,
        )
        self._vocabulary = vocabulary

    def start_using(self, mask: int = 0) -> None:
        """The sums of baskets, and any others in this mask."""
        if not self.is_in_use:
            self.is_in_use = True
            self._vocabulary.size_along(self)
        if mask:
            self._make_room(0, columns_for(mask, ITEM_SUMS))

    def fit(self, items: int) -> None:
        self._make_room(items, 0)

    def _make_room(self, items: int, columns: int) -> None:
        old = self.arrays.of
        if items > len(old) or columns > old.shape[1]:
            larger = np.zeros(np.maximum((items, columns), old.shape))
            larger[: len(old), : old.shape[1]] = old
            self.arrays = self.arrays._replace(of=larger)

    @property
    def totals(self) -> SumTotals:
        return SumTotals(self.latest_hour, self.arrays.baskets.tolist())

    def count(self, log: LogArrays, first: int, last: int, from_page: Longs = _NONE_STORED) -> None:
        """Apply these updates of the log. With `from_page`, by item, only those from that page."""
        self._move_to(max(log.updates["hour"][first:last].tolist(), default=NO_HOUR))
        keys = self._vocabulary.sort_keys
        _COUNT.call(self.arrays, log, first, last, _landmark_for(self.latest_hour), from_page, keys)

    def packed(self, items: Ints) -> list[PackedSums]:
        """Each item's sums, apart."""
        landmark = _landmark_for(self.latest_hour)
        return [(landmark, sums.tobytes()) for sums in self.arrays.of[items].astype(_STORED)]

    def pack(self, sums: Floats) -> PackedSums:
        return _landmark_for(self.latest_hour), sums.astype(_STORED).tobytes()

    def unpack(self, packed: PackedSums, items: Ints) -> None:
        """Set these items' sums. Raises ValueError if the bytes do not fit them."""
        landmark, data = packed
        sums = np.frombuffer(data, _STORED).reshape(len(items), -1)
        self._move_to(landmark)
        self._make_room(0, sums.shape[1])
        self.arrays.of[items] = self._at_own_landmark(sums, landmark, self.arrays.of.shape[1])

    def copy_from(self, source: "ItemSums", items: Ints) -> None:
        self.start_using()
        if len(items):
            self.unpack(source.pack(source.arrays.of[items]), items)

    def set_totals(self, parts: Collection[SumTotals]) -> None:
        """Call this last, after setting any sums."""
        self._move_to(max((part.latest_hour for part in parts), default=NO_HOUR))
        self.arrays.baskets[:] = sum(
            self._at_own_landmark(np.array([part.baskets]), _landmark_for(part.latest_hour))[0]
            for part in parts
        )
        _find_leaders(self.arrays, self._vocabulary.sort_keys)

    def take_published(self, items: Ints, packed: Sequence[PackedSums | None]) -> None:
        """Bring a worker's copy up to date."""
        self.start_using()
        self.arrays.of[items] = 0
        alike: dict[tuple[int, int], list[int]] = {}
        for index, each in enumerate(packed):
            if each:
                alike.setdefault((each[0], len(each[1])), []).append(index)
        for (landmark, _), indexes in alike.items():
            data = b"".join(each[1] for index in indexes if (each := packed[index]))
            self.unpack((landmark, data), items[indexes])

    def _move_to(self, hour: int) -> None:
        if hour <= self.latest_hour:
            return
        old_landmark = _landmark_for(self.latest_hour)
        self.latest_hour = hour
        arrays = self.arrays
        if _landmark_for(hour) != old_landmark:
            arrays.of[:] = self._at_own_landmark(arrays.of, old_landmark, arrays.of.shape[1])
            arrays.baskets[:] = self._at_own_landmark(arrays.baskets[None], old_landmark)[0]
            _find_leaders(arrays, self._vocabulary.sort_keys)
        np.exp2(_HALVINGS_AN_HOUR * -(hour % _LANDMARK_HOURS), out=arrays.scales)

    def _at_own_landmark(
        self, sums: Floats, landmark: int, columns: int = len(ITEM_SUMS)
    ) -> Floats:
        """Columns that `sums` lacks are 0."""
        whole = np.zeros((len(sums), columns))
        whole[:, : sums.shape[1]] = sums
        halvings = _HALVINGS_AN_HOUR[:columns] * (_landmark_for(self.latest_hour) - landmark)
        np.ldexp(whole, -halvings.round().astype(np.int32), out=whole)
        return whole
