"""The sentences for shoppers, and the kernel that picks and fills one for an entry.

A sentence never rests on a single basket or on a faint likeness of names, and never names a
sensitive item. Where it would, the entry gets the one that claims nothing.
"""

import re
from pathlib import Path

import msgspec

from nextevent.baskets.lists import entries
from nextevent.errors import SettingsError
from nextevent.kernels.arrays import NOTHING, Record, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import Texts, texts_of
from nextevent.settings.loading import read_toml

_COUNTS = "together", "support"
_DEFAULTS = {
    # Each has its text, and the fields that a user's own may hold. First, one for each kind of
    # cause, in the order of their numbers. An unranked item has none, so "seen" fills its place.
    "other": ("You might like this", ()),
    "rule": ("Often bought with {item}", ("item", *_COUNTS)),
    "popular": ("Popular with shoppers", _COUNTS),
    "habit": ("In {together} of your last {support} orders", _COUNTS),
    "interval": ("You buy this about every {days} days", ("days",)),
    "trend": ("Selling fast right now", ()),
    "taste": ("Because you bought {item}", ("item",)),
    "viewed": ("Because you looked at {item}", ("item",)),
    "substitute": ("Bought instead of {item}", ("item",)),
    "variant": ("Another size or kind of {item}", ("item",)),
    "seen": ("You looked at this", ()),
    "similar": ("Similar to {item}", ("item",)),
    "similar_rule": ("Often bought with products like {item}", ("item",)),
    "own_rule": ("You have often bought this with {item}", ("item", *_COUNTS)),
    "bought": ("You have bought this more than once", _COUNTS),
    "regular": ("One of your regulars", _COUNTS),
    "daily": ("You buy this about every day", ()),
}
_SEEN = list(_DEFAULTS).index("seen")
_OWN_RULE, _BOUGHT, _REGULAR, _DAILY = range(entries.SIMILAR_RULE + 1, len(_DEFAULTS))
_FIELDS = *_COUNTS, "days", "item"
"""In a template, a field is the byte of its index here. JSON never holds those bare."""
ITEM = _FIELDS.index("item")
_FIELD = re.compile(r"\{([^{}]*)\}")
_LEAST_BASKETS = 2
_LEAST_REGULAR_SHARE = 0.2
_MOST_CHARACTERS = 200
_HOW_TO_WRITE = 'Write UTF-8 TOML, one sentence a line, such as rule = "Goes well with {item}".'


def templates(path: Path | None) -> Texts:
    """The contents of JSON strings. Those of the file stand in place of ours."""
    texts = {name: text for name, (text, _) in _DEFAULTS.items()}
    for name, text in (read_toml(path, "--sentences", _HOW_TO_WRITE) if path else {}).items():
        texts[name] = _checked(name, text, f"{path}: {name}")
    escaped = (msgspec.json.encode(text).decode()[1:-1] for text in texts.values())
    marked = (_FIELD.sub(lambda field: chr(_FIELDS.index(field[1])), text) for text in escaped)
    return texts_of([text.encode() for text in marked])


def _checked(name: str, text: object, place: str) -> str:
    if name not in _DEFAULTS:
        raise SettingsError(f"{place} is no sentence. Use one of {', '.join(_DEFAULTS)}.")
    if not isinstance(text, str) or not 0 < len(text) <= _MOST_CHARACTERS:
        raise SettingsError(f"{place} must be 1 to {_MOST_CHARACTERS} characters. {_HOW_TO_WRITE}")
    used = _FIELD.findall(text)
    _, allowed = _DEFAULTS[name]
    if len(set(used)) < len(used) or not set(used) <= set(allowed):
        fields = ", ".join(f"{{{each}}}" for each in allowed)
        raise SettingsError(
            f"{place} can hold {(fields and f'each of {fields} once') or 'no field'}."
        )
    return text


@compiled
def choose(entry: Record, traits: Records) -> tuple[int, int, float, float]:
    """The number of the entry's sentence, and the item and the two counts that go into it."""
    together, support = entries.counts_of(entry, entry.from_population)
    item, _, _ = entries.left_side_of(entry, entry.from_population)
    sentence = entry.kind
    if entry.kind in (entries.HABIT, entries.TASTE, entries.VIEWED):
        together, support = entry.cause_together, entry.cause_support
    if entry.kind >= entries.HABIT:
        item = entry.cause_item if entry.kind >= entries.TASTE else NOTHING
        if entry.kind == entries.INTERVAL and round(entry.cause_days) <= 1:
            sentence = _DAILY
    elif entry.from_population:
        sentence = entries.POPULAR if item == NOTHING else entries.RULE
    elif item == NOTHING:
        is_regular = together > _LEAST_BASKETS and together >= _LEAST_REGULAR_SHARE * support
        sentence = _REGULAR if is_regular else _BOUGHT
    else:
        sentence = _OWN_RULE
    is_backed = together >= _LEAST_BASKETS
    if entry.kind >= entries.SIMILAR:
        sentence = entry.kind if entry.kind == entries.SIMILAR_RULE else entries.SIMILAR
        is_backed = entry.cause_together >= entries.CLEAR_SIMILARITY
    elif entry.kind == entries.VIEWED and item == entry.item:
        sentence, is_backed = _SEEN, True
    elif entry.kind >= entries.VARIANT:
        is_backed = entry.kind == entries.VARIANT
    if not is_backed or (item != NOTHING and traits[item].sensitive):
        sentence = entries.NO_KIND
    return sentence, item, together, support
