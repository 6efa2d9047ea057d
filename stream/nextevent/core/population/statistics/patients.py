"""#(a and b) in patients, each of whom counts once however often the pair recurs in their visits.

Whether a pair is new for a patient depends on their whole record, so the profile works that out and
sends the pairs as blocks. A whole basket adds only the patient and the supports.

Format 1 counted timelines' pairs here too. Such state keeps them up, so that erasure stays exact.
"""

from nextevent.core.population.statistic import Statistic

PATIENTS = Statistic(2, "patients")
