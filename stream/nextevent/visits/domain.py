"""`--profile clinical --visits`: patients whose visits are baskets, for "what else in this visit".

It takes carts and their models from `baskets`, and codes and their names from `timelines`.
"""

from typing import ClassVar

from nextevent.baskets.domain import Baskets
from nextevent.baskets.statistics import ITEM_SUMS, PAIRS
from nextevent.core.domain import PopulationTerms
from nextevent.core.population.statistic import Declared
from nextevent.settings import SubjectSettings
from nextevent.settings.registry import MODELS, SEQUENTIAL, SIMPLE_LISTS
from nextevent.timelines.clinic import NOT_FOR_PATIENTS, OF_RISKS, Clinic
from nextevent.timelines.statistics import PATIENTS
from nextevent.visits.events import VisitEvent
from nextevent.visits.presentation import GUIDE, WORDS
from nextevent.visits.records import Recommendation

_OF_TIMELINES = ("horizon", *OF_RISKS, "directed", "predict", "risk_assessments")
_REFINEMENTS = {
    "Page": "nextevent.visits.lists:VisitPage",
    "CollaborativePrior": "nextevent.visits.lists:PatientsPrior",
}


class Visits(Clinic):
    event = VisitEvent
    entry = Recommendation
    subject_class = "nextevent.visits.patient:VisitingPatient"
    belongings_class = "nextevent.visits.patient:VisitBelongings"
    handler_class = "nextevent.visits.handler:VisitHandler"
    sources_class = "nextevent.visits.sources:VisitSources"
    site_class = "nextevent.timelines.routes.site:PatientSite"
    # Sequential rules read counts of baskets, in which one patient could be told apart.
    models: ClassVar = {name: path for name, path in MODELS.items() if name != SEQUENTIAL}
    simple_lists = SIMPLE_LISTS
    refinements = _REFINEMENTS
    unusable = NOT_FOR_PATIENTS | dict.fromkeys(_OF_TIMELINES, "with --visits")
    words = WORDS
    guide = GUIDE
    unit = "--profile clinical --visits"
    statistics = (PATIENTS,)
    declared = Declared(PATIENTS, *PAIRS, *ITEM_SUMS)

    def __init__(self, settings: SubjectSettings) -> None:
        super().__init__(settings)
        self.terms = PopulationTerms(
            PATIENTS, PATIENTS, settings.min_subjects, counts_subjects=True
        )


class Undecided(Baskets):
    """For publishing to a pipeline that no worker has started yet, with no `--profile`.

    Files are read as a shop's, but an event keeps the fields of every profile.
    """

    event = VisitEvent
