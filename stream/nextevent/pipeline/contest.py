"""`--k auto`: which K is served."""

from collections.abc import Mapping

from msgspec import Struct

from nextevent.pipeline.accuracy import Paired, Scorecard
from nextevent.settings.shadows import AUTO_KS
from nextevent.settings.shadows import FIRST_AUTO_K as FIRST_K

# The lead is looked at after every basket, for several rivals, so it must be a wide one.
_CLEAR_LEAD = 3.0
_LEAST_BASKETS = 100


class Contest(Struct, array_like=True):
    """Each K's AvgCorrect against the leader's, on the baskets since the lead last changed."""

    leader: str = f"k={FIRST_K}"
    rivals: dict[str, Paired] = {}

    def count(self, cards: Mapping[str, Scorecard]) -> None:
        names = [f"k={k}" for k in AUTO_KS]
        if not all(name in cards for name in names):
            return
        for name in names:
            lead = cards[name].avg_correct - cards[self.leader].avg_correct
            self.rivals.setdefault(name, Paired()).count(lead)
        best, lead_of_best = max(self.rivals.items(), key=lambda each: each[1].least(_CLEAR_LEAD))
        if lead_of_best.baskets >= _LEAST_BASKETS and lead_of_best.least(_CLEAR_LEAD) > 0:
            self.leader, self.rivals = best, {}
