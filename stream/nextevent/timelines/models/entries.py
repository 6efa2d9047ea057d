"""From the rules of the chosen items to the entries of a patient's list.

No count in an entry tells of fewer than `--min-subjects` patients: see `population.floor`.
"""

import math
from typing import Any

from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.floor import shown_count
from nextevent.kernels.arrays import NOTHING, Ints, Records
from nextevent.timelines.models.best_rules import ALONGSIDE, KINDS
from nextevent.timelines.records import Alongside, Because, Recommendation

_DECIMALS = 10**6
_RISKS = "risk", "risk_low", "risk_high"


def _rounded(share: float) -> float:
    return math.floor(share * _DECIMALS + 0.5) / _DECIMALS


class Entries:
    def __init__(self, toolkit: Toolkit, least_count: int) -> None:
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._least_count = least_count

    def of(
        self, chosen: Ints, rules: Records, supports: Ints, patients: int
    ) -> list[Recommendation]:
        """`rules` and `supports` are by item."""
        fields = rules.dtype.names or ()
        found = (dict(zip(fields, rule, strict=True)) for rule in rules[chosen].tolist())
        items = self._vocabulary.names_of(chosen)
        return [
            self._entry(item, rule, support, patients)
            for item, rule, support in zip(items, found, supports[chosen].tolist(), strict=True)
        ]

    def _entry(self, item: str, rule: dict[str, Any], had: int, patients: int) -> Recommendation:
        names = self._vocabulary.names
        lefts = () if rule["left"] == NOTHING else (names[rule["left"]],)
        has_names = bool(lefts and self._catalogue.longest_label)
        shown = shown_count(had, patients, self._least_count)
        alongside = None
        if rule["kind"] == ALONGSIDE:
            other = names[rule["companion"]]
            alongside = Alongside(other, rule["both"], rule["companion_support"], self._name(other))
        because = Because(
            lefts,
            rule["together"],
            rule["support"],
            "population",
            if_names=tuple(self._name(each) or each for each in lefts) if has_names else None,
            base_rate=_rounded(shown / patients) if shown else None,
            kind=KINDS[rule["kind"]],
            alongside=alongside,
            at_least=rule["is_bound"] or shown != had,
        )
        risks = {name: _rounded(rule[name]) for name in _RISKS} if rule["risk"] else {}
        return Recommendation(item, rule["score"], because, self._name(item), None, **risks)

    def _name(self, item: str) -> str | None:
        listing = self._catalogue.listings.get(item)
        return (listing.name or None) if listing else None
