"""What the two clinical profiles share: the population counts patients, not baskets.

However often an event or a pair recurs in a patient, it counts once. A rule that fewer than
`--min-subjects` patients back is neither used nor shown.
"""

from nextevent.models.model import PopulationTerms
from nextevent.population.statistics.patients import PATIENTS
from nextevent.population.updates import CountUpdate, supports_only, whole_basket
from nextevent.settings import SubjectSettings


def patient_terms(settings: SubjectSettings) -> PopulationTerms:
    return PopulationTerms(PATIENTS, PATIENTS, settings.min_subjects, counts_subjects=True)


def supports(items: set[str], sign: int, with_patient: bool) -> list[CountUpdate]:
    """#a for each item and, with a patient's first or last events, the number of patients."""
    return whole_basket(items, sign) if with_patient else supports_only(items, sign)
