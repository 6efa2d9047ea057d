"""Finds values in a record by paths such as `customer.id`, `lines[].sku` and `tags[0]`.

A field that is null differs from one that is absent: only the second can be a mistyped path.
"""

import re
from typing import Any, Final

from nextevent.settings.mappings import did_you_mean

ABSENT: Final = object()
_EACH: Final = -1
_MOST_NAMES_SHOWN = 20
_LONGEST_NAME_SHOWN = 40


class Path:
    """Its text has passed the settings' check."""

    def __init__(self, text: str) -> None:
        self.text = text.removesuffix("?")
        self.is_optional = text.endswith("?")
        steps: list[str | int] = [
            name or (int(index) if index else _EACH)
            for name, index in re.findall(r"([^.\[\]]+)|\[(\d*)\]", self.text)
        ]
        cut = max((n + 1 for n, step in enumerate(steps) if step == _EACH), default=0)
        self.array = tuple(steps[:cut])
        """The steps to each line. Empty if the path goes through no `[]`."""
        self._rest = tuple(steps[cut:])

    def lines_in(self, record: Any) -> list[Any]:
        """The elements of its array, or the record itself if it has none."""
        found = [record]
        for step in self.array:
            if step == _EACH:
                found = [line for each in found if isinstance(each, list) for line in each]
            else:
                found = [_follow(each, step) for each in found]
        return found

    def value_in(self, line: Any) -> Any:
        """`line` is one of `lines_in`. What is under a null is null."""
        for step in self._rest:
            line = _follow(line, step)
        return line

    def finds_any(self, record: Any) -> bool:
        return any(self.value_in(line) not in (ABSENT, None, "") for line in self.lines_in(record))

    def advice(self, record: Any) -> str:
        """For a record that lacks it: the names at the place where it goes astray."""
        for step in self.array + self._rest:
            inner = _follow(record, 0 if step == _EACH else step)
            if inner is ABSENT and isinstance(record, dict):
                names = [name[:_LONGEST_NAME_SHOWN] for name in record if name[:1] != "$"]
                names = names[:_MOST_NAMES_SHOWN]
                return did_you_mean(str(step), names) or f" It has {', '.join(names) or 'nothing'}."
            if inner is ABSENT and isinstance(record, list):
                return " An array is in the way: write [] after its name."
            record = inner
        return ""


def _follow(value: Any, step: str | int) -> Any:
    if value is None:
        return None
    if isinstance(step, str):
        return value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
    if isinstance(value, list):
        return value[step] if step < len(value) else None
    return ABSENT
