"""Gathers settings from flags, the environment and TOML, and refuses those that conflict.

What a model cannot use is the model's own business, and is refused when the model is built.
"""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nextevent.errors import SettingsError
from nextevent.settings import Intent, Settings
from nextevent.settings.arms import arms_of
from nextevent.settings.mappings import did_you_mean
from nextevent.settings.options import OPTIONS, Option, split_at_commas
from nextevent.settings.registry import domain_of, is_own
from nextevent.settings.shadows import shadow_changes
from nextevent.text import read_text

ENV_PREFIX = "NEXTEVENT_"

_HOW_TO_WRITE = "Write UTF-8 TOML, one setting a line, such as k = 5."
# Each negation is one bit of a signed 64-bit number.
_MOST_NEGATIONS = 63
_MODELS = ("model", "shadow")


def load_settings(
    flags: Mapping[str, object],
    *,
    config: Path | None = None,
    environment: bool = False,
    unset: Iterable[str] = (),
    is_confirmed: bool = False,
    is_whole: bool = True,
) -> Settings:
    """Check and merge settings. Flags and `unset` win, then the environment, then the TOML file.

    They are not `is_whole` if a state may add its stored ones. Conflicts are then refused later.
    """
    values = {} if config is None else _values_in(config)
    if environment:
        for option in OPTIONS.values():
            variable = ENV_PREFIX + option.name.upper()
            if text := os.environ.get(variable):
                written = split_at_commas(text) if option.repeats else text
                values[option.name] = option.checked(written, variable)
    own = {_option_named(key, "").name: key for key in flags}
    objects: dict[str, object] = {}
    for name, key in own.items():
        value = _with_models_named(flags[key], objects) if name in _MODELS else flags[key]
        values[name] = OPTIONS[name].checked(value, OPTIONS[name].flag if environment else key)
    defaulted = frozenset(_option_named(key.lstrip("-"), "--unset: ").name for key in unset)
    if both := defaulted & own.keys():
        raise SettingsError(f"{OPTIONS[min(both)].flag} is both given and unset. Choose one.")
    given = {name: value for name, value in values.items() if name not in defaulted}
    intent = Intent(flags=frozenset(own), unset=defaulted, is_confirmed=is_confirmed)
    settings = Settings(intent=intent).changed(**given)
    models = (each["model"] for each in _values_by_model(settings))
    own_models = {name: objects.get(name) for name in models if is_own(name)}
    settings = replace(settings, intent=replace(settings.intent, own_models=own_models))
    if is_whole:
        refuse_conflicts(settings)
    return settings


def refuse_ignored(settings: Settings, names: Iterable[str], where: str) -> None:
    """For flags or keywords that would do nothing. A config file may serve other commands too."""
    if ignored := settings.intent.flags.intersection(names):
        raise SettingsError(f"{OPTIONS[min(ignored)].flag} has no meaning {where}. Leave it out.")


def refuse_if_set(names: Iterable[str], values: Mapping[str, object], where: str) -> None:
    """A setting that would have no effect is an error, so that nobody believes that it has one."""
    for name in names:
        value = values[name]
        if value != OPTIONS[name].default:
            given = OPTIONS[name].flag + (f" {value}" if isinstance(value, str) else "")
            raise SettingsError(f"{given} has no meaning {where}. Leave it out.")


def read_secret(name: str, path: str | None) -> str | None:
    """From the file at `path`, or else from the variable of this name.

    A secret is no setting, so no flag, log or error can hold it.
    """
    if path is None:
        return os.environ.get(ENV_PREFIX + name.upper()) or None
    return read_secret_file(path, OPTIONS[f"{name}_file"].flag)


def read_secret_file(path: str, flag: str) -> str:
    try:
        secret = read_text(Path(path)).rstrip("\n")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "It is not UTF-8")
        raise SettingsError(f"{path}: {cause}. Check {flag}.") from None
    if not secret:
        raise SettingsError(f"{path}: It is empty. Check {flag}.")
    return secret


def refuse_conflicts(settings: Settings) -> None:
    if len(settings.ranking.negate) > _MOST_NEGATIONS:
        raise SettingsError(f"--negate takes {_MOST_NEGATIONS} names at most. Negate categories.")
    for values in _values_by_model(settings):
        for name, where in domain_of(settings.subjects).unusable.items():
            refuse_if_set([name], values, where)


def _with_models_named(value: object, objects: dict[str, object]) -> object:
    """Puts a name in place of each model that is given as an object, which goes in `objects`."""
    if isinstance(value, list | tuple):
        return [_with_models_named(each, objects) for each in value]
    if not hasattr(value, "score"):
        return value
    kind = value if isinstance(value, type) else type(value)
    name = f"{kind.__module__}:{kind.__name__}"
    while objects.setdefault(name, value) is not value:
        name += "_"
    return name


def _values_by_model(settings: Settings) -> list[dict[str, Any]]:
    """All the settings by name: as the serving model has them, and as each shadow and arm does."""
    shadows = shadow_changes(settings.ranking, settings.evaluation.shadow).values()
    arms = (arm.changes for arm in arms_of(settings.evaluation))
    return [settings.by_name() | changes for changes in ({}, *shadows, *arms)]


def _values_in(config: Path) -> dict[str, Any]:
    values = {}
    try:
        for key, value in read_toml(config, "--config", _HOW_TO_WRITE).items():
            option = _option_named(key, f"{config}: ")
            values[option.name] = option.checked(value, f"{config}: {key}")
    except SettingsError:
        raise
    # Python meets its own limits either in parsing such a value, or in quoting it for an error.
    except RecursionError:
        raise SettingsError(f"{config}: a value is nested too deeply. {_HOW_TO_WRITE}") from None
    except ValueError:
        raise SettingsError(f"{config}: a number has too many digits. {_HOW_TO_WRITE}") from None
    return values


def read_toml(path: Path, flag: str, how_to_write: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the {flag} path.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SettingsError(f"{path}: {error}. {how_to_write}") from None


def _option_named(key: str, place: str) -> Option:
    name = key.replace("-", "_")
    if name in OPTIONS:
        return OPTIONS[name]
    cure = did_you_mean(name.lower(), OPTIONS) or " docs/settings.md lists them."
    raise SettingsError(f"{place}there is no setting called {key!r}.{cure}")
