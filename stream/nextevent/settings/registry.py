"""Every domain, model, prior, placement and feed that a setting can name, and its class.

Classes are given by name and imported on demand, because `--help` and the settings' checks read
these tables and must not wait for numba. docs/architecture.md says what goes with a new line.
"""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextevent.core.domain import Domain
    from nextevent.settings import SubjectSettings

UNDECIDED = "any profile"
DOMAINS = {
    "retail": "nextevent.baskets.domain:Baskets",
    "clinical": "nextevent.timelines.domain:Timelines",
    "clinical --visits": "nextevent.visits.domain:Visits",
    UNDECIDED: "nextevent.visits.domain:Undecided",
}
"""By the value of `--profile`. A key with a space is not offered as one."""

SEQUENTIAL = "sequential"
PAPERS_MODEL = "adjusted-confidence"
MODELS = {
    SEQUENTIAL: "nextevent.baskets.models.sequential.model:Sequential",
    PAPERS_MODEL: "nextevent.baskets.models.adjusted_confidence:AdjustedConfidence",
    "min-support": "nextevent.baskets.models.min_support:MinSupport",
    "support": "nextevent.baskets.models.support:Support",
    "blend": "nextevent.baskets.models.blend.model:Blend",
}

TIMELINE_MODELS = {
    PAPERS_MODEL: "nextevent.timelines.models.rule_models:AtRiskConfidence",
    "support": "nextevent.timelines.models.rule_models:Commonest",
    "blend": "nextevent.timelines.models.blend:TimelineBlend",
}
"""What the same names mean on timelines."""

PRIORS = {
    "none": "nextevent.baskets.models.priors.none:NoPrior",
    "collaborative": "nextevent.baskets.models.priors.collaborative:CollaborativePrior",
    "revenue": "nextevent.baskets.models.priors.revenue:RevenuePrior",
    "recency": "nextevent.baskets.models.priors.recency:RecencyPrior",
}

NEXT = "next"
"""The placement that `--model` serves."""
SIMPLE_LISTS = {
    "best-sellers": "nextevent.baskets.models.simple_lists:BestSellers",
    "buy-again": "nextevent.baskets.models.simple_lists:BuyAgain",
    "combined": "nextevent.baskets.models.simple_lists:Combined",
}
PLACEMENTS = {
    "due": "nextevent.baskets.placements.basket:Due",
    "discover": "nextevent.baskets.placements.discover:Discover",
    "together": "nextevent.baskets.placements.together:Together",
    "substitutes": "nextevent.baskets.placements.substitutes:Substitutes",
    "basket": "nextevent.baskets.placements.basket:Basket",
}
ALL_PLACEMENTS = [NEXT, *PLACEMENTS]
"""What a request or a campaign can name."""

# The first feed that recognises a record gets it. So those that name themselves in a field come
# before those that are known by their user's id.
COMMON_FEEDS = {"cloudevents": "nextevent.io.feeds.cloudevents:CloudEvents"}

FEEDS_BY_PROFILE = {
    "retail": {
        "segment": "nextevent.baskets.sources.segment:Segment",
        "ga4": "nextevent.baskets.sources.ga4:Ga4",
    },
    "clinical": {
        "fhir": "nextevent.timelines.sources.fhir:Fhir",
        "omop": "nextevent.timelines.sources.omop:Omop",
        "sdtm": "nextevent.timelines.sources.sdtm:Sdtm",
        "hl7v2": "nextevent.timelines.sources.hl7v2:Hl7v2",
    },
}

FEEDS = COMMON_FEEDS | {n: path for each in FEEDS_BY_PROFILE.values() for n, path in each.items()}


@cache
def domain_of(settings: "SubjectSettings") -> "Domain":
    """The one place that chooses among the domains."""
    variant = DOMAINS.get(f"{settings.profile} --visits") if settings.visits else None
    domain: Domain = resolve_name(variant or DOMAINS[settings.profile])(settings)
    return domain


def is_own(model: str) -> bool:
    """Whether it is a user's own, which is named as package.module:Name."""
    return ":" in model


def prior_class(name: str) -> Any:
    return resolve_name(PRIORS[name])
