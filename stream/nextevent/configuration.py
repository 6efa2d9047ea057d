"""Gathers settings from flags, the environment and TOML, and refuses those that conflict."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nextevent.errors import SettingsError
from nextevent.settings import OPTIONS, Option, Settings, checked

ENV_PREFIX = "NEXTEVENT_"
_MOST_NEGATIONS = 63
_CLINICAL_ONLY = "visits", "horizon", "predict", "min_subjects", "roll_up"
_FAMILIES = "max_left", "category_left", "frequent", "negate", "veto", "half_life", "losses"
_NOT_ON_TIMELINES = "prior", "classifier", *_FAMILIES


def load_settings(
    flags: Mapping[str, object], *, config: Path | None = None, environment: bool = False
) -> Settings:
    """Check and merge settings. Flags win, then the environment, then the TOML file."""
    values: dict[str, Any] = {}
    if config is not None:
        for key, value in _read_toml(config).items():
            option = _option_named(key, f"{config}: ")
            values[option.name] = checked(option, value, f"{config}: {key}")
    if environment:
        for option in OPTIONS.values():
            variable = ENV_PREFIX + option.name.upper()
            if text := os.environ.get(variable):
                values[option.name] = checked(option, text, variable)
    for key, value in flags.items():
        option = _option_named(key, "")
        values[option.name] = checked(option, value, option.flag if environment else key)
    return _consistent(Settings(**values))


def _consistent(settings: Settings) -> Settings:
    if settings.k == "auto" and settings.model != "adjusted-confidence":
        raise SettingsError(f"--model {settings.model} has no K to choose. Leave out --k auto.")
    if len(settings.negate) > _MOST_NEGATIONS:
        raise SettingsError(f"--negate takes {_MOST_NEGATIONS} names at most. Negate categories.")
    for model in settings.models().values():
        _check_profile(model)
        if model.model == "blend" and model.profile == "clinical":
            raise SettingsError("The blend counts baskets, not patients. Choose another model.")
    if settings.model == "blend":
        priced = ("prior",) * (settings.prior in ("revenue", "recency"))
        _refuse((*priced, "directed", *_FAMILIES), settings, "for --model blend")
    return settings


def _check_profile(settings: Settings) -> None:
    unusable: tuple[str, ...]
    if settings.profile == "retail":
        unusable, where = _CLINICAL_ONLY, "without --profile clinical"
    elif settings.visits:
        unusable, where = ("horizon", "directed", "predict"), "with --visits"
    else:
        unusable, where = _NOT_ON_TIMELINES, "on timelines, which have no baskets"
        unusable += ("model",) * (settings.model not in ("adjusted-confidence", "support"))
    _refuse(unusable, settings, where)


def _refuse(names: tuple[str, ...], settings: Settings, where: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) != OPTIONS[name].default:
            given = OPTIONS[name].flag + (f" {value}" if isinstance(value, str) else "")
            raise SettingsError(f"{given} has no meaning {where}. Leave it out.")


def read_secret(settings: Settings, name: str) -> str | None:
    """From its file or its variable. A secret is no setting, so no flag or error holds it."""
    path = getattr(settings, f"{name}_file")
    if path is None:
        return os.environ.get(ENV_PREFIX + name.upper()) or None
    try:
        secret = Path(path).read_text(encoding="utf-8").rstrip("\r\n")
        cause = "It is empty"
    except (OSError, UnicodeDecodeError) as error:
        secret, cause = "", getattr(error, "strerror", "It is not UTF-8")
    if not secret:
        raise SettingsError(f"{path}: {cause}. Check {OPTIONS[f'{name}_file'].flag}.")
    return secret


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the --config path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(
            f"{path}: {error}. Write UTF-8 TOML, one setting a line, such as k = 5."
        ) from None


def _option_named(key: str, place: str) -> Option:
    name = key.replace("-", "_")
    if name in OPTIONS:
        return OPTIONS[name]
    close = difflib.get_close_matches(name.lower(), OPTIONS, n=1)
    cure = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them."
    raise SettingsError(f"{place}there is no setting called {key!r}. {cure}")
