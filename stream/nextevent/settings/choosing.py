"""Which model and which K a user gets without naming them.

A model that was named always stands. The default one gives way where it could not do what the other
settings ask, so that a command which worked with the paper's model as its default still works.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from nextevent.settings.registry import PAPERS_MODEL, SEQUENTIAL, domain_of

if TYPE_CHECKING:
    from nextevent.settings import Settings

_OF_PAPERS_MODEL = frozenset(
    [
        "prior",
        "directed",
        "max_left",
        "category_left",
        "frequent",
        "negate",
        "veto",
        "theta",
        "losses",
    ]
)
_PAPERS_K = 5.0
_OTHER_KS = {SEQUENTIAL: 30.0}


def usual_k_of(model: str) -> float:
    return _OTHER_KS.get(model, _PAPERS_K)


def fitting_model(settings: "Settings") -> str:
    """A setting that was given only to turn it off chooses nothing."""
    given = settings.intent.given
    if settings.ranking.model != SEQUENTIAL or "model" in given:
        return settings.ranking.model
    needs_papers = any(map(settings.by_name().get, _OF_PAPERS_MODEL & given))
    return PAPERS_MODEL if needs_papers else domain_of(settings.subjects).usual_model


def model_for_shadow(serving: str, changed: Collection[str]) -> str:
    """For a shadow or an arm that names no model, and differs in these settings."""
    needs_papers = serving == SEQUENTIAL and not _OF_PAPERS_MODEL.isdisjoint(changed)
    return PAPERS_MODEL if needs_papers else serving
