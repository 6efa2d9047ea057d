"""The population's pair tables, and which settings read each."""

from enum import IntEnum

from nextevent.settings import Settings, milliseconds


class Kind(IntEnum):
    """Which pairs a table counts. The numbers are stored."""

    TOGETHER = 0
    AFTER = 1
    PATIENTS = 2
    """Each subject counts once, and `unit_of` says for what."""

    @property
    def needed_by(self) -> str:
        return ("--prior collaborative", "--directed", "--profile clinical")[self]


def rule_kind(settings: Settings) -> Kind:
    """The table that the collaborative prior reads."""
    if settings.profile == "clinical":
        return Kind.PATIENTS
    return Kind.AFTER if settings.directed else Kind.TOGETHER


def kinds_for(settings: Settings) -> set[Kind]:
    priors = {model.prior for model in settings.models().values()}
    is_used = "collaborative" in priors or settings.profile == "clinical"
    return {rule_kind(settings)} if is_used else set()


def unit_of(settings: Settings) -> str:
    """The flags that decide what a count means. State is stored with them, and needs the same."""
    horizon = f" --horizon {milliseconds(settings.horizon) // 1000}s" if settings.horizon else ""
    return f"--profile {settings.profile}{' --visits' * settings.visits}{horizon}"
