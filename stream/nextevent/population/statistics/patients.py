"""#(a -> b) in patients, each of whom counts once however often the pair recurs.

Whether a pair is new for a patient depends on their whole record, so the clinical profiles work
that out and send the pairs as blocks. A whole basket adds only the patient and the supports.
"""

from nextevent.population.statistic import Statistic

PATIENTS = Statistic(2, "patients", places_before=0, places_after=0)
