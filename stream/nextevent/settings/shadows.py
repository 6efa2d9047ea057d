"""The models that the settings name: the one that serves, and those that are only scored.

`--k auto` is shorthand for a shadow at each of `AUTO_KS`, of which the leader is served.
"""

import re
from typing import Any

from msgspec.structs import asdict, replace

from nextevent.errors import SettingsError
from nextevent.settings import ModelSettings
from nextevent.settings.options import OPTIONS

AUTO_KS = (0.5, 1, 2, 5, 10, 20, 50)

_MAY_DIFFER = ("model", "k", "theta", "prior", "half_life", "max_left")


def describe(ranking: ModelSettings) -> str:
    """As a shadow is named: the model, and the settings that are not the defaults.

    >>> describe(ModelSettings().changed(k=2.0, negate=("a", "b")))
    'adjusted-confidence k=2 negate=a,b'
    """
    terms = [ranking.model]
    for name, value in asdict(ranking).items():
        if name != "model" and value != OPTIONS[name].default:
            text = ",".join(value) if isinstance(value, tuple) else str(value).removesuffix(".0")
            terms.append(f"{name}={text.lower() if isinstance(value, bool) else text}")
    return " ".join(terms)


def serving_settings(ranking: ModelSettings) -> ModelSettings:
    """With a number for K."""
    return replace(ranking, k=first_auto_k(ranking)) if ranking.k == "auto" else ranking


def first_auto_k(ranking: ModelSettings) -> float:
    """The one that serves until another is ahead: the nearest to the model's usual K."""
    return min(AUTO_KS, key=lambda k: abs(k - ranking.usual_k))


def shadow_changes(ranking: ModelSettings, shadows: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """By each shadow's name, the settings in which it differs from the serving model.

    >>> shadow_changes(ModelSettings(), ("min-support theta=3",))
    {'min-support theta=3': {'model': 'min-support', 'theta': 3}}
    """
    if ranking.k == "auto":
        shadows = (*(f"k={k}" for k in AUTO_KS), *shadows)
    return {name: model_changes(name, "--shadow") for name in shadows}


def model_changes(name: str, flag: str) -> dict[str, Any]:
    """The settings that a model's name stands for. `flag` is where it was given."""
    changes = {}
    for term in re.split(r"[\s,]+", name.strip()):
        key, _, value = (term if "=" in term else f"model={term}").partition("=")
        key = key.replace("-", "_")
        if key not in _MAY_DIFFER or value == "auto":
            raise SettingsError(
                f"{flag} cannot be {name!r}. Give fixed values for {', '.join(_MAY_DIFFER)}, "
                "such as 'min-support theta=3'."
            )
        changes[key] = OPTIONS[key].checked(value, f"{flag} {name!r}: {key}")
    return changes
