"""From the rules of the chosen items to the entries of a patient's list.

No count in an entry tells of fewer than `--min-subjects` patients: see `population.floor`.
"""

import math
from typing import Any

import msgspec

from nextevent.core.arrival import as_datetime
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.floor import shown_count
from nextevent.kernels.arrays import NOTHING, Ints, Records
from nextevent.timelines.models.best_rules import ALONGSIDE, KINDS, RULE
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.records import Alongside, Basis, Because, Recommendation
from nextevent.timelines.risk.estimate import NUMBER, RANGE

_DECIMALS = 10**6
Rule = msgspec.defstruct("Rule", RULE.names or (), gc=False)
"""A record of a rule, whose fields Python can read quickly."""


def _rounded(share: float) -> float:
    return math.floor(share * _DECIMALS + 0.5) / _DECIMALS


def risks_of(rule: Any) -> tuple[float | None, float, float]:
    """Of a rule that has a figure: the risk, unless that is a range, and its limits."""
    risk = _rounded(rule.risk) if rule.figure == NUMBER else None
    return risk, _rounded(rule.risk_low), _rounded(rule.risk_high)


def basis_of(rule: Any) -> Basis:
    return "cohort" if rule.left == NOTHING else "rule"


class Entries:
    def __init__(self, toolkit: Toolkit, least_count: int) -> None:
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._least_count = least_count

    def of(self, chosen: Ints, rules: Records, query: PatientQuery) -> list[Recommendation]:
        """`rules` are by item."""
        items = self._vocabulary.names_of(chosen)
        supports = query.population.popularity.support.take(chosen).tolist()
        # For records, `take` is several times quicker than indexing.
        found = zip(items, rules.take(chosen).tolist(), supports, strict=True)
        return [self._entry(item, Rule(*rule), had, query) for item, rule, had in found]

    def _entry(self, item: str, rule: Any, had: int, query: PatientQuery) -> Recommendation:
        patients = query.population.baskets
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
        if rule.figure not in (NUMBER, RANGE):
            return Recommendation(item, rule.score, because, self._name(item))
        figures = *risks_of(rule), basis_of(rule), as_datetime(query.time)
        return Recommendation(item, rule.score, because, self._name(item), None, *figures)

    def _name(self, item: str) -> str | None:
        listing = self._catalogue.listings.get(item)
        return (listing.name or None) if listing else None
