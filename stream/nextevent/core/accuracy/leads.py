"""One model's lead in AvgCorrect over another's, with the interval that the totals would give."""

from collections import defaultdict
from collections.abc import Iterable

from nextevent.core.accuracy.accuracy import Mean
from nextevent.core.records import Difference
from nextevent.core.subjects.sums import Parts


def lead_over_subjects(differences: Iterable[tuple[str, float]]) -> Difference:
    """From each basket's subject and difference."""
    mean = Mean()
    parts: defaultdict[str, Parts] = defaultdict(dict)
    for subject, difference in differences:
        mean.count(difference, parts[subject], key=0)
    return mean.difference() or Difference(0, 0.0)
