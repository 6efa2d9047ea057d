"""From the rules of the chosen items to the entries of a patient's list.

No count in an entry tells of fewer than `--min-subjects` patients: see `population.floor`.
"""

import math
from typing import Any

import msgspec

from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.floor import shown_count
from nextevent.kernels.arrays import NOTHING, Ints, Records
from nextevent.timelines.models.best_rules import ALONGSIDE, KINDS, RULE
from nextevent.timelines.records import Alongside, Because, Recommendation

_DECIMALS = 10**6
_Rule = msgspec.defstruct("Rule", RULE.names or (), gc=False)
"""A record of a rule, whose fields Python can read quickly."""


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
        items = self._vocabulary.names_of(chosen)
        # For records, `take` is several times quicker than indexing.
        found = zip(items, rules.take(chosen).tolist(), supports.take(chosen).tolist(), strict=True)
        return [self._entry(item, _Rule(*rule), had, patients) for item, rule, had in found]

    def _entry(self, item: str, rule: Any, had: int, patients: int) -> Recommendation:
        names = self._vocabulary.names
        left = None if rule.left == NOTHING else names[rule.left]
        shown = shown_count(had, patients, self._least_count)
        alongside = None
        if rule.kind == ALONGSIDE:
            other = names[rule.companion]
            alongside = Alongside(other, rule.both, rule.companion_support, self._name(other))
        because = Because(
            (left,) if left else (),
            rule.together,
            rule.support,
            "population",
            if_names=(self._name(left) or left,)
            if left and self._catalogue.longest_label
            else None,
            base_rate=_rounded(shown / patients) if shown else None,
            kind=KINDS[rule.kind],
            alongside=alongside,
            at_least=rule.is_bound or shown != had,
        )
        risks = map(_rounded, (rule.risk, rule.risk_low, rule.risk_high)) if rule.risk else ()
        return Recommendation(item, rule.score, because, self._name(item), None, *risks)

    def _name(self, item: str) -> str | None:
        listing = self._catalogue.listings.get(item)
        return (listing.name or None) if listing else None
