"""Guards: the settings that name items or categories, such as --block and --sensitive.

A guard that misses its mark fails in silence. So names are compared without regard to letter case,
and `Guards.unmatched` finds those that name nothing.
"""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from nextevent.core.events import tidy
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import CATEGORY

# Composing the accents of longer text could take long: see `tidy`.
_MOST_COMPOSED_BYTES = 256
_MOST_COMPARED_CHARACTERS = 100


def folded(name: str) -> str:
    """The form in which names are compared."""
    return (name if name.isascii() else tidy(name, _MOST_COMPOSED_BYTES)).strip().casefold()


def category_in(name: str) -> str | None:
    """Of `category:NAME`, the folded NAME. None for an item."""
    has_prefix = name[: len(CATEGORY)].lower() == CATEGORY
    return folded(name[len(CATEGORY) :]) if has_prefix else None


def near_match(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like this one, if any is like it enough."""
    spelled = {folded(each): each for each in known}
    wanted = folded(name)[:_MOST_COMPARED_CHARACTERS]
    return next((spelled[n] for n in difflib.get_close_matches(wanted, spelled, 1, likeness)), None)


class Guard(NamedTuple):
    flag: str
    given: str
    is_category: bool
    name: str
    """Folded, and without `category:`."""

    @classmethod
    def of(cls, flag: str, given: str) -> "Guard":
        category = category_in(given)
        is_category = category is not None or flag == "predict"
        return cls(flag, given, is_category, folded(given) if category is None else category)


class Guards:
    def __init__(
        self, parts_of: Callable[[str], Collection[str]], **names_by_flag: Iterable[str]
    ) -> None:
        """`parts_of` is as in `CatalogueTerms`."""
        self._parts_of = parts_of
        self.all = [Guard.of(flag, n) for flag, names in names_by_flag.items() for n in names]
        self.items = {guard.name for guard in self.all if not guard.is_category}
        """The folded names of the items that some guard names."""
        self._by_name: dict[tuple[bool, str], list[Guard]] = defaultdict(list)
        for guard in self.all:
            self._by_name[guard.is_category, guard.name].append(guard)

    def on(self, item: str, category: str) -> list[Guard]:
        """Those that name the item or its category, which is given folded."""
        return self.on_item(item) + self._by_name.get((True, category), [])

    def on_item(self, item: str) -> list[Guard]:
        if not self.items:
            return []
        own = self._by_name.get((False, folded(item)), [])
        parts = (self._by_name.get((False, folded(part)), ()) for part in self._parts_of(item))
        return own + [guard for guards in parts for guard in guards if guard.flag == "sensitive"]

    def unmatched(self, items: Iterable[str], categories: Iterable[str]) -> Iterator[Guard]:
        names = (name for item in items for name in (item, *self._parts_of(item)))
        known = {False: set(map(folded, names if self.items else ()))}
        known[True] = set(map(folded, categories))
        return (guard for guard in self.all if guard.name not in known[guard.is_category])


class Spellings:
    """Finds the known items that differ from a name only in letter case."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._indexed = 0
        self._unfolded: dict[str, list[str]] = defaultdict(list)
        """By folded name. Most ids are their own folded form, and take no room here."""

    def of(self, names: Iterable[str]) -> list[str]:
        """These names, and their other spellings. Some may be no item's."""
        for new in self._vocabulary.names[self._indexed :]:
            if (plain := folded(new)) != new:
                self._unfolded[plain].append(new)
        self._indexed = len(self._vocabulary)
        found = []
        for name in names:
            plain = folded(name)
            found += [name, plain, *self._unfolded.get(plain, ())]
        return found
