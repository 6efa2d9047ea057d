"""`--k auto`: which K is served.

Every K of `AUTO_KS` runs as a shadow. The one that is served stays until another is clearly ahead
of it on the same baskets, and then the comparison starts again. That is looked at after every
basket, which the intervals allow.
"""

from collections.abc import Mapping

from msgspec import Struct

from nextevent.core.accuracy.accuracy import Mean
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.sums import SubjectSums, current, figure_key
from nextevent.settings.shadows import AUTO_KS

_SHADOWS = [f"k={k}" for k in AUTO_KS]


class KSelector(Struct, array_like=True):
    leader: str = "k=5"
    rivals: dict[str, Mean] = {}
    """Each K's AvgCorrect less the leader's, on the baskets since the lead last changed."""
    round: int = 0
    """Goes up whenever the comparison starts again."""

    def count(self, cards: Mapping[str, Scorecard], sums: SubjectSums) -> None:
        """`sums` are those of the basket's subject."""
        if not all(name in cards for name in _SHADOWS):
            return
        page = sums.rivals = current(sums.rivals, self.round)
        sure_leads = {}
        for name in _SHADOWS:
            if name == self.leader:
                continue
            rival = self.rivals.get(name) or self.rivals.setdefault(name, Mean())
            lead = cards[name].avg_correct - cards[self.leader].avg_correct
            rival.count(lead, page.parts, figure_key(name))
            if rival.total > 0 and (limits := rival.ratio().limits()) and limits[0] > 0:
                sure_leads[name] = limits[0]
        if sure_leads:
            self.leader = max(sure_leads, key=sure_leads.__getitem__)
            self.rivals = {}
            self.round += 1
