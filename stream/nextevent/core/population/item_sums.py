"""Every `ItemSum` of every item, such as its trend, and the same sums over all baskets.

A sum with a half-life is never decayed. Later baskets add larger terms instead, relative to a
*landmark* in time, and whoever reads it scales it down. So a basket can be subtracted at any time
by the very term that it added, and the order of the baskets does not matter beyond rounding.

The landmark moves in steps that every half-life divides. That multiplies each sum by a power of
two, which is exact, so a sum does not depend on when it was stored or read back.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.core.population.statistic import LANDMARK_DAYS, ItemSum, columns_for
from nextevent.core.population.update_log import NO_HOUR, NO_ROW_HERE, LogArrays, adds_to
from nextevent.kernels.arrays import NOTHING, Bools, Floats, Ints, Longs, Record, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import promote
from nextevent.kernels.vocabulary import Vocabulary

LEADERS = 30
_ALL = -1
_LANDMARK_HOURS = LANDMARK_DAYS * 24
# Terms without a half-life are multiples of this, so that their sums are exact.
_GRAIN = 2.0**-20
# What is left after a subtraction is only rounding, if it is below this share of the term.
_ROUNDING = 1e-6
_STORED = np.dtype("<f8")

_LEADER = np.dtype([("item", "i4"), ("count", "f8")], align=True)
# An `ItemSum`, as kernels take it.
_DEFINITION = np.dtype(
    [
        ("bit", "i8"),
        ("lane", "i8"),
        ("half_life", "i8"),
        ("constant", "f8"),
        ("if_first", "f8"),
        ("over_size", "f8"),
        ("times_place", "f8"),
        ("per_right", "f8"),
        ("has_leaders", "?"),
        ("is_of_baskets", "?"),
    ],
    align=True,
)

PackedSums = tuple[int, bytes]
"""A landmark, and some items' sums at it, as little-endian doubles."""


class SumTotals(Struct, array_like=True):
    """One shard's part of the sums over all baskets."""

    latest_hour: int
    baskets: list[float]
    """At the landmark of that hour."""


class SumArrays(NamedTuple):
    """What kernels read. Each `ItemSum` has its column."""

    of: Floats
    """By item, and then by column, as far as the last that is in use."""
    baskets: Floats
    """By column, for those with a half-life."""
    scales: Floats
    """By column: what brings a sum from the landmark to the latest hour."""
    leaders: Records
    """By column: each `item` with one of the largest sums, in order, and then NOTHING."""
    definitions: Records
    """By column, as far as `of` goes."""


@compiled
def _promote(sums: SumArrays, column: int, item: int, keys: SortKeys) -> None:
    """The item's sum has risen. Vacant places count 0, so the leaders are always full."""
    if sums.of[item, column] > 0:
        promote(sums.leaders[column], LEADERS, item, 1, sums.of[item, column], keys)


@compiled
def _refill_leaders(sums: SumArrays, keys: SortKeys) -> None:
    for column, definition in enumerate(sums.definitions):
        if definition.has_leaders:
            for leader in sums.leaders[column]:
                leader.item = NOTHING
                leader.count = 0
            for item in range(len(sums.of)):
                _promote(sums, column, item, keys)


@compiled
def _plus(total: float, term: float, has_half_life: bool) -> float:
    is_rounding = has_half_life and total + term < -term * _ROUNDING
    return 0.0 if is_rounding else total + term


@compiled
def _weight_of(update: Record, definition: Record, landmark: int) -> float:
    """What multiplies each term that the update adds to a sum. 0 if it adds none."""
    is_named = adds_to(update, definition.bit, definition.lane)
    if not is_named or definition.is_of_baskets != (update.lefts == 0):
        return 0.0
    if not definition.half_life:
        return float(update.sign)
    if update.hour == NO_HOUR:
        return 0.0
    halvings, rest = divmod(update.hour - landmark, definition.half_life)
    return math.ldexp(update.sign * 2.0 ** (rest / definition.half_life), int(max(halvings, -2000)))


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
        old = sums.of[item, column]
        sums.of[item, column] = _plus(old, term, definition.half_life > 0)
        # Only the partition with the first item counts the basket, so their totals add up.
        if position == 0 and definition.half_life:
            sums.baskets[column] = _plus(sums.baskets[column], weight, True)
        if definition.has_leaders and term > 0:
            _promote(sums, column, item, keys)
        elif definition.has_leaders:
            has_fallen |= old >= sums.leaders[column, LEADERS - 1].count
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


@kernel
def _set_scales(scales: Floats, halvings_an_hour: Floats, hours: int) -> None:
    for column, rate in enumerate(halvings_an_hour):
        scales[column] = 2.0 ** (-rate * hours)


_COUNT = Pinned(_count)
_SET_SCALES = Pinned(_set_scales)
_NONE_STORED: Longs = np.zeros(0, np.int64)


def _landmark_for(hour: int) -> int:
    return hour - hour % _LANDMARK_HOURS


class ItemSums:
    """It takes no memory by item until `start_using`."""

    def __init__(self, vocabulary: Vocabulary, declared: Sequence[ItemSum]) -> None:
        self.latest_hour = NO_HOUR
        """Of any basket so far. Trends are read as they stood then."""
        self._declared = declared
        self._vocabulary = vocabulary
        self._used = 0
        columns = columns_for(_ALL, declared)
        self._definitions = np.zeros(columns, _DEFINITION)
        self._halvings_an_hour = np.zeros(columns)
        for each in declared:
            fields = _DEFINITION.names or ()
            self._definitions[each.column] = tuple(getattr(each, field) for field in fields)
            self._halvings_an_hour[each.column] = each.half_life and 1 / each.half_life
        self.arrays = SumArrays(
            of=np.zeros((0, 0)),
            baskets=np.zeros(columns),
            scales=np.ones(columns),
            leaders=np.full((columns, LEADERS), np.array((NOTHING, 0), _LEADER)),
            definitions=self._definitions[:0],
        )
        vocabulary.size_along(self)

    @property
    def is_in_use(self) -> bool:
        return len(self.arrays.definitions) > 0

    def start_using(self, mask: int) -> None:
        """Give these sums their columns. Cheap if they have them."""
        if mask & ~self._used:
            self._used |= mask
            self._make_room(0, columns_for(mask, self._declared))

    def fit(self, items: int) -> None:
        self._make_room(items, 0)

    def _make_room(self, items: int, columns: int) -> None:
        old = self.arrays.of
        if items > len(old) or columns > old.shape[1]:
            definitions = self._definitions[: max(columns, old.shape[1])]
            larger = np.zeros((max(items, len(old)), len(definitions)))
            larger[: len(old), : old.shape[1]] = old
            self.arrays = self.arrays._replace(of=larger, definitions=definitions)

    def has_any(self, items: Ints) -> Bools:
        """For each: whether a sum counts it that has no half-life, and so returns to 0 exactly."""
        is_exact = self.arrays.definitions["half_life"] == 0
        found: Bools = np.count_nonzero(self.arrays.of[items][:, is_exact], axis=1) > 0
        return found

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
        self.arrays.of[items] = self._at_own_landmark(sums, landmark, self.arrays.of)

    def copy_from(self, source: "ItemSums", items: Ints) -> None:
        self.unpack(source.pack(source.arrays.of[items]), items)

    def set_totals(self, parts: Collection[SumTotals]) -> None:
        """Call this last, after setting any sums."""
        self._move_to(max((part.latest_hour for part in parts), default=NO_HOUR))
        baskets = self.arrays.baskets
        baskets[:] = sum(
            self._at_own_landmark(np.array(part.baskets), _landmark_for(part.latest_hour), baskets)
            for part in parts
        )
        _find_leaders(self.arrays, self._vocabulary.sort_keys)

    def take_published(self, items: Ints, packed: Sequence[PackedSums | None]) -> None:
        """Bring a worker's copy up to date."""
        self.arrays.of[items] = 0
        # Those with one landmark and as many columns are unpacked together.
        alike: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
        for item, each in zip(items.tolist(), packed, strict=True):
            if each:
                alike[each[0], len(each[1])][item] = each[1]
        for (landmark, _), sums in alike.items():
            self.unpack((landmark, b"".join(sums.values())), np.fromiter(sums, np.int32))

    def _move_to(self, hour: int) -> None:
        if hour <= self.latest_hour:
            return
        old_landmark = _landmark_for(self.latest_hour)
        self.latest_hour = hour
        arrays = self.arrays
        if _landmark_for(hour) != old_landmark:
            for sums in (arrays.of, arrays.baskets):
                sums[:] = self._at_own_landmark(sums, old_landmark, sums)
            _find_leaders(arrays, self._vocabulary.sort_keys)
        _SET_SCALES.call(arrays.scales, self._halvings_an_hour, hour % _LANDMARK_HOURS)

    def _at_own_landmark(self, sums: Floats, landmark: int, like: Floats) -> Floats:
        """With as many columns as `like` has. Those that `sums` lacks are 0."""
        columns = like.shape[-1]
        whole = np.zeros((*sums.shape[:-1], columns))
        whole[..., : sums.shape[-1]] = sums[..., :columns]
        halvings = self._halvings_an_hour[:columns] * (_landmark_for(self.latest_hour) - landmark)
        np.ldexp(whole, -halvings.round().astype(np.int32), out=whole)
        return whole
