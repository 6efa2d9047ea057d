"""Turns what formats 1 and 2 stored into format 3.

A value starts with the number of its format. One of an older format is upgraded each time that it
is decoded, wherever it was found: in a store, a changelog, another topic or a backup. It is stored
anew only when it next changes, so opening a state rewrites nothing but the population's
journal.

An upgrade works on plain MessagePack, and imports none of today's types. So it stays right when
they change, and a later format adds a step after it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from nextevent.settings.options import OPTIONS
from nextevent.settings.stored import UNLIMITED_HISTORY, StoredSettings
from nextevent.state.codec import TOTALS, TOTALS_KEY, encode, key_number, numbered_key, unreadable
from nextevent.state.store import Store

_IDS_IN_CHUNK = 32
_ITEMS_IN_PAGE = 128
_SUPPORTS_BIT = 1 << 30
_NO_HOUR = -(2**31)
# In an experiment's stamp, in place of a checksum. A serial then stands in place of its start.
_BY_SERIAL = -1
NOT_RESTORED = b"q", b"local/purge"
"""Format 1's backups held the population and the notes for a purge too."""
# Format 1 did not count mentions, so its names stay unless their own rows show them unused.
_UNKNOWN_MENTIONS = 2**40
# Format 2 ended a patient's record at its last event. What it counted that way is dropped: these
# statistics, their columns, which came last, and the calibration.
_RETIRED_PAIRS = 22, 23, 24, 25, 31, 32, 33, 34, 35
_RETIRED = sum(1 << number for number in (*_RETIRED_PAIRS, 26, 27, 28))
_KEPT_COLUMNS = 5
_KEPT_SUMS = 12
# Format 2 stored the weights of `due` without names, in this order.
_DUE_FEATURES = (
    "constant, frequency, recent frequency, latest frequency, share of basket, count, "
    "rate since first, in last basket, age, lapse, due, off schedule, idle, basket size"
)


def upgraded(name: str, data: bytes) -> bytes:
    """The MessagePack that today's format has for a value of this type, less the version byte."""
    if name not in UPGRADES:  # Fields have only been added at its end, with defaults.
        return data[1:]
    try:
        return msgspec.msgpack.encode(UPGRADES[name](msgspec.msgpack.decode(data[1:])))
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise unreadable(error) from None


def settings_of_unit(unit: str) -> StoredSettings:
    """Formats 1 and 2 stored no settings but their `Domain.unit`.

    Their histories may be longer than the default limit, and nothing says by how much.
    """
    values: dict[str, Any] = {"model": "adjusted-confidence", "max_history": UNLIMITED_HISTORY}
    for flag in unit.split("--")[1:]:
        name, _, value = flag.strip().partition(" ")
        if value != OPTIONS[name].default:
            values[name] = value or True
    return StoredSettings(values)


def holdout_in(shard: Store) -> float:
    """The share that was held out. Format 2 stored no settings, but its totals show that one."""
    totals = shard.get(TOTALS_KEY)
    design = TOTALS.decode(totals).experiment.design if totals else ()
    return sum(arm.share for arm in design if arm.name == "holdout")


def with_partitions(positions: dict[str, int], own: int) -> dict[str, int]:
    """A checkpoint's positions by TOPIC:PARTITION. Formats 1 and 2 left out its own number."""
    return {key if ":" in key else f"{key}:{own}": each for key, each in positions.items()}


def unlisted_topics(format: int, named_by_default: set[str]) -> set[str]:
    """Format 1 kept no list of the topics that it created, so any with our name is taken as one."""
    return named_by_default if format == 1 else set()


def left_in_population(baskets: list[tuple[str, ...]], unit: str) -> list[tuple[str, ...]]:
    """Of a handover's `still_counted`. Format 1 had subtracted a clinic's, though it said not."""
    return baskets if unit == "--profile retail" else []


def _named(array: list[Any], names: str) -> dict[str, Any]:
    """An older record may end before the last names."""
    return dict(zip(names.split(), array, strict=False))


def _head(array: list[Any]) -> list[Any]:
    """One head had the fields of shoppers and patients alike. Each now takes its own from `own`."""
    old = _named(
        array,
        "subject last_time baskets_begun carts segments event_ids spent timeline counted "
        "patched_from later_segments exposure wordings",
    )
    occurrences, progress = old.get("timeline") or ([], None)
    if progress and len(progress) > 6:
        progress[6] = None  # Its forecast was for the calibration.
    parts = {
        b"c": (old["carts"], 0),
        b"h": (old["segments"], old.get("later_segments", 0)),
        b"o": (occurrences, 0),
        b"w": (old.get("wordings", []), 0),
    }
    ids = {}
    for kind, (total, chunks, tail) in ((b"e", old["event_ids"]), (b"x", old["spent"])):
        ids[kind] = total, tail
        if chunks:
            parts[kind] = [total // _IDS_IN_CHUNK - chunks], chunks - 1
    own = {"baskets_begun": old["baskets_begun"], "spent": ids[b"x"], "progress": progress}
    counting = old.get("counted"), old.get("patched_from", 0)
    start = old["subject"], old["last_time"], None, ids[b"e"]
    return [*start, parts, own, *counting, _exposure(old.get("exposure")), None]


def _exposure(array: list[Any] | None) -> list[Any] | None:
    """A subject was enrolled in one experiment at most, and knew it by its serial."""
    if array is None:
        return None
    lists, serial, outcomes = array
    return [lists, [[(_BY_SERIAL, serial), outcomes]] if outcomes else []]


def _totals(array: list[Any]) -> list[Any]:
    """Its tallies have changed, wherever they are, and an experiment had a serial and no dates."""
    old = _named(
        array,
        "events baskets subjects rejected ignored dropped tallies k_selector slices expired model "
        "period earlier placements lists experiment left_out calibration",
    )
    groups = [old["tallies"], old.get("slices", {}), *old.get("placements", {}).values()]
    for _, tallies, slices in old.get("earlier", {}).values():
        groups += tallies, slices
    for group in groups:
        group |= {name: _tally(tally) for name, tally in group.items()}
    if "calibration" in old:
        old["calibration"] = {}
    if old.get("model") is not None:  # Its settings leave out the defaults of their time.
        old["model"] = {"model": "adjusted-confidence"} | old["model"]
    del old["k_selector"][1:]  # The leader stays. Its rivals' leads could have no interval.
    if "experiment" in old:
        design, serial, sums = old["experiment"]
        old["experiment"] = [design, sums, [(_BY_SERIAL, serial)]]
    return list(old.values())


def _tally(array: list[Any]) -> list[Any]:
    """Each lead had a field of its own, and did not note whose its baskets were."""
    old = _named(array[8:], "main answered baseline zero")
    answered = old.pop("answered", None)
    leads = {rival: [0, 0, 0, 0, 0, 0, lead[:2]] for rival, lead in old.items() if lead}
    return [*array[:8], answered, leads]


def _status(array: list[Any]) -> list[Any]:
    partition, owner, totals, *rest = array
    return [partition, owner, _totals(totals), *rest]


def _cart(array: list[Any]) -> list[Any]:
    """Its number was only in its key, from which its shopper still takes it."""
    return [0, *array]


def _handover(array: list[Any]) -> list[Any]:
    """Format 1 sent a shopper's baskets without subtracting them, and neither sent the merge."""
    old = _named(
        array,
        "into last_time history carts timeline is_subtracted arrival continues lists_shown sex "
        "is_dead wordings",
    )
    baskets = [_named(each, "id items opened closed in_population") for each in old["history"]]
    counted = [each["items"] for each in baskets if each.get("in_population")]
    merge = {"type": "subjects-merged", "subject": "", "is_live": True}
    start = old["into"], [old], old["last_time"], None, merge, old.get("arrival"), None
    return [*start, old.get("continues", False), None, [] if old.get("is_subtracted") else counted]


def _in_flight(array: list[Any]) -> list[Any]:
    """It may hold a handover."""
    old = _named(array, "subject event arrival handover claim")
    if old.get("handover"):
        old["handover"] = _handover(old["handover"])
    return list(old.values())


def _snapshot(array: list[Any]) -> list[Any]:
    """Format 1 had each statistic's items and counts as they are, and the item's support."""
    from nextevent.core.population.exact_rows import packed  # It needs numba.

    old = _named(array, "next_page support unpacked packed")
    rows = dict(old.get("packed", {}))
    for statistic, both in dict(old["unpacked"]).items():
        items, counts = np.array([np.frombuffer(each, "<i4") for each in both], np.int32)
        rows[statistic] = packed(items, counts)
    return [old["next_page"], rows]


def _published_row(array: list[Any]) -> list[Any]:
    """Format 1 had each top row's names and counts as two lists."""
    old = _named(array, "item support unpacked tops sums cells")
    tops = dict(old.get("tops", {}))
    for statistic, (names, counts) in dict(old["unpacked"]).items():
        joined = b"".join(str.encode(name) + b"\xff" for name in names)
        tops[statistic] = joined, np.array(counts, "<i4").tobytes()
    if sums := old.get("sums"):
        sums[1] = _first_columns(sums[1], 1, "<f8", _KEPT_SUMS)
    if cells := old.get("cells"):
        cells[1] = _first_columns(cells[1], len(cells[0]), "<i4", _KEPT_COLUMNS)
        cells[2] = _first_columns(cells[2], 1, "<i8", _KEPT_COLUMNS)
    return [old["item"], old["support"], tops, sums, cells]


def _sums_page(array: list[Any]) -> list[Any]:
    next_page, items, (landmark, sums) = array
    return [next_page, items, [landmark, _first_columns(sums, items, "<f8", _KEPT_SUMS)]]


def _first_columns(table: bytes, rows: int, kind: str, columns: int) -> bytes:
    return np.frombuffer(table, kind).reshape(rows, -1)[:, :columns].tobytes() if table else b""


def _weights(steps: int, by_feature: Iterable[tuple[str, Any]]) -> list[Any]:
    """As `Weights` stores them. Each feature has its served weights, its latest, and squares."""
    return [steps, {name: np.array(row, "<f4").tobytes() for name, row in by_feature}]


def _learned(old: dict[str, Any]) -> dict[str, Any]:
    """Each model stored its weights in a form of its own. The blend's reranker had today's."""
    baskets = old.get("baskets", 0)
    # A blend's first stage went by the name of its prior, even of one that it could not use.
    for first_stage in old.keys() & {"collaborative", "none", "revenue", "recency", "discover"}:
        steps, rows = old[first_stage]
        old[first_stage] = _weights(steps, rows.items())
    if "timelines" in old:
        rows = [(name, (own, own, squares)) for name, (own, squares) in old["timelines"].items()]
        old["timelines"] = _weights(baskets, rows)
    if "due" in old:
        # It took Newton steps. The curvature of a log loss is the expected square of its gradient.
        own, curvature = old["due"]
        rows = zip(own, own, np.diag(curvature), strict=True)
        old["due"] = _weights(baskets, zip(_DUE_FEATURES.split(", "), rows, strict=True))
    return old


UPGRADES: dict[str, Callable[[Any], Any]] = {
    "Head": _head,
    "Learned": _learned,
    "Totals": _totals,
    "Status": _status,
    "Cart": _cart,
    "Handover": _handover,
    "InFlight": _in_flight,
    "Snapshot": _snapshot,
    "PublishedRow": _published_row,
    "_Sums": _sums_page,
}
"""By the name that a `Codec` has for the type."""


def upgraded_population(store: Store) -> dict[bytes, bytes]:
    """Today's head, journal and supports, for a population whose head is older. Else nothing.

    These depend on each other, so none can be upgraded as it is decoded. The store is not changed,
    since it may be read-only, or a copy of a changelog: the caller commits them, all at once.
    Raises ValueError, TypeError or LookupError for damage.
    """
    stored = store.get(b"q")
    if not stored or stored[0] > 2:
        return {}
    old = _named(
        msgspec.msgpack.decode(stored[1:]),
        "numbers baskets erasures folded_erasures first_page next_page has_unpublished "
        "statistics unpublished_from sum_totals",
    )
    # Format 1 named its statistics here, and not with each update.
    first = sum(1 << n for n in set(old["numbers"])) | _SUPPORTS_BIT if old["numbers"] else 0
    owes_erasure = old["erasures"] != old["folded_erasures"]
    records = {key: _journal_page(page, first, owes_erasure) for key, page in _scan(store, b"qj")}
    if old.get("statistics") is None:
        records |= dict(_support_pages(store, records))
    mask = first | (old.get("statistics") or 0)
    if mask & _RETIRED:
        records |= _without_retired(store, records)
        mask &= ~_RETIRED
    unpublished_from = old.get("unpublished_from", 0) if old["has_unpublished"] else None
    pages = old["first_page"], old["next_page"], unpublished_from
    records[b"q"] = [mask, old["baskets"], *pages, old.get("sum_totals")]
    return {key: encode(value) for key, value in records.items()}


def _scan(store: Store, prefix: bytes) -> Iterator[tuple[bytes, Any]]:
    return ((key, msgspec.msgpack.decode(value[1:])) for key, value in store.scan(prefix))


def _journal_page(array: list[Any], first: int, owes_erasure: bool) -> list[Any]:
    """The fields of an update were in up to three lists.

    Format 1 did not say which updates erase. While it owed an erasure, any subtraction may.
    """
    old = _named(array, "items shapes extras hours")
    updates = []
    for index, (length, sign, lefts) in enumerate(old["shapes"]):
        mask, erases = (
            old["extras"][index] if old.get("extras") else (first, owes_erasure and sign < 0)
        )
        hour = old["hours"][index] if old.get("hours") else _NO_HOUR
        updates.append([length, lefts, mask, sign, erases, hour, 1])
    return [old["items"], updates]


def _without_retired(store: Store, journal: dict[bytes, Any]) -> dict[bytes, list[Any]]:
    """Takes them out of the journal. Returns the pages of supports, less their mentions.

    Those are of the updates that have left the journal: what the snapshots hold, less what the
    journal holds too. A snapshot itself loses them when it is next written.
    """
    gone: Counter[int] = Counter()
    next_pages = {}
    for key, stored in store.scan(b"qr"):
        if stored[0] == 2:
            next_pages[key_number(key)], rows = _snapshot(msgspec.msgpack.decode(stored[1:]))
            for number in _RETIRED_PAIRS:
                gone.update(dict(_unpacked(rows.get(number, b""))))
    for key, (packed, updates) in journal.items():
        items = iter(np.frombuffer(packed, "<i4").tolist())
        for update in updates:
            length, lefts, mask, sign, *_ = update
            own = list(islice(items, length))
            held = sum(key_number(key) < next_pages.get(left, 0) for left in own[:lefts])
            gone.subtract(dict.fromkeys(own[lefts:], sign * held * (mask & _RETIRED).bit_count()))
            update[2] &= ~_RETIRED
    pages = {}
    for key, (supports, stored) in _scan(store, b"qs"):
        mentions = enumerate(np.frombuffer(stored, "<i8"), key_number(key) * _ITEMS_IN_PAGE)
        pages[key] = [supports, np.array([n - gone[item] for item, n in mentions], "<i8").tobytes()]
    return pages


def _unpacked(row: bytes) -> Iterator[tuple[int, int]]:
    """The items and counts of a snapshot's row, as `exact_rows` packs them."""
    varints = re.findall(rb"[\x80-\xff]*[\x00-\x7f]", row)
    numbers = (sum((byte & 0x7F) << 7 * n for n, byte in enumerate(each)) for each in varints)
    for number in numbers:
        yield number >> 1, next(numbers) if number & 1 else 1


def _support_pages(store: Store, journal: dict[bytes, Any]) -> Iterator[tuple[bytes, list[Any]]]:
    """Format 1 kept a support in its row's snapshot, which may hold some updates of the journal."""
    count = sum(len(names) for _, names in _scan(store, b"qn"))
    supports = np.zeros(count, "<i4")
    next_pages = np.zeros(count, np.int64)
    for key, row in _scan(store, b"qr"):
        next_pages[key_number(key)], supports[key_number(key)] = row[:2]
    for key, (packed, updates) in journal.items():
        lengths, lefts, _, signs, *_ = np.array(updates).T
        items = np.frombuffer(packed, "<i4")
        added = np.repeat(signs * ((lefts == 0) | (lefts == lengths)), lengths)
        np.subtract.at(supports, items, added * (key_number(key) < next_pages[items]))
    for page, start in enumerate(range(0, count, _ITEMS_IN_PAGE)):
        some = supports[start : start + _ITEMS_IN_PAGE]
        mentions = np.full(len(some), _UNKNOWN_MENTIONS, "<i8")
        yield numbered_key(b"qs", page), [some.tobytes(), mentions.tobytes()]
