"""The sentences for shoppers, and the kernel that picks and fills one for an entry.

A sentence never rests on a single basket, and never names a sensitive item. Where it would, the
entry gets the one that claims nothing.
"""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from nextevent.baskets.lists import entries as lists
from nextevent.errors import SettingsError
from nextevent.kernels.arrays import NOTHING, Record, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import Texts, texts_of
from nextevent.settings.loading import read_toml


class _Sentence(NamedTuple):
    text: str
    fields: tuple[str, ...] = ()


_COUNTS = ("together", "support")
_DEFAULTS = {
    "other": _Sentence("You might like this"),
    "rule": _Sentence("Often bought with {item}", ("item", *_COUNTS)),
    "own_rule": _Sentence("You have often bought this with {item}", ("item", *_COUNTS)),
    "popular": _Sentence("Popular with shoppers", _COUNTS),
    "bought": _Sentence("You have bought this more than once", _COUNTS),
    "regular": _Sentence("One of your regulars", _COUNTS),
    "habit": _Sentence("In {together} of your last {support} orders", _COUNTS),
    "interval": _Sentence("You buy this about every {days} days", ("days",)),
    "daily": _Sentence("You buy this about every day"),
    "trend": _Sentence("Selling fast right now"),
    "taste": _Sentence("Because you bought {item}", ("item",)),
    "substitute": _Sentence("Bought instead of {item}", ("item",)),
}
(
    OTHER,
    RULE,
    OWN_RULE,
    POPULAR,
    BOUGHT,
    REGULAR,
    HABIT,
    INTERVAL,
    DAILY,
    TREND,
    TASTE,
    SUBSTITUTE,
) = range(len(_DEFAULTS))
# In a template, a field is one of these bytes, which JSON never holds bare.
ITEM, TOGETHER, SUPPORT, DAYS = range(1, 5)
_BYTE_OF = {b"item": ITEM, b"together": TOGETHER, b"support": SUPPORT, b"days": DAYS}
_FIELD = re.compile(r"\{([^{}]*)\}")
_LEAST_BASKETS = 2
_LEAST_REGULAR_SHARE = 0.2
_MOST_CHARACTERS = 200
NO_SENTENCES = texts_of([])
_HOW_TO_WRITE = 'Write UTF-8 TOML, one sentence a line, such as rule = "Goes well with {item}".'


class Choice(NamedTuple):
    sentence: int
    item: int
    together: float
    support: float


def templates(path: Path | None) -> Texts:
    """The contents of JSON strings. Those of the file stand in place of ours."""
    texts = {name: each.text for name, each in _DEFAULTS.items()}
    for name, text in (read_toml(path, "--sentences", _HOW_TO_WRITE) if path else {}).items():
        texts[name] = _checked(name, text, f"{path}: {name}")
    encoded = (msgspec.json.encode(text)[1:-1] for text in texts.values())
    field = re.compile(_FIELD.pattern.encode())
    return texts_of([field.sub(lambda found: bytes([_BYTE_OF[found[1]]]), t) for t in encoded])


def _checked(name: str, text: object, place: str) -> str:
    if name not in _DEFAULTS:
        raise SettingsError(f"{place} is no sentence. Use one of {', '.join(_DEFAULTS)}.")
    if not isinstance(text, str) or not 0 < len(text) <= _MOST_CHARACTERS:
        raise SettingsError(f"{place} must be 1 to {_MOST_CHARACTERS} characters. {_HOW_TO_WRITE}")
    used = _FIELD.findall(text)
    allowed = _DEFAULTS[name].fields
    if len(set(used)) < len(used) or not set(used) <= set(allowed):
        fields = ", ".join(f"{{{each}}}" for each in allowed)
        raise SettingsError(
            f"{place} can hold {(fields and f'each of {fields} once') or 'no field'}."
        )
    return text


@compiled
def _of_cause(entry: Record) -> int:
    if entry.kind == lists.HABIT:
        return HABIT
    if entry.kind == lists.INTERVAL:
        return INTERVAL if round(entry.cause_days) > 1 else DAILY
    if entry.kind == lists.TREND:
        return TREND
    return TASTE if entry.kind == lists.TASTE else SUBSTITUTE


@compiled
def choose(entry: Record, traits: Records) -> Choice:
    together = entry.prior_together if entry.from_population else entry.together
    support = entry.prior_support if entry.from_population else entry.support
    item = entry.first
    if entry.kind >= lists.HABIT:
        sentence = _of_cause(entry)
        item = entry.cause_item if sentence >= TASTE else NOTHING
        if sentence in (HABIT, TASTE):
            together = entry.cause_together
            support = entry.cause_support
    elif entry.from_population:
        item = item if entry.prior_left == NOTHING else entry.prior_left
        sentence = POPULAR if item == NOTHING else RULE
    elif item == NOTHING:
        is_regular = together > _LEAST_BASKETS and together >= _LEAST_REGULAR_SHARE * support
        sentence = REGULAR if is_regular else BOUGHT
    else:
        sentence = OWN_RULE
    if together < _LEAST_BASKETS or (item != NOTHING and traits[item].sensitive):
        sentence = OTHER
    return Choice(sentence, item, together, support)
