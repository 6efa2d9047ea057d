"""The population's pair tables, and which settings read each."""

from enum import IntEnum

from nextevent.settings import Settings, milliseconds

NEAR_PLACES = 2


class Kind(IntEnum):
    """Which pairs a table counts. The numbers are stored."""

    TOGETHER = 0
    AFTER = 1
    PATIENTS = 2
    """Each subject counts once, and `unit_of` says for what."""
    NEAR = 3
    """Within two places of each other, in the order of adding."""
    NEXT = 4
    """The one directly after the other."""

    @property
    def needed_by(self) -> str:
        return ("--prior collaborative", "--directed", "--profile clinical", *["blend"] * 2)[self]


BLENDED = Kind.TOGETHER, Kind.NEAR, Kind.NEXT


def rule_kind(settings: Settings) -> Kind:
    """The table that the collaborative prior reads."""
    if settings.subjects.profile == "clinical":
        return Kind.PATIENTS
    return Kind.AFTER if settings.ranking.directed else Kind.TOGETHER


def kinds_for(settings: Settings) -> set[Kind]:
    kinds = {Kind.PATIENTS} if settings.subjects.profile == "clinical" else set()
    for model in settings.models().values():
        if model.ranking.prior == "collaborative":
            kinds |= {*BLENDED} if model.ranking.model == "blend" else {rule_kind(settings)}
    return kinds


def unit_of(settings: Settings) -> str:
    """The flags that decide what a count means. State is stored with them, and needs the same."""
    horizon = (
        f" --horizon {milliseconds(settings.subjects.horizon) // 1000}s"
        if settings.subjects.horizon
        else ""
    )
    return f"--profile {settings.subjects.profile}{' --visits' * settings.subjects.visits}{horizon}"
