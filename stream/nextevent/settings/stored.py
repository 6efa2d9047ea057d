"""The settings that a state or a pipeline remembers, so that leaving out a flag does no harm.

They are those that decide what is learned, kept, listed or hidden. One that is given replaces the
stored value, one that is unset goes back to its default, and any other stays as it was. Those of
one process, such as ports, memory and secrets, are never stored.

The files that settings name are stored whole, but for the catalogue: its listings are part of the
state, and only its path is kept here.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextevent.errors import InputError
from nextevent.settings import (
    EvaluationSettings,
    ItemSettings,
    Limits,
    ModelSettings,
    RecordSettings,
    Settings,
    SubjectSettings,
)
from nextevent.settings.options import OPTIONS
from nextevent.temporary import temporary_folder

_GROUPS = ModelSettings, EvaluationSettings, ItemSettings, SubjectSettings, RecordSettings, Limits
OF_STATE = tuple(
    name
    for name, option in OPTIONS.items()
    if option.group in _GROUPS and name not in ("cache_mb", "format")
)
TOPICS = tuple(name for name in OPTIONS if name.endswith("_topic"))
"""They stay out of backups: a copy of a pipeline must not write to the original's topics."""
OF_PIPELINE = (*OF_STATE, "format", "risk_assessments", "schema_registry", *TOPICS)
"""Embedded, a format and the assessments are about one run's files."""

_STORED_FILES = "sentences", "classifier", "roll_up"
_PATHS = ("catalogue", *_STORED_FILES)
HOW_TABLES_ARE_READ = "encoding", "decimal", "max_unzipped_mb"
UNLIMITED_HISTORY = 2**31 - 1


class StoredSettings(Struct, array_like=True):
    """Stored as it stands: add fields at the end only, with defaults."""

    values: dict[str, Any] = {}
    """By name: those that differ from their defaults, and the model, whose default may change."""
    files: dict[str, bytes] = {}
    table_options: dict[str, Any] = {}
    """How the catalogue and the roll-up were read."""

    def value_of(self, name: str) -> Any:
        return self.values.get(name, OPTIONS[name].default)

    def has_profile_of(self, settings: Settings) -> bool:
        return bool(self.value_of("profile") == settings.subjects.profile)

    def with_guards_of(self, replaced: "StoredSettings") -> "StoredSettings":
        """For a restore over a newer state: going back in time must unblock and reveal nothing."""
        values = dict(self.values)
        if self.value_of("profile") == replaced.value_of("profile"):
            for name in replaced.values.keys() & {"block", "sensitive"}:
                values[name] = list(dict.fromkeys([*self.value_of(name), *replaced.values[name]]))
            if replaced.value_of("min_subjects") > self.value_of("min_subjects"):
                values["min_subjects"] = replaced.value_of("min_subjects")
        return replace(self, values=values)

    def without(self, names: Collection[str]) -> "StoredSettings":
        return replace(self, values={k: v for k, v in self.values.items() if k not in names})


def with_stored(settings: Settings, stored: StoredSettings, names: Collection[str]) -> Settings:
    """These settings, with the stored value of each of `names` that was not given or unset."""
    intent = settings.intent
    kept = {
        name: OPTIONS[name].checked(value, f"The stored {OPTIONS[name].flag}")
        for name, value in stored.values.items()
        if name in names and name not in intent.given | intent.unset
    }
    remembered = replace(
        intent,
        remembered=frozenset(kept),
        files={name: content for name, content in stored.files.items() if name in kept},
        table_options=stored.table_options if kept.keys() & {"catalogue", "roll_up"} else {},
    )
    # Again, since a stored model is not one that was given, and may have to give way to a flag.
    return replace(settings.changed(**kept), intent=remembered).changed()


def to_store(settings: Settings, earlier: StoredSettings, names: Collection[str]) -> StoredSettings:
    """The `earlier` ones, with these settings' values for `names`."""
    now = settings.by_name()
    values = earlier.without(names).values
    for name in names:
        if now[name] != OPTIONS[name].default or name == "model":
            is_path = name in _PATHS
            values[name] = str(Path(now[name]).absolute()) if is_path else _plain(now[name])
    if "catalogue" not in names:
        return replace(earlier, values=values)
    files = {name: _content_of(settings, name) for name in _STORED_FILES if name in values}
    return StoredSettings(values, files, _table_options(settings))


def changes_between(old: StoredSettings, new: StoredSettings) -> list[str]:
    """A sentence for each setting that differs.

    >>> changes_between(StoredSettings({"block": ["gin"]}), StoredSettings({"top": 6}))
    ['--top changes from 5 to 6.', '--block changes from gin to none.']
    """
    found = []
    for name, option in OPTIONS.items():
        before, after = (_shown(each.value_of(name)) for each in (old, new))
        if name == "k":  # There always is one.
            before, after = (each.replace("none", "the model's own") for each in (before, after))
        if before != after:
            found.append(f"{option.flag} changes from {before} to {after}.")
        elif old.files.get(name) != new.files.get(name):
            found.append(f"{option.flag} changes to the new content of {after}.")
    return found


def for_tables(settings: Settings) -> Settings:
    """For reading the catalogue and the roll-up: as when they were given, unless told otherwise."""
    return replace(settings.changed(**_table_options(settings)), intent=settings.intent)


@contextmanager
def file_of(settings: Settings, name: str) -> Iterator[Path | None]:
    """The file that a setting names. If that is remembered, it is a copy of what was stored."""
    given = settings.by_name()[name]
    if (content := settings.intent.files.get(name)) is None or not given:
        yield Path(given) if given else None
        return
    with temporary_folder() as folder:
        (copy := folder / Path(given).name).write_bytes(content)
        yield copy


def _content_of(settings: Settings, name: str) -> bytes:
    with file_of(settings, name) as path:
        assert path
        try:
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check {OPTIONS[name].flag}.") from None


def _table_options(settings: Settings) -> dict[str, Any]:
    now = settings.by_name()
    if not (now["catalogue"] or now["roll_up"]):
        return {}
    given = {name: now[name] for name in HOW_TABLES_ARE_READ if now[name] is not None}
    return settings.intent.table_options | given


def _plain(value: object) -> Any:
    """As it will be read back, so that the two compare equal."""
    return msgspec.json.decode(msgspec.json.encode(value))


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value)) or "none"
    if isinstance(value, str):
        return value
    return "none" if value is None else msgspec.json.encode(value).decode().removesuffix(".0")
