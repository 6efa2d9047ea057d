"""Where the learning curve's lines and ticks go. The page draws them as inline SVG."""

import math

from nextevent.report.run import Stretch

_TICKS = 4


class Chart:
    """Baskets learned run across, and AvgCorrect up. Both axes end on a round number."""

    width = 560
    height = 250
    left = 46
    right = width - 30
    top = 12
    bottom = height - 44

    def __init__(self, curve: list[Stretch]) -> None:
        self._curve = curve
        shares = [share for stretch in curve for share in stretch.avg_correct.values()]
        self._x_step = max(1.0, _round_step(max(stretch.baskets for stretch in curve)))
        self._y_step = _round_step(max(0.01, *shares))
        self.ticks = [(n * self._x_step, n * self._y_step) for n in range(_TICKS + 1)]
        self.warm_up = max((each.baskets for each in curve if each.is_warm_up), default=0)

    def x(self, baskets: float) -> float:
        return round(self.left + (self.right - self.left) * baskets / (self._x_step * _TICKS), 1)

    def y(self, share: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * share / (self._y_step * _TICKS), 1)

    def points(self, model: str) -> str:
        scored = (each for each in self._curve if model in each.avg_correct)
        return " ".join(f"{self.x(e.baskets)},{self.y(e.avg_correct[model])}" for e in scored)


def _round_step(largest: float) -> float:
    """The least round number of which `_TICKS` reach the largest value.

    >>> _round_step(17_000), _round_step(0.149)
    (5000.0, 0.04)
    """
    power = 10.0 ** math.floor(math.log10(max(largest, 1e-9) / _TICKS))
    return next(n * power for n in (1, 2, 3, 4, 5, 8, 10) if n * power * _TICKS >= largest)
