"""What a clinic sees of nextevent: its words, its main settings and its sample."""

from nextevent import samples
from nextevent.core.presentation import Demo, Guide, Words
from nextevent.timelines.reports.wording import CAUTION

OF_PATIENTS = Words(
    subject="patient",
    own="this patient's",
    item="event",
    counted="patient",
    limit="It does not show that acting on a list helps a patient.",
    caution=CAUTION,
    brief_caution="A score is an association. It is not a diagnosis or a cause, "
    "nor a validated device.",
)
"""What timelines share with visits."""

# The slices are those of `evaluation`.
WORDS = OF_PATIENTS._replace(
    basket="moment",
    cart="timeline",
    has_timeline=True,
    scored="first occurrence",
    baseline="the commonest events that the patient has not had",
    slices={
        "baseline": "commonest not yet had",
        "after the first moment": "main, with a history",
        "baseline after the first moment": "commonest, with a history",
        "recurrences": "recurrences",
    },
    kinds_title="Where there was something to go on",
    kinds={"after the first moment": "After the patient's first moment"},
)
GUIDE = Guide(
    main_settings=("horizon", "follow_up", "competing", "predict", "visits"),
    is_confidential=True,
    reports_blend=True,
    demo=Demo(samples.PATIENTS, 3, "nextevent.timelines.demo:walk_through_a_timeline"),
)
