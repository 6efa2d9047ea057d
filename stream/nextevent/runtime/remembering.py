"""Brings together the settings that a start was given and those that its state remembers.

Both runtimes go the same way: find those `in_force`, build an engine, `confirm_losses`, and
only then store the new ones. So a setting that is refused is never remembered.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from nextevent.core.arrival import wall_clock
from nextevent.core.domain import Domain, domain_of
from nextevent.errors import SettingsError
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import Limits, Settings, milliseconds
from nextevent.settings.loading import refuse_conflicts
from nextevent.settings.options import OPTIONS
from nextevent.settings.stored import OF_STATE, StoredSettings, with_stored
from nextevent.state import codec
from nextevent.state.codec import Codec
from nextevent.state.migrations import settings_of_unit
from nextevent.state.store import Store
from nextevent.state.subjects import subjects_in

KEY = b"local/settings"
STORED = Codec(StoredSettings)


def stored_in(store: Store) -> StoredSettings | None:
    """Of an embedded state, or of a snapshot. None if it is new."""
    if stored := store.get(KEY):
        return STORED.decode(stored)
    unit = unit_in(store)
    return None if unit is None else settings_of_unit(unit)


def unit_in(store: Store) -> str | None:
    """The `Domain.unit` that an embedded state was counted with. None if it has had no event."""
    totals = store.get(codec.TOTALS_KEY)
    has_events = totals and codec.TOTALS.decode(totals).events
    return codec.UNIT.decode(store.get(codec.UNIT_KEY)) if has_events else None


def domain_counted_as(unit: str) -> Domain:
    """The domain of a state, from its `Domain.unit`."""
    return domain_of(with_stored(Settings(), settings_of_unit(unit), OF_STATE).subjects)


def in_force(given: Settings, stored: StoredSettings | None, names: Collection[str]) -> Settings:
    """The settings to run with. Raises SettingsError if they conflict."""
    settings = with_stored(given, stored or StoredSettings(), names)
    if stored and not stored.has_profile_of(settings):
        # Nothing of the other profile's applies. A state that holds any of it is refused later.
        settings = given
    with explaining(settings):
        settings = _without_leftovers(settings)
        refuse_conflicts(settings)
    return settings


@contextmanager
def explaining(settings: Settings) -> Iterator[None]:
    """An error about a flag that nobody gave must say where it comes from."""
    try:
        yield
    except SettingsError as error:
        named = [name.replace("-", "_") for name in re.findall(r"--([\w-]+)", str(error))]
        if not named or named[0] not in settings.intent.remembered:
            raise
        cure = f"It is stored from an earlier start: pass --unset {named[0].replace('_', '-')}."
        raise SettingsError(f"{str(error).removesuffix(' Leave it out.')} {cure}") from None


def may_lose_history(stored: StoredSettings, settings: Settings) -> bool:
    """Whether the new limits are tighter, so that `confirm_losses` must look at the state."""
    return min(_tightened(stored, settings)) < math.inf


def confirm_losses(
    stored: StoredSettings, settings: Settings, shards: Iterable[Store]
) -> list[str]:
    """Says what the new limits will delete. Raises SettingsError if that was not confirmed."""
    most_history, most_idle = _tightened(stored, settings)
    new = settings.limits
    now = wall_clock()
    baskets = long_histories = idle_subjects = 0
    for shard in shards:
        for subject in subjects_in(shard, domain_of(settings.subjects), Vocabulary()):
            if subject.length > most_history:
                baskets += subject.length - new.max_history
                long_histories += 1
            if subject.last_heard is not None:
                idle_subjects += now - subject.last_heard >= most_idle
    losses = []
    if baskets:
        losses.append(
            f"--max-history {new.max_history} deletes the oldest {baskets:,} baskets or events, "
            f"from the histories of {long_histories:,} of the subjects."
        )
    if idle_subjects:
        losses.append(
            f"--forget-after {new.forget_after} erases {idle_subjects:,} of the subjects."
        )
    if losses and not settings.intent.is_confirmed:
        raise SettingsError(
            f"{' '.join(losses)} Nothing was changed. To go ahead, back up, and then pass --yes "
            "(in Python, yes=True)."
        )
    return losses


def _tightened(stored: StoredSettings, settings: Settings) -> tuple[float, float]:
    """The limits on a history's length and on idle time. One that is no tighter is infinite."""
    old, new = with_stored(Settings(), stored, Limits.__struct_fields__).limits, settings.limits
    was_idle, idle = (
        milliseconds(e.forget_after) if e.forget_after else math.inf for e in (old, new)
    )
    history = new.max_history if new.max_history < old.max_history else math.inf
    return history, idle if idle < was_idle else math.inf


def _without_leftovers(settings: Settings) -> Settings:
    """A new model goes without the stored options of the last, if it has no use for them.

    A veto hides items, so it must be unset on purpose.
    """
    intent = settings.intent
    if "model" in intent.remembered or not intent.remembered:
        return settings
    name = settings.ranking.model
    model = domain_of(settings.subjects).model_class(name)
    useless = {*model.unusable(settings.ranking)} - {"veto"}
    if settings.ranking.k == "auto" and not model.has_k:
        useless.add("k")
    defaults = {name: OPTIONS[name].default for name in useless & intent.remembered}
    return replace(settings.changed(**defaults), intent=intent)
