"""A clinic's words, for patients whose visits are baskets."""

from nextevent.timelines import presentation

WORDS = presentation.OF_PATIENTS._replace(
    basket="visit",
    scored="visit",
    cart="visit",
    simple_lists={
        "best-sellers": "The commonest events",
        "buy-again": "The patient's own events",
        "combined": "Their own mixed with the commonest",
    },
    baseline="each patient's commonest events",
    kinds_title="Repeat and new events",
    kinds={"repeat": "An event they had before", "new": "One that was new to them"},
)
GUIDE = presentation.GUIDE._replace(reports_blend=False)
