"""One mapping at work: from a row to the fields of native events.

A row that lacks its type, subject, item, basket or time is refused, since a mistyped path would
otherwise teach nonsense. Other fields may come and go as a schema evolves, so the reader only notes
which of them it has never found.
"""

import re
from collections import defaultdict
from typing import Any

from nextevent.core.events import ADDED, CLOSED, ERASED, MERGED, REMOVED, SHOWN, Refusal, Skipped
from nextevent.io.feeds.envelopes import DELETE
from nextevent.io.feeds.fields import Unset, UnusableError, isolated, left_out
from nextevent.io.feeds.mapping.paths import ABSENT, Path
from nextevent.io.feeds.mapping.times import mapped_time
from nextevent.io.feeds.parts import order_lines
from nextevent.io.format import Fields, Translation
from nextevent.settings.mappings import IGNORE, ORDER, PLAIN_FIELDS, FieldMapping

Parts = list[Fields | Refusal | Skipped]

_IGNORED = left_out("mapped record", "its type is ignored")
_RETURNED = left_out("mapped line", "a quantity of 0 or less")
_OF_A_LINE = "name", "category"
_OF_THE_RECORD = [key for key in PLAIN_FIELDS if key not in ("basket", *_OF_A_LINE)]
_LONGEST_VALUE_SHOWN = 60


class MappingReader:
    def __init__(self, mapping: FieldMapping, number: int) -> None:
        self.mapping = mapping
        self.name = f"mapping {number}"
        self.was_found: dict[str, bool] = {}
        """By each key that has been looked for: whether any row had it."""
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for key, text in mapping.paths():
            self._paths[key].append(Path(text))
        self._wanted = [
            {_as_text(each) for each in (values if isinstance(values, tuple) else [values])}
            for values in mapping.when.values()
        ]
        self.columns = {re.split(r"[.\[?]", text)[0] for _, text in mapping.paths()}
        self._is_time_a_column = not any(p.startswith(("$", "__")) for p in mapping.given("time"))

    def misfit(self, row: Fields) -> Refusal | None:
        """Why rows of this shape are not the mapping's, if they are not."""
        for path in self._paths["when"]:
            if path.value_in(row) is ABSENT and not path.is_optional:
                return self._lacking("when", row, [path]).refusal
        if all(path.value_in(row) is ABSENT for path in self._paths["subject"]):
            return self._lacking("subject", row).refusal
        return None

    def wants(self, row: Fields) -> bool:
        """Whether the row meets `when`."""
        conditions = zip(self._paths["when"], self._wanted, strict=True)
        return all(_as_text(path.value_in(row)) in values for path, values in conditions)

    def events_in(self, row: Fields, as_type: str | None = None) -> Parts:
        """Never empty. `as_type` overrides the type that the row would have."""
        return list(isolated(self._events(row, as_type)))

    def _type_of(self, row: Fields) -> str:
        types = self.mapping.types
        if not types:
            return self.mapping.type
        (path,) = self._paths["type"]
        if (value := path.value_in(row)) is ABSENT and not path.is_optional:
            raise self._lacking("type", row)
        if event_type := types.get(_as_text(value), types.get("*")):
            return event_type
        detail = (
            f"`{path.text}` is {_as_text(value)[:_LONGEST_VALUE_SHOWN]!r}, which the `types` of "
            f'{self.name} do not list. Add it there, or add "*" = "ignore".'
        )
        raise UnusableError(detail, "unknown-type")

    def _shared_fields(self, row: Fields, event_type: str) -> Fields:
        event = {"type": event_type, "subject": self._value("subject", row)}
        if event["subject"] is None:
            raise self._lacking("subject", row)
        is_of_a_basket = event_type not in (ERASED, MERGED, SHOWN)
        event["basket"] = self._value("basket", row, is_expected=is_of_a_basket)
        # A row's own time is when it was written, not when it was deleted.
        is_deleted = row.get("$op") == DELETE and self._is_time_a_column
        time = None if is_deleted else self._value("time", row, is_expected=is_of_a_basket)
        if time is not None:
            # Debezium writes a column that has a zone as text, and only one without as a count.
            event["time"] = mapped_time(time, self.mapping, "$op" in row and self._is_time_a_column)
            if event["time"] is None:
                cure = "Set its `time_format`, to a unit or a pattern such as %d/%m/%Y"
                raise self._invalid("time", time, cure)
        return event | {key: self._value(key, row) for key in _OF_THE_RECORD if self._paths[key]}

    def _events(self, row: Fields, as_type: str | None) -> Translation:
        if (event_type := as_type or self._type_of(row)) == IGNORE:
            yield _IGNORED
        elif event_type in (ADDED, REMOVED, CLOSED, SHOWN, ORDER):
            yield from self._with_items(self._shared_fields(row, event_type), row)
        else:
            yield self._shared_fields(row, event_type)

    def _with_items(self, event: Fields, row: Fields) -> Parts:
        event_type = event["type"]
        is_whole = event_type in (CLOSED, SHOWN)
        # One item beside a close is not the whole basket.
        paths = [path for path in self._paths["item"] if path.array or not is_whole]
        path = next((each for each in paths if each.finds_any(row)), None)
        if path is None:
            # Among other types, a close may well come without the lines that the adds have.
            if is_whole and (self.mapping.types or all(each.is_optional for each in paths)):
                return [event]
            raise self._lacking("item", row)

        parts: Parts = []
        for number, line in enumerate(path.lines_in(row)):
            own = event | {"type": REMOVED if event_type == REMOVED else ADDED}
            # Lines that shared the record's id would be taken for repeats of the first.
            if (path.array or event_type == ORDER) and isinstance(event.get("id"), str | int):
                own["id"] = f"{event['id']}:{number}"
            parts += isolated(self._line(own, row, path, line))
        if event_type in (ADDED, REMOVED):
            return parts
        items = [(part["item"], part["quantity"]) for part in parts if isinstance(part, dict)]
        if is_whole:
            parts = [part for part in parts if not isinstance(part, dict)]
        # With every line refused, a close would spend the basket's id on nothing.
        if not items and any(isinstance(part, Refusal) for part in parts):
            return parts
        whole = {"type": SHOWN if event_type == SHOWN else CLOSED, "items": [n for n, _ in items]}
        # An order's adds have given its quantities already.
        return [*parts, event | (order_lines(items) if event_type == CLOSED else {}) | whole]

    def _line(self, event: Fields, row: Fields, path: Path, line: Any) -> Translation:
        item = self._value("item", row, path, line)
        if item is None:
            raise self._lacking("item", row)
        if not isinstance(item, str | int) or isinstance(item, bool):
            raise self._invalid("item", item, "Give the path to its id")
        own = {key: self._value(key, row, path, line) for key in _OF_A_LINE}
        given = self._value("quantity", row, path, line)
        try:
            quantity = None if given is None else float(given)
        except (TypeError, ValueError, OverflowError):
            raise self._invalid("quantity", given, "Send a number") from None
        if quantity and event["type"] == REMOVED:
            quantity = abs(quantity)  # Some shops log a removal as a negative change.
        is_return = quantity is not None and quantity <= 0
        yield _RETURNED if is_return else event | own | {"item": item, "quantity": quantity}

    def _value(
        self,
        key: str,
        row: Fields,
        item_path: Path | None = None,
        line: Any = None,
        is_expected: bool = False,
    ) -> Any:
        """From the first of the key's paths that has one. An expected field may only be null."""
        if not (paths := self._paths[key]):
            return None
        is_found = False
        value = None
        for path in paths:
            if path.array and (item_path is None or path.array != item_path.array):
                continue
            found = path.value_in(line if path.array else row)
            is_found = is_found or found is not ABSENT
            if found is not ABSENT and found is not None and found != "":
                value = found
                if not isinstance(found, Unset):
                    break
        self.was_found[key] = is_found or self.was_found.get(key, False)
        if is_expected and not is_found and not any(path.is_optional for path in paths):
            cure = " If some records have none, end the path with ?."
            raise self._lacking(key, row, more=cure)
        if isinstance(value, Unset):
            return None if key in ("time", "quantity", "id") else 0
        # pandas writes the whole numbers of a column with gaps as 7.0.
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def _lacking(
        self, key: str, row: Fields, paths: list[Path] | None = None, more: str = ""
    ) -> UnusableError:
        paths = paths or self._paths[key]
        texts = " or ".join(f"`{path.text}`" for path in paths)
        advice = paths[0].advice(row) or " Send it, or correct the path."
        detail = f"The record has no {texts}, the `{key}` of {self.name}.{advice}{more}"
        return UnusableError(detail, "missing-field")

    def _invalid(self, key: str, value: object, cure: str) -> UnusableError:
        shown = _as_text(value)[:_LONGEST_VALUE_SHOWN]
        return UnusableError(f"The `{key}` of {self.name} cannot be {shown!r}. {cure}.")


def _as_text(value: object) -> str:
    """As a TOML key would spell it, so that 1 and "1" are the same type."""
    if isinstance(value, dict | list):
        return "{...}" if isinstance(value, dict) else "[...]"
    if value is None or value is ABSENT:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
