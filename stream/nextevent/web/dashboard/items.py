"""Items and the population's rules, for the dashboard.

Everything is read from the top rows, which hold each item's commonest pairs. An item with too
little backing is answered just like one that never occurred, so that neither can be told apart.
So is free text. Counts of patients are those that may be shown: see `population.floor`.
"""

import unicodedata
from collections.abc import Iterable

import numpy as np
from aiohttp import web
from msgspec import Struct, field

from nextevent.core.population.floor import shown_count, shown_row, shown_rule
from nextevent.core.population.statistic import Statistic
from nextevent.core.population.top_rows import WIDTH
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.web.api import Api
from nextevent.web.pacing import paced
from nextevent.web.problems import as_json, not_found

_STRONGEST = 8
_RULES_EACH_WAY = 10
_CHOICES = 12
# Composing text can cost the square of its length.
_MOST_TYPED = 500
# After a restart, rows are read when needed. These many of the most popular always are.
_LEFT_SIDES = 256


class Item(Struct, omit_defaults=True):
    item: str
    name: str
    category: str | None
    support: int
    at_least: bool = False


class Matches(Struct):
    """The first few of a `total`, of which the first `exact` are called just what was typed."""

    items: list[Item]
    total: int
    exact: int = 0


class Rule(Struct, omit_defaults=True):
    """Of the `support` baskets with `if`, or patients at risk, `together` had `then`."""

    if_: Item = field(name="if")
    then: Item
    together: int
    support: int
    base_rate: float
    at_least: bool = False

    @property
    def worth(self) -> float:
        return self.together / (self.support + SHRINKAGE)


async def has_rules(api: Api, statistic: Statistic | None = None) -> bool:
    """Whether they are wholly counted. The serving model may have no use for them."""
    statistic = statistic or api.engine.rule_statistic
    return await api.has_counted(api.engine.start_rules(statistic))


async def search(api: Api, request: web.Request) -> web.Response:
    """The items with these `id`s. Or those whose id and name hold every word of `q`, in any order.

    One that is called just that comes first, and then the commonest. With `unsold`, a shop's
    products that are in no basket yet are among them.
    """
    items = Items(api)
    if "id" in request.query:
        found = items.backed(request.query.getall("id"))
        return as_json(Matches(list(map(items.item, found)), len(found)))
    words = _words_in(request.query.get("q", "")[:_MOST_TYPED])
    is_shown = items.are_shown(np.arange(len(api.engine.vocabulary), dtype=np.int32))
    catalogue = api.engine.catalogue
    if "unsold" in request.query and catalogue.terms.is_assortment:
        is_shown[api.engine.vocabulary.numbers(catalogue.listings)] = True
    numbers = np.flatnonzero(is_shown)
    found = numbers[np.argsort(-items.support[numbers], kind="stable")].tolist()
    exact: list[int] = []
    if words:
        holding: list[int] = []
        async for number in paced(found):
            item, name = map(_words_in, items.id_and_name(number))
            text = " ".join([*name, *item])
            if all(word in text for word in words):
                (exact if words in (item, name, [*name, *item]) else holding).append(number)
        found = exact + holding
    return as_json(Matches(list(map(items.item, found[:_CHOICES])), len(found), len(exact)))


def _words_in(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().split()


async def item(api: Api, request: web.Request) -> web.Response:
    """One item, with the best rules that start from it and that lead to it."""
    are_counted = await has_rules(api)
    items = Items(api)
    number = items.asked_for(request)
    listing = api.engine.catalogue.listings.get(api.engine.vocabulary.names[number])
    return as_json(
        {
            "item": items.item(number),
            "price": listing and listing.price,
            "is_unavailable": listing is not None and listing.available is False,
            "baskets": items.population.baskets,
            "rules_from": _best(items.rules_from(number)) if are_counted else [],
            "rules_to": _best(items.rules_to(number)) if are_counted else [],
        }
    )


async def pairs(api: Api, request: web.Request) -> web.Response:
    """By each item in `with`: the rule from `id` to it, in any order within a basket.

    A pair is left out if it is too rare for the top rows of both, so that its count is unknown.
    """
    statistic = api.engine.domain.terms.undirected
    if not await has_rules(api, statistic):
        return as_json([])
    items = Items(api)
    left = items.asked_for(request)
    rights = items.backed(request.query.getall("with", [])[:_CHOICES])
    items.population.prepare(np.array([left, *rights], np.int32))
    rows = items.population.top_rows[statistic]
    support = items.support.item(left)
    rules = {}
    for right in rights:
        counts = _count_in(rows.cells_of(left), right), _count_in(rows.cells_of(right), left)
        together = max((count for count in counts if count is not None), default=None)
        if together is not None and (rule := items.rule(left, right, together, support)):
            rules[rule.then.item] = rule
    return as_json(list(rules.values()))


class Items:
    """What may be shown of the population as it is now. Items go by their numbers here."""

    def __init__(self, api: Api) -> None:
        self.population = api.service.population
        self.support = self.population.popularity.support
        self._engine = api.engine
        self._statistic = api.engine.rule_statistic
        self._hides_sensitive = api.site.hides_sensitive
        self._least = api.engine.domain.terms.least_count

    def strongest_rules(self) -> list[Rule]:
        """Each item's best rule, so that one popular item cannot fill the table."""
        lefts = self._popular()
        self.population.prepare(lefts)
        size = self.population.baskets
        best = []
        for left in lefts.tolist():
            rights, together, supports = self.population.top_rules(self._statistic, left)
            had = self.support.item(left), self.support[rights]
            bounds, of = shown_row(together, supports, *had, size, self._least)
            scores = bounds / (of + SHRINKAGE) * self.are_shown(rights)
            if scores.any():
                at = int(scores.argmax())
                counts = together.item(at), supports.item(at)
                best.append((-scores[at], left, rights.item(at), counts))
        rules: list[Rule] = []
        shown: set[int] = set()
        for _, left, right, counts in sorted(best):
            is_wanted = right not in shown and len(rules) < _STRONGEST
            if is_wanted and (rule := self.rule(left, right, *counts)):
                shown |= {left, right}
                rules.append(rule)
        return rules

    def rules_from(self, left: int) -> list[Rule | None]:
        self.population.prepare(np.array([left], np.int32))
        columns = (each.tolist() for each in self.population.top_rules(self._statistic, left))
        return [self.rule(left, *each) for each in zip(*columns, strict=True)]

    def rules_to(self, right: int) -> list[Rule | None]:
        """Rows go by their left side, so look in those of its companions and of popular items."""
        statistic = self._statistic
        self.population.prepare(np.array([right], np.int32))
        companions, counts, _ = self.population.top_rules(statistic, right)
        found = {}
        if statistic.places_before == statistic.places_after > 0:
            # It is symmetric, so the item's own row holds the same counts.
            for left, together in zip(companions.tolist(), counts.tolist(), strict=True):
                found[left] = together, self.support.item(left)
        elif statistic.is_column and self.population.column_rows.columns:
            companions, _ = self.population.column_rows.row(right)
        lefts = np.union1d(companions, self._popular()).astype(np.int32)
        self.population.prepare(lefts)
        for left in lefts.tolist():
            rights, counts, supports = self.population.top_rules(statistic, left)
            for at in np.flatnonzero(rights == right).tolist():
                found[left] = counts.item(at), supports.item(at)
        return [self.rule(left, right, *each) for left, each in found.items()]

    def _popular(self) -> Ints:
        popular = self.population.with_popular(_LEFT_SIDES).popular
        lefts: Ints = popular["item"][popular["count"] > 0][:_LEFT_SIDES]
        return lefts

    def asked_for(self, request: web.Request) -> int:
        for number in self.backed([request.query.get("id", "")]):
            return number
        cause = f"It is in no finished {self._engine.domain.words.basket}."
        if self._least > 1:
            cause = f"It is unknown, or has less backing than --min-subjects {self._least}."
        raise not_found(f"There are no counts for this id. {cause}")

    def backed(self, items: Iterable[str]) -> list[int]:
        numbers = self._engine.vocabulary.known(items)
        backed: list[int] = numbers[self.are_shown(numbers)].tolist()
        return backed

    def are_shown(self, numbers: Ints) -> Bools:
        is_backed = self.support[numbers] >= self._least
        traits = self._engine.catalogue.traits.of[numbers]
        is_hidden = traits["free_text"] | (traits["sensitive"] & self._hides_sensitive)
        has_room = shown_count(self._least, self.population.baskets, self._least) > 0
        shown: Bools = is_backed & ~is_hidden & has_room
        return shown

    def rule(self, left: int, right: int, together: int, support: int) -> Rule | None:
        """From its true counts. None if it may not be shown."""
        had = self.support.item(left), self.support.item(right)
        # A worker hears of rows and supports one by one, and no share may pass 1 meanwhile.
        exact = together, max(together, support)
        counts = shown_rule(*exact, *had, self.population.baskets, self._least)
        # Where a least backing is set, a smaller count is not to be told, even if it is 0.
        if self._least > 1 and not (counts[0] and self.are_shown(np.array([left, right])).all()):
            return None
        then = self.item(right)
        base_rate = max(counts[0], then.support) / max(1, self.population.baskets)
        return Rule(self.item(left), then, *counts, base_rate, counts != exact or then.at_least)

    def item(self, number: int) -> Item:
        item, name = self.id_and_name(number)
        listing = self._engine.catalogue.listings.get(item)
        support = self.support.item(number)
        shown = shown_count(support, self.population.baskets, self._least)
        return Item(item, name, listing.category if listing else None, shown, shown != support)

    def id_and_name(self, number: int) -> tuple[str, str]:
        item = self._engine.vocabulary.names[number]
        listing = self._engine.catalogue.listings.get(item)
        return item, (listing and listing.name) or item


def _best(rules: list[Rule | None]) -> list[Rule]:
    backed = [r for r in rules if r and r.together and r.if_.item != r.then.item]
    backed.sort(key=lambda rule: (-rule.worth, rule.if_.item, rule.then.item))
    return backed[:_RULES_EACH_WAY]


def _count_in(cells: Records, item: int) -> int | None:
    """None if the row lacks the item and is full, so that the pair may have been left out."""
    count = int(cells["count"][cells["item"] == item].sum())
    return count if count or len(cells) < WIDTH else None
