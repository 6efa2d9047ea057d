"""One model's lead in AvgCorrect over another's, with a 95% interval over subjects.

The models are paired basket by basket. The baskets of one subject are not independent, so the
standard error is the cluster-robust one. The interval is normal, so it needs dozens of subjects.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

from nextevent.records import Difference

_Z_95 = 1.96


def lead_over_subjects(differences: Iterable[tuple[str, float]]) -> Difference:
    """From each basket's subject and difference. There must be two subjects or more.

    With n baskets of g subjects, and r a subject's summed differences from the mean, the variance
    is g / (g - 1) * sum(r^2) / n^2.
    """
    by_subject = defaultdict(list)
    for subject, difference in differences:
        by_subject[subject].append(difference)
    subjects = len(by_subject)
    baskets = sum(map(len, by_subject.values()))
    mean = sum(map(sum, by_subject.values())) / baskets
    squares = sum((sum(own) - mean * len(own)) ** 2 for own in by_subject.values())
    margin = _Z_95 * math.sqrt(squares * subjects / (subjects - 1)) / baskets
    return Difference(baskets, mean, low=mean - margin, high=mean + margin)
