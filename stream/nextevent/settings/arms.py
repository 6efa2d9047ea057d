"""The arms of an experiment, as `--arm` and `--holdout` give them.

The holdout comes first, then the arms as given, and the serving model has the subjects who are
left.
"""

from typing import Any, NamedTuple

from nextevent.errors import SettingsError
from nextevent.settings import EvaluationSettings
from nextevent.settings.shadows import model_changes

HOLDOUT = "holdout"
REST = "main"
_ROUNDING = 1e-9


class Arm(NamedTuple):
    name: str
    share: float
    changes: dict[str, Any]
    """The settings in which its model differs from the serving one."""


def arms_of(settings: EvaluationSettings) -> list[Arm]:
    """All that have a share. Empty if there is no experiment.

    >>> [(arm.name, arm.share) for arm in arms_of(EvaluationSettings(arm=("b=0.25:blend",)))]
    [('b', 0.25), ('main', 0.75)]
    """
    arms = [Arm(HOLDOUT, settings.holdout, {})] if settings.holdout else []
    for text in settings.arm:
        name, _, rest = text.partition("=")
        share, _, model = rest.partition(":")
        if name in (HOLDOUT, REST, "baseline", *settings.shadow, *(arm.name for arm in arms)):
            raise SettingsError(f"--arm {text}: the name {name!r} is taken. Choose another.")
        if not float(share):
            raise SettingsError(f"--arm {text} has no share. Give one above 0, such as 0.1.")
        arms.append(Arm(name, float(share), model_changes(model, f"--arm {name}'s model")))
    total = sum(arm.share for arm in arms)
    if total > 1 + _ROUNDING:
        raise SettingsError(
            f"The shares of --arm and --holdout add up to {total:g}. Make that 1 at most."
        )
    return [*arms, Arm(REST, round(1 - total, 9), {})] if arms and total < 1 - _ROUNDING else arms
