"""The models that the settings name: the one that serves, and those that are only scored.

`--k auto` is shorthand for a shadow at each of `AUTO_KS`, of which the leader is served.
"""

import re

from msgspec.structs import replace

from nextevent.errors import SettingsError
from nextevent.settings import ModelSettings
from nextevent.settings.options import OPTIONS

MAIN = "main"
"""The serving model's name, in accuracy records and totals."""
AUTO_KS = (0.5, 1, 2, 5, 10, 20, 50)
FIRST_AUTO_K = 5

_MAY_DIFFER = ("model", "k", "theta", "prior", "half_life", "max_left")


def named_models(ranking: ModelSettings, shadows: tuple[str, ...]) -> dict[str, ModelSettings]:
    """The serving model and then its shadows, each with a number for K.

    >>> named_models(ModelSettings(), ("min-support theta=3",))["min-support theta=3"].theta
    3
    """
    if ranking.k == "auto":
        ranking = replace(ranking, k=FIRST_AUTO_K)
        shadows = (*(f"k={k}" for k in AUTO_KS), *shadows)
    return {MAIN: ranking} | {name: _shadow(ranking, name) for name in shadows}


def _shadow(main: ModelSettings, name: str) -> ModelSettings:
    """`name` is such as "k=1", "support" or "min-support theta=3"."""
    changes = {}
    for term in re.split(r"[\s,]+", name.strip()):
        key, _, value = (term if "=" in term else f"model={term}").partition("=")
        key = key.replace("-", "_")
        if key not in _MAY_DIFFER or value == "auto":
            raise SettingsError(
                f"--shadow cannot be {name!r}. Give fixed values for {', '.join(_MAY_DIFFER)}, "
                "such as 'min-support theta=3'."
            )
        changes[key] = OPTIONS[key].checked(value, f"--shadow {name!r}: {key}")
    return replace(main, **changes)
