"""`--k auto`: which K is served.

Every K of `AUTO_KS` runs as a shadow. The one that is served stays until another is clearly ahead
of it on the same baskets, and then the comparison starts again.
"""

from collections.abc import Mapping

from msgspec import Struct

from nextevent.evaluation.accuracy import PairedDifferences
from nextevent.settings.shadows import AUTO_KS, FIRST_AUTO_K
from nextevent.subjects.scorecard import Scorecard

# The lead is looked at after every basket, for several rivals, so it must be a wide one.
_STANDARD_ERRORS = 3.0
_LEAST_BASKETS = 100
_SHADOWS = [f"k={k}" for k in AUTO_KS]


class KSelector(Struct, array_like=True):
    leader: str = f"k={FIRST_AUTO_K}"
    rivals: dict[str, PairedDifferences] = {}
    """Each K's AvgCorrect less the leader's, on the baskets since the lead last changed."""

    def count(self, cards: Mapping[str, Scorecard]) -> None:
        if not all(name in cards for name in _SHADOWS):
            return
        for name in _SHADOWS:
            lead = cards[name].avg_correct - cards[self.leader].avg_correct
            self.rivals.setdefault(name, PairedDifferences()).count(lead)
        best = max(self.rivals, key=lambda name: self.rivals[name].mean_less(_STANDARD_ERRORS))
        leads = self.rivals[best]
        if leads.baskets >= _LEAST_BASKETS and leads.mean_less(_STANDARD_ERRORS) > 0:
            self.leader = best
            self.rivals = {}
