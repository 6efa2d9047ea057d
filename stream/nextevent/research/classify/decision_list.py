"""What both methods produce: rules in order, of which the first that fires decides.

The last rule has no conditions, so every example gets a label. These structs are also the saved
file (schemas/model.json), so a change to their fields needs a new `FORMAT`.
"""

from collections import defaultdict
from collections.abc import Set
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct

from nextevent.errors import UNREADABLE, InputError
from nextevent.kernels.arrays import Bools, Longs
from nextevent.research.classify.examples import (
    AS_DIGITS,
    BasketExamples,
    Examples,
    bits_of,
    places_in,
)
from nextevent.temporary import draft_of
from nextevent.text import without_mark

FORMAT = 1
Label: TypeAlias = str | bool | int | float
Count = Annotated[int, Meta(ge=0)]


class Condition(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One of three tests: among `values`, where null is missing; from `low` up to but not
    including `high`; or, of an item, `present` in the basket or not."""

    feature: str
    values: tuple[str | None, ...] | None = None
    low: float | None = None
    high: float | None = None
    present: bool | None = None

    def __post_init__(self) -> None:
        is_interval = self.low is not None or self.high is not None
        if bool(self.values) + is_interval + (self.present is not None) != 1:
            raise ValueError("A condition needs values, or low and high, or present")

    def __str__(self) -> str:
        if self.present is not None:
            return self.feature if self.present else f"no {self.feature}"
        if self.values:
            names = ["(missing)" if value is None else value for value in self.values]
            test = f"in {{{', '.join(names)}}}" if len(names) > 1 else f"= {names[0]}"
            return f"{self.feature} {test}"
        if self.high is None:
            return f"{self.feature} >= {self.low:.10g}"
        if self.low is None:
            return f"{self.feature} < {self.high:.10g}"
        return f"{self.low:.10g} <= {self.feature} < {self.high:.10g}"

    def passed_by(self, examples: Examples) -> Bools:
        """Which examples pass. A missing number passes no interval."""
        if isinstance(examples, BasketExamples):
            holding: Bools = examples.holding(self.feature) == self.present
            return holding
        if self.values:
            wanted = {*self.values, *(AS_DIGITS.get(v, v) for v in self.values)}.__contains__
            return np.fromiter(map(wanted, examples.texts(self.feature)), bool, len(examples))
        numbers = examples.numbers(self.feature)
        above = numbers >= (-np.inf if self.low is None else self.low)
        return above if self.high is None else above & (numbers < self.high)


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """It fired on `support` training rows, of which `together` had its label."""

    conditions: tuple[Condition, ...] = msgspec.field(name="if")
    is_positive: bool
    together: Count
    support: Count
    chance: Annotated[float, Meta(ge=0, le=1)]
    """Of the positive label."""

    @classmethod
    def of_majority(
        cls, conditions: tuple[Condition, ...], positives: int, negatives: int, k: float = 0
    ) -> "Rule":
        """It gives the commoner label of its rows. `k` draws the chance towards a half."""
        total = positives + negatives
        chance = (positives + k / 2) / (total + k)
        return cls(conditions, positives > negatives, max(positives, negatives), total, chance)


class DecisionList(Struct, frozen=True, dict=True):
    """A saved classifier. `labels` are the negative and the positive. The last rule has no `if`."""

    format: int
    method: Literal["rule-sets", "max-score"]
    labels: tuple[Label, Label]
    features: tuple[str, ...] | None
    """The table's columns, or None for a model of baskets."""
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        if not self.rules or self.rules[-1].conditions:
            raise ValueError("The last rule must have no conditions")
        for condition in {each for rule in self.rules for each in rule.conditions}:
            is_item = condition.present is not None
            if self.features is None:
                fits = is_item
            else:
                fits = not is_item and condition.feature in self.features
            if not fits:
                raise ValueError(f"The condition on {condition.feature!r} does not fit `features`")

    def __str__(self) -> str:
        return "\n".join(map(self.line, range(len(self.rules))))

    @property
    def size(self) -> tuple[int, int]:
        """The rules, less the last, and their conditions."""
        return len(self.rules) - 1, sum(len(rule.conditions) for rule in self.rules)

    def label_of(self, number: int) -> Label:
        return self.labels[self.rules[number].is_positive]

    def words(self, number: int) -> str:
        """The rule as IF ... THEN ..., or as ELSE ... for the last."""
        tests = " AND ".join(map(str, self.rules[number].conditions))
        label = self.label_of(number)
        return f"IF {tests} THEN {label}" if tests else f"ELSE {label}"

    def line(self, number: int) -> str:
        """The rule in words, with its training counts."""
        rule = self.rules[number]
        return f"{self.words(number)}  ({rule.together:,} of {rule.support:,})"

    def fired(self, examples: Examples) -> Longs:
        """The number of the rule that decides each example."""
        passing = cache(lambda condition: bits_of(condition.passed_by(examples)))
        fired = np.zeros(len(examples), np.int64)
        undecided = (1 << len(examples)) - 1
        for number, rule in enumerate(self.rules):
            hits = undecided
            for condition in rule.conditions:
                hits &= passing(condition)
            if hits:
                fired[places_in(hits)] = number
                undecided = undecided ^ hits
        return fired

    def is_positive(self, examples: Examples) -> Bools:
        return np.array([rule.is_positive for rule in self.rules])[self.fired(examples)]

    def fired_by(self, basket: Set[str]) -> int:
        """For one basket, without looking at the rules of items that it lacks."""
        first = len(self.rules) - 1
        for item in (None, *basket):
            for number, needed, barred in self._by_item.get(item, ()):
                if number > first:
                    break
                if needed <= basket and barred.isdisjoint(basket):
                    first = number
        return first

    @cached_property
    def _by_item(self) -> dict[str | None, list[tuple[int, set[str], set[str]]]]:
        """Each rule, under one item that it needs: (its number, items needed, items barred)."""
        index = defaultdict(list)
        for number, rule in enumerate(self.rules):
            needed = {each.feature for each in rule.conditions if each.present}
            barred = {each.feature for each in rule.conditions if not each.present}
            index[min(needed, default=None)].append((number, needed, barred))
        return index

    def save(self, path: Path) -> None:
        try:
            # It holds nobody's data, and a server that runs as another user may have to read it.
            with draft_of(path, replace=True, mode=0o666) as file:
                file.write(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Save the model elsewhere.") from None


class _Version(Struct):
    format: int


def load(path: Path) -> DecisionList:
    """Read a saved model. The format is checked first, since a newer one may not decode."""
    try:
        data = without_mark(path.read_bytes())
        if (version := msgspec.json.decode(data, type=_Version).format) > FORMAT:
            raise InputError(
                f"{path} is a model of format {version}, and this release reads up to format "
                f"{FORMAT}. Upgrade nextevent."
            )
        return msgspec.json.decode(data, type=DecisionList)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the model's path.") from None
    except UNREADABLE as error:
        raise InputError(
            f"{path} is no saved model ({str(error)[:200]}). Make one with `classify --save`."
        ) from None
