"""Offline evaluation: hold out one basket of each shopper, and ask each model what will be in it.

Every model gets the same past and the same question, for an empty cart at the basket's time. None
learns anything of a basket that is held out. docs/notebooks.md describes the figures.
"""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from nextevent import frames
from nextevent.arguments import plain
from nextevent.core.events import Batch
from nextevent.core.questions import Request
from nextevent.core.records import Answer, Recommendation, decoder_of
from nextevent.display.terminal import tracked
from nextevent.errors import InputError, SettingsError
from nextevent.offline.baselines import baseline_lists
from nextevent.offline.holdout import Split, split_of
from nextevent.offline.metrics import COLUMNS, figures_of
from nextevent.runtime.backups.lists import require_placements
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import FileSettings, Settings
from nextevent.settings.loading import load_settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.registry import NEXT, SEQUENTIAL
from nextevent.settings.stored import OF_STATE

_PLACEMENTS = "basket", "due", "discover"
"""Those that answer for a shopper with an empty cart, and so can stand among the models."""
_OF_FILES = {name.removesuffix("_col") for name in FileSettings.__struct_fields__}
_EVENTS_A_WRITE = 4096
_read = decoder_of(Answer, Recommendation).decode


def evaluate(
    orders: Any,
    models: Iterable[object] | Mapping[str, object] = ("basket", SEQUENTIAL),
    holdout: str | date = "last",
    top: int = 10,
    **settings: object,
) -> Any:
    """A frame of the kind of `orders`, with a row for each model and each baseline.

    A model is a name, as for `Predictor(model=...)`, one of your own, or the placement `basket`,
    `due` or `discover`. A mapping gives each a label. `holdout` is "last", for each shopper's last
    basket, or a date, for each one's first from then on. `settings` are those of `Predictor` and
    of its `fit`.
    """
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise InputError(f"`models` must be a list. Write [{models!r}].")
    labelled = models.items() if isinstance(models, Mapping) else [(_label(m), m) for m in models]
    common = {name: value for name, value in settings.items() if name not in _OF_FILES}
    if useless := common.keys() & OPTIONS.keys() - {*OF_STATE, "cache_mb", "format"}:
        raise SettingsError(f"{min(useless)} has no meaning for evaluate. Leave it out.")
    if "model" in common:
        raise SettingsError("evaluate compares several models. Give them as a list, in `models`.")
    common["top"] = top
    # A slip in the last model must not cost the time of all the others.
    contenders = [(label, *_settings_for(model, common)) for label, model in labelled]
    options = {name: value for name, value in settings.items() if name in _OF_FILES}
    with frames.files_of(orders, _loaded(common), options) as (files, tell):
        split = split_of([batch for file in files for batch in file.batches(tell)], holdout, tell)

    rows = []
    for label, placement, own in contenders:
        rows.append((label, *figures_of(_lists_by(own, placement, split, label), split, top)))
    for label, lists in baseline_lists(split, top).items():
        rows.append((label, *figures_of(lists, split, top)))
    return frames.frame_of({"model": str} | COLUMNS, rows, frames.kind_of(orders))


def _label(model: object) -> str:
    if isinstance(model, str):
        return model
    return model.__name__ if isinstance(model, type) else type(model).__name__


def _settings_for(model: object, common: dict[str, object]) -> tuple[str, Settings]:
    """With the placement to ask."""
    if isinstance(model, str) and model in _PLACEMENTS:
        return model, _loaded(common)
    return NEXT, _loaded(common | {"model": model})


def _loaded(given: dict[str, object]) -> Settings:
    return load_settings({name: plain(value) for name, value in given.items()}, is_whole=False)


def _lists_by(settings: Settings, placement: str, split: Split, label: str) -> list[list[str]]:
    only = None if placement == NEXT else placement
    with Embedded(settings, only_placement=only) as runtime:
        require_placements(runtime.engine.domain)
        pieces = list(Batch.of(split.past).as_backfill().pieces(_EVENTS_A_WRITE))
        with runtime.backfilling():
            for piece in tracked(pieces, f"Learning {label}", len(pieces)):
                runtime.process(piece)
        questions = (Request(t.subject, placement=placement, time=t.time) for t in split.tests)
        return [[each.item for each in _read(runtime.answer(q)).items] for q in questions]
