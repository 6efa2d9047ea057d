"""Which of the patients' own words for an item become its name and its category for everyone.

A name or a category is shared only while `--min-subjects` patients have it, and of several the
commonest is. So what is shared depends on who is in the state now, and not on who came first, on
how patients are spread over shards, or on anyone who has been erased.

Guards such as `--predict` must know an item's category from its first patient on. So a category
that nextevent or the settings spell out needs only one patient: that word is nobody's secret.

Each shard tallies its own patients. A process adds up the tallies of the shards that it holds, and
those that the other shards have published.

An older state may have *inherited* listings: the first name that was heard for an item, with no
word of which patients had it, or how many. So they cannot become tallies. One stands in where the
tallies decide nothing, as far as it is `harmless`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from nextevent.core.events import Listing
from nextevent.core.models.toolkit import Toolkit
from nextevent.settings import CATEGORY, Settings
from nextevent.timelines.events import HISTORY_CATEGORY, STATIC
from nextevent.timelines.names.wordings import WITHOUT_CODE, Wording, is_uncoded
from nextevent.timelines.sources.fhir.resources import CATEGORIES
from nextevent.timelines.sources.qualifiers import qualified_name, split_qualifier

_OUR_CATEGORIES = *CATEGORIES.values(), HISTORY_CATEGORY, STATIC
_WORD = re.compile(r"[^\W_]+")


class Tally(Struct, array_like=True, frozen=True, gc=False):
    """So many patients of one shard have this wording. Add fields at the end only."""

    wording: Wording
    patients: int
    shard: int


class _Votes:
    """For one field, by item and text: how many patients have it."""

    def __init__(self, least: int, public: Iterable[str] = ()) -> None:
        self._least = least
        self._public = {each.casefold() for each in public}
        self._patients: Counter[tuple[str, str]] = Counter()
        # Kept apart, since an item may have as many rare texts as it has patients.
        self._shareable: dict[str, set[str]] = defaultdict(set)

    def is_public(self, text: str | None) -> bool:
        return text is not None and text.casefold() in self._public

    def shift(self, item: str, text: str | None, patients: int) -> None:
        if text is None:
            return
        total = self._patients.pop((item, text), 0) + patients
        if total:
            self._patients[item, text] = total
        if total >= (1 if self.is_public(text) else self._least):
            self._shareable[item].add(text)
        else:
            self._shareable[item].discard(text)

    def winner(self, item: str) -> str | None:
        """A term that any record has as a code is no free text, so "uncoded" comes last."""
        return min(
            self._shareable.get(item, ()),
            key=lambda text: (is_uncoded(text), -self._patients[item, text], text),
            default=None,
        )


class SharedNames:
    def __init__(self, toolkit: Toolkit) -> None:
        settings = toolkit.settings
        least = settings.subjects.min_subjects
        self._catalogue = toolkit.catalogue
        self._names = _Votes(least)
        self._categories = _Votes(least, _public_categories(settings))
        self._own: dict[int, Mapping[Wording, int]] = {}
        """By shard: the tallies of those that this process holds."""
        self._published: dict[bytes, Tally | Listing] = {}
        self._inherited: dict[str, Listing] = {}
        self._touched: set[str] = set()

    def hold(self, shard: int, tallies: Mapping[Wording, int]) -> None:
        """Go by these tallies of a shard. Whoever changes them must `shift` by as much."""
        self._shift_shard(shard, -1)
        self._own[shard] = tallies
        self._shift_shard(shard, 1)

    def release(self, shard: int, tallies: Mapping[Wording, int]) -> None:
        """Go by what the shard publishes again, unless newer tallies have replaced these."""
        if self._own.get(shard) is tallies:
            self._shift_shard(shard, -1)
            del self._own[shard]
            self._shift_shard(shard, 1)
            self.settle()

    def shift(self, wording: Wording, patients: int) -> None:
        """The catalogue hears of it at the next `settle`."""
        self._names.shift(wording.item, wording.name, patients)
        self._categories.shift(wording.item, wording.category, patients)
        self._touched.add(wording.item)

    def inherit(self, listing: Listing) -> None:
        """In place of any that the item had. The catalogue hears of it at the next `settle`."""
        self._inherited[listing.item] = harmless(listing)
        self._touched.add(listing.item)

    def take_published(self, records: Mapping[bytes, Tally | Listing | None]) -> None:
        """By each record's key. None deletes what came under that key before."""
        for key, new in records.items():
            for record, sign in ((self._published.pop(key, None), -1), (new, 1)):
                if isinstance(record, Listing):
                    self.inherit(record if sign > 0 else Listing(record.item))
                elif record and record.shard not in self._own:
                    self.shift(record.wording, sign * record.patients)
            if new:
                self._published[key] = new
        self.settle()

    def settle(self, beforehand: Callable[[], None] = lambda: None) -> None:
        """Tell the catalogue what has changed. If anything has, `beforehand` is called first."""
        told = self._catalogue.from_events
        listings = map(self._listing_of, self._touched)
        if news := [each for each in listings if each != told.get(each.item, Listing(each.item))]:
            beforehand()
            self._catalogue.describe(news)
        self._touched = set()

    def _shift_shard(self, shard: int, sign: int) -> None:
        """By all the tallies that the process now goes by for it."""
        tallies = self._own.get(shard)
        if tallies is None:
            published = (each for each in self._published.values() if isinstance(each, Tally))
            tallies = {each.wording: each.patients for each in published if each.shard == shard}
        for wording, patients in tallies.items():
            self.shift(wording, sign * patients)

    def _listing_of(self, item: str) -> Listing:
        old = self._inherited.get(item) or Listing(item)
        old_category = old.category if self._categories.is_public(old.category) else None
        name = self._names.winner(item) or old.name
        return Listing(item, name, self._categories.winner(item) or old_category)


def harmless(listing: Listing) -> Listing:
    """An inherited name stays only if it has no word that the item's id lacks.

    >>> harmless(Listing("sct|dry-cough", "Dry cough")).name
    'Dry cough'
    >>> harmless(Listing("sct|dry-cough", "Dry cough - Jane Doe")).name is None
    True
    """
    qualifier, code = split_qualifier(listing.item)
    plain = qualified_name(qualifier, code) if qualifier else code
    is_known = _words(listing.name or "") <= _words(plain)
    return listing if is_known else Listing(listing.item, None, listing.category)


def words_by_item(
    own: Iterable[Wording], listings: Mapping[str, Listing]
) -> Callable[[str], dict[str, Any]]:
    """For an export: gives the name and the category of a patient's item, as fields of its add."""
    by_item = {each.item: each for each in own}

    def words_for(item: str) -> dict[str, Any]:
        words = by_item.get(item) or harmless(listings.get(item) or Listing(item))
        return {"name": words.name, "category": words.category}

    return words_for


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _public_categories(settings: Settings) -> set[str]:
    ranking = settings.ranking
    guards = *settings.items.block, *settings.items.sensitive, *ranking.veto, *ranking.negate
    return {
        *_OUR_CATEGORIES,
        *(WITHOUT_CODE + each for each in _OUR_CATEGORIES),
        *settings.subjects.predict,
        *(each.removeprefix(CATEGORY) for each in guards),
        *(each.rpartition("=")[0] for each in ranking.category_left),
    }
