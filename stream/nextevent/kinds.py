"""The population's pair tables, and which settings read each."""

from enum import IntEnum

from nextevent.settings import Settings


class Kind(IntEnum):
    """Which pairs a table counts. The numbers are stored."""

    TOGETHER = 0
    AFTER = 1

    @property
    def needed_by(self) -> str:
        return ("--prior collaborative", "--directed")[self]


def rule_kind(settings: Settings) -> Kind:
    """The table that the collaborative prior reads."""
    return Kind.AFTER if settings.directed else Kind.TOGETHER


def kinds_for(settings: Settings) -> set[Kind]:
    priors = {model.prior for model in settings.models().values()}
    return {rule_kind(settings)} if "collaborative" in priors else set()
