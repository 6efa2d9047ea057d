"""Turns what formats 1 and 2 stored into format 3. No other module need know of them.

A value starts with the number of its format. One of an older format is upgraded each time that it
is decoded, wherever it was found: in a store, a changelog, another topic or a backup. It is stored
anew only when it next changes, so opening a state rewrites nothing.

An upgrade works on plain MessagePack, and imports none of today's types. So it stays right when
they change, and a later format adds a step after it.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from nextevent.settings.options import OPTIONS
from nextevent.settings.stored import UNLIMITED_HISTORY, StoredSettings
from nextevent.state.codec import unreadable

_IDS_IN_CHUNK = 32


def upgraded(name: str, data: bytes) -> bytes:
    """The MessagePack that today's format has for a value of this type, less the version byte."""
    if name not in UPGRADES:  # Fields have only been added at its end, with defaults.
        return data[1:]
    try:
        return msgspec.msgpack.encode(UPGRADES[name](msgspec.msgpack.decode(data[1:])))
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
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
    return [*start, parts, own, *counting, old.get("exposure"), None]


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


UPGRADES: dict[str, Callable[[Any], Any]] = {
    "Head": _head,
    "Cart": _cart,
    "Handover": _handover,
    "InFlight": _in_flight,
}
"""By the name that a `Codec` has for the type."""
