"""`nextevent demo`: the domain's own walk through its bundled sample."""

from pkgutil import resolve_name

from nextevent.cli.options import EVENTS, MODELS, with_settings
from nextevent.core.domain import domain_of
from nextevent.core.presentation import Demo
from nextevent.errors import SettingsError
from nextevent.settings import Settings


@with_settings(MODELS | EVENTS, first=("profile", "model"))
def demo(settings: Settings) -> None:
    """Replay a bundled year of real grocery baskets, and walk through one cart, or one patient."""

    resolve_name(demo_for(settings).walk_through)(settings)


def demo_for(settings: Settings) -> Demo:
    domain = domain_of(settings.subjects)
    if domain.guide.demo is None:
        raise SettingsError(f"{domain.unit} has no sample. Give `nextevent replay` your own files.")
    return domain.guide.demo
