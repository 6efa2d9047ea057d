"""The `[[mapping]]` tables of a config file: where a company's own records keep each field.

Whatever can be known to be wrong without a record is refused here, before anything is read.
`io/feeds/mapping/` applies them.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from nextevent.errors import SettingsError
from nextevent.settings.values import DAY

Paths = str | tuple[str, ...]
"""A path such as `lines[].sku`, or several, of which the first with a value counts."""
Value = str | int | bool

ORDER = "order"
"""As a type: an add for each line, and then the close."""
IGNORE = "ignore"
NEEDED_BY_TYPE = {
    "item-added": ("item",),
    "item-removed": ("item",),
    "basket-closed": (),
    "basket-abandoned": (),
    "basket-retracted": (),
    "subjects-merged": ("into",),
    "subject-erased": (),
    "list-shown": ("list",),
    "item-viewed": ("item",),
    "item-dismissed": ("item",),
    ORDER: ("item",),
    IGNORE: (),
}
PLAIN_FIELDS = "basket", "id", "into", "list", "store", "record", "name", "category"
"""Those that go into the event as they are."""
MILLISECONDS_IN = {"days": DAY, "s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}
_BESIDE_THE_VALUE = "$key", "$headers", "$timestamp", "$op", "$before", "$source"
_PATH = re.compile(r"[^.\[\]?]+(\[\d*\])?(\.[^.\[\]?]+(\[\d*\])?)*\??")


class FieldMapping(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """docs/own-topics.md explains each key."""

    topics: Paths = ()
    when: dict[str, Value | tuple[Value, ...]] = {}
    type: str
    types: dict[str, str] = {}
    on_delete: str | None = None
    subject: Paths
    basket: Paths = ()
    item: Paths = ()
    quantity: Paths = ()
    time: Paths = ()
    time_format: str | None = None
    time_zone: str | None = None
    id: Paths = ()
    into: Paths = ()
    list: Paths = ()
    store: Paths = ()
    record: Paths = ()
    name: Paths = ()
    category: Paths = ()

    def given(self, key: str) -> tuple[str, ...]:
        """The one or several texts under a key."""
        value: Paths = getattr(self, key)
        return (value,) if isinstance(value, str) else value

    def paths(self) -> Iterator[tuple[str, str]]:
        """Every path, after its key."""
        yield from (("when", path) for path in self.when)
        if self.types:
            yield "type", self.type
        for key in ("subject", "item", "quantity", "time", *PLAIN_FIELDS):
            yield from ((key, path) for path in self.given(key))


def checked_mappings(given: object, place: str) -> tuple[FieldMapping, ...]:
    """From one table or several. In a flag or a variable they are JSON."""
    if isinstance(given, str):
        try:
            given = msgspec.json.decode(given)
        except (msgspec.DecodeError, RecursionError):
            raise SettingsError(
                f"{place} is not JSON. Write a [[mapping]] table in the file given to --config."
            ) from None
    if not isinstance(given, list | tuple):
        return (_checked(given, place),)
    found: list[FieldMapping] = []
    for number, each in enumerate(given, 1):
        where = f"{place} {number}"
        found += checked_mappings(each, where) if isinstance(each, str) else [_checked(each, where)]
    return tuple(found)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that starts with a space, or nothing."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _checked(table: Any, place: str) -> FieldMapping:
    keys = FieldMapping.__struct_fields__
    try:
        for key in table if isinstance(table, dict) else ():
            if key not in keys:
                raise ValueError(f"There is no key called {key!r}.{did_you_mean(str(key), keys)}")
        mapping = msgspec.convert(table, FieldMapping)
        _check_types(mapping)
        _check_paths(mapping)
        _check_time(mapping)
    except (ValueError, msgspec.ValidationError) as error:
        cause = str(error) if str(error)[-1] in ".?" else f"{error}."
        raise SettingsError(f"{place}: {cause} See docs/own-topics.md.") from None
    return mapping


def _check_types(mapping: FieldMapping) -> None:
    if not mapping.given("subject"):
        raise ValueError("`subject` is empty. Give its path.")
    named = list(mapping.types.values()) or [mapping.type]
    for each in named + ([] if mapping.on_delete is None else [mapping.on_delete]):
        if each not in NEEDED_BY_TYPE:
            raise ValueError(
                f"{each!r} is no type of event. Use one of {', '.join(NEEDED_BY_TYPE)}. "
                "If `type` is a path, say in `types` what its values mean."
            )
        for key in NEEDED_BY_TYPE[each]:
            if not mapping.given(key):
                raise ValueError(f"{each} needs `{key}`. Give its path.")


def _check_paths(mapping: FieldMapping) -> None:
    lines = {path.rpartition("[]")[0] for path in mapping.given("item")}
    for key, path in mapping.paths():
        if not _PATH.fullmatch(path):
            raise ValueError(f"`{key}` cannot be {path!r}. Write a path, such as lines[].sku.")
        if path[0] == "$" and re.split(r"[.?\[]", path)[0] not in _BESIDE_THE_VALUE:
            raise ValueError(f"There is no {path}. Use one of {', '.join(_BESIDE_THE_VALUE)}.")
        if array := path.rpartition("[]")[0]:
            if key not in ("item", "quantity", "name", "category"):
                raise ValueError(f"A record has one `{key}`. Choose an element, as in {array}[0].")
            if array not in lines:
                raise ValueError(f"`{key}` is in {array}[], and `item` is not. Use the same array.")


def _check_time(mapping: FieldMapping) -> None:
    written = mapping.time_format
    if (written or mapping.time_zone) and not mapping.time:
        raise ValueError("`time_format` and `time_zone` need `time`. Give its path.")
    if written is not None and written not in MILLISECONDS_IN:
        moment = datetime(2001, 2, 3, tzinfo=UTC)
        try:
            is_sound = datetime.strptime(moment.strftime(written), written).date() == moment.date()
        except (ValueError, re.error):
            is_sound = False
        if not is_sound:
            raise ValueError(
                f"`time_format` cannot be {written!r}. Use one of {', '.join(MILLISECONDS_IN)}, "
                "or a pattern with a whole date, such as %d/%m/%Y %H:%M."
            )
    if mapping.time_zone is not None:
        try:
            ZoneInfo(mapping.time_zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"There is no time zone {mapping.time_zone!r}. Name one such as Europe/Paris."
            ) from None
