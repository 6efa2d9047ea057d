"""The learning curve, as inline SVG. Lines differ by dash as well as by colour."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from nextevent.report.page.elements import tag

_WIDTH = 560
_HEIGHT = 250
_LEFT = 46
_RIGHT = _WIDTH - 30
_TOP = 12
_BOTTOM = _HEIGHT - 44
_TICKS = 4
_STYLES = 4


def line_chart(
    lines: Mapping[str, Sequence[tuple[float, float]]], shaded_to: float, x_title: str, title: str
) -> Element:
    """Each line's points are a count and a share. The area up to `shaded_to` is the warm-up."""
    everything = [point for line in lines.values() for point in line]
    x_step = max(1.0, _round_step(max(x for x, _ in everything)))
    y_step = _round_step(max(0.01, *(y for _, y in everything)))

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * x / (x_step * _TICKS), 1)

    def up(y: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * y / (y_step * _TICKS), 1)

    chart = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    if shaded_to:
        width = across(shaded_to) - _LEFT
        chart.append(
            tag("rect", x=_LEFT, y=_TOP, width=width, height=_BOTTOM - _TOP, class_="wash")
        )
    for tick in range(_TICKS + 1):
        y = up(tick * y_step)
        chart.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid"))
        chart.append(
            tag("text", f"{100 * tick * y_step:g}%", x=_LEFT - 6, y=y + 4, text_anchor="end")
        )
        x = across(tick * x_step)
        chart.append(
            tag("text", f"{tick * x_step:,.0f}", x=x, y=_BOTTOM + 18, text_anchor="middle")
        )
    chart.append(tag("text", x_title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle"))

    legend = tag("ul", class_="legend")
    for number, (name, line) in enumerate(lines.items()):
        style = f"line line-{number % _STYLES}"
        places = " ".join(f"{across(x)},{up(y)}" for x, y in line)
        chart.append(tag("polyline", points=places, class_=style))
        swatch = tag("line", x1=0, x2=28, y1=4, y2=4, class_=style)
        legend.append(tag("li", tag("svg", swatch, viewBox="0 0 28 8", aria_hidden="true"), name))
    return tag("figure", chart, legend)


def _round_step(largest: float) -> float:
    """The least round number of which `_TICKS` reach the largest value.

    >>> _round_step(17_000), _round_step(0.149)
    (5000.0, 0.04)
    """
    power = 10.0 ** math.floor(math.log10(max(largest, 1e-9) / _TICKS))
    return next(n * power for n in (1, 2, 3, 4, 5, 8, 10) if n * power * _TICKS >= largest)
