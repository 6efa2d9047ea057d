"""Items and the population's rules, for the dashboard.

Everything is read from the top rows, which hold each item's commonest pairs. An item with too
little backing is answered just like one that never occurred, so that neither can be told apart.
So is free text. Counts of patients are those that may be shown: see `population.floor`.
"""

from collections.abc import Iterable

import numpy as np
from aiohttp import web
from msgspec import Struct, field

from nextevent.baskets.statistics import TOGETHER
from nextevent.core.population.floor import shown_count, shown_row, shown_rule
from nextevent.core.population.top_rows import WIDTH
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.runtime.service import Service
from nextevent.web.pacing import paced
from nextevent.web.problems import RefusedError, as_json

_STRONGEST = 8
_RULES_EACH_WAY = 10
_CHOICES = 12
_SEARCHED_AT_ONCE = 2048
# After a restart, rows are read when needed. These many of the most popular always are.
_LEFT_SIDES = 256


class Item(Struct, omit_defaults=True):
    item: str
    name: str
    category: str | None
    support: int
    at_least: bool = False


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


class Items:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._engine = service.engine
        self._least = service.engine.settings.subjects.least_backing

    async def search(self, request: web.Request) -> web.Response:
        """The items with these `id`s. Or those whose id or name is `q`, then those that hold it."""
        if "id" in request.query:
            return as_json(list(map(self._item, self._backed(request.query.getall("id")))))
        text = request.query.get("q", "").strip().casefold()
        support = self._service.population.popularity.support
        numbers = np.flatnonzero(
            self._are_shown(np.arange(len(self._engine.vocabulary), dtype=np.int32))
        )
        numbers = numbers[np.argsort(-support[numbers], kind="stable")]
        if not text:
            return as_json(list(map(self._item, numbers[:_CHOICES].tolist())))
        equal = []
        holding = []
        async for start in paced(range(0, len(numbers), _SEARCHED_AT_ONCE)):
            for number in numbers[start : start + _SEARCHED_AT_ONCE].tolist():
                item, name = map(str.casefold, self._id_and_name(number))
                if text in (item, name):
                    equal.append(number)
                elif text in item or text in name:
                    holding.append(number)
        return as_json(list(map(self._item, [*equal, *holding][:_CHOICES])))

    async def item(self, request: web.Request) -> web.Response:
        """One item, with the best rules that start from it and that lead to it."""
        number = self._asked_for(request)
        population = self._service.population
        population.prepare(np.array([number], np.int32))
        rights, together, supports = population.top_rules(self._engine.rule_statistic, number)
        onward = [
            self._rule(number, *rule)
            for rule in zip(rights.tolist(), together.tolist(), supports.tolist(), strict=True)
        ]
        listing = self._engine.catalogue.listings.get(self._engine.vocabulary.names[number])
        return as_json(
            {
                "item": self._item(number),
                "price": listing and listing.price,
                "is_unavailable": listing is not None and listing.available is False,
                "baskets": population.baskets,
                "rules_from": self._best(onward),
                "rules_to": self._best(self._rules_to(number)),
            }
        )

    async def pairs(self, request: web.Request) -> web.Response:
        """By each item in `with`: the rule from `id` to it, in any order within a basket.

        A pair is left out if it is too rare for the top rows of both, so that its count is unknown.
        """
        left = self._asked_for(request)
        rights = self._backed(request.query.getall("with", [])[:_CHOICES])
        population = self._service.population
        population.prepare(np.array([left, *rights], np.int32))
        rows = population.top_rows[TOGETHER]
        support = population.popularity.support.item(left)
        rules = {}
        for right in rights:
            counts = _count_in(rows.cells_of(left), right), _count_in(rows.cells_of(right), left)
            together = max((count for count in counts if count is not None), default=None)
            if together is not None and (rule := self._rule(left, right, together, support)):
                rules[rule.then.item] = rule
        return as_json(list(rules.values()))

    def strongest_rules(self) -> list[Rule]:
        """Each item's best rule, so that one popular item cannot fill the table."""
        population = self._service.population
        lefts = self._popular()
        population.prepare(lefts)
        best = []
        for left in lefts.tolist():
            rights, together, supports = population.top_rules(self._engine.rule_statistic, left)
            had = population.popularity.support
            bounds, of = shown_row(
                together, supports, had.item(left), had[rights], population.baskets, self._least
            )
            scores = bounds / (of + SHRINKAGE) * self._are_shown(rights)
            if scores.any():
                at = int(scores.argmax())
                best.append(
                    (-scores[at], left, rights.item(at), together.item(at), supports.item(at))
                )
        rules: list[Rule] = []
        shown: set[int] = set()
        for _, left, right, both, support in sorted(best):
            is_wanted = right not in shown and len(rules) < _STRONGEST
            if is_wanted and (rule := self._rule(left, right, both, support)):
                shown |= {left, right}
                rules.append(rule)
        return rules

    def _rules_to(self, right: int) -> list[Rule | None]:
        """Rows go by their left side, so look in those of its companions and of popular items."""
        population = self._service.population
        statistic = self._engine.rule_statistic
        companions, counts, _ = population.top_rules(statistic, right)
        found = {}
        if statistic is TOGETHER:  # Its own row holds the same counts.
            for left, together in zip(companions.tolist(), counts.tolist(), strict=True):
                found[left] = together, population.popularity.support.item(left)
        elif statistic.is_column and population.column_rows.columns:
            companions, _ = population.column_rows.row(right)
        lefts = np.union1d(companions, self._popular()).astype(np.int32)
        population.prepare(lefts)
        for left in lefts.tolist():
            rights, counts, supports = population.top_rules(statistic, left)
            for at in np.flatnonzero(rights == right).tolist():
                found[left] = counts.item(at), supports.item(at)
        return [self._rule(left, right, *each) for left, each in found.items()]

    def _best(self, rules: list[Rule | None]) -> list[Rule]:
        backed = [r for r in rules if r and r.together and r.if_.item != r.then.item]
        backed.sort(key=lambda rule: (-rule.worth, rule.if_.item, rule.then.item))
        return backed[:_RULES_EACH_WAY]

    def _popular(self) -> Ints:
        popular = self._service.population.with_popular(_LEFT_SIDES).popular
        lefts: Ints = popular["item"][popular["count"] > 0][:_LEFT_SIDES]
        return lefts

    def _asked_for(self, request: web.Request) -> int:
        for number in self._backed([request.query.get("id", "")]):
            return number
        cause = "It is in no closed basket."
        if self._least > 1:
            cause = f"It is unknown, or has less backing than --min-subjects {self._least}."
        raise RefusedError(404, "not-found", f"There are no counts for this id. {cause}")

    def _backed(self, items: Iterable[str]) -> list[int]:
        numbers = self._engine.vocabulary.known(items)
        backed: list[int] = numbers[self._are_shown(numbers)].tolist()
        return backed

    def _are_shown(self, numbers: Ints) -> Bools:
        population = self._service.population
        is_backed = population.popularity.support[numbers] >= self._least
        traits = self._engine.catalogue.traits.of[numbers]
        is_hidden = traits["free_text"] | (
            traits["sensitive"] & (not self._engine.catalogue.is_shop)
        )
        has_room = shown_count(self._least, population.baskets, self._least) > 0
        shown: Bools = is_backed & ~is_hidden & has_room
        return shown

    def _rule(self, left: int, right: int, together: int, support: int) -> Rule | None:
        """From its true counts. None if it may not be shown."""
        population = self._service.population
        had = population.popularity.support
        # A worker hears of rows and supports one by one, and no share may pass 1 meanwhile.
        exact = together, max(together, support)
        counts = shown_rule(
            *exact, had.item(left), had.item(right), population.baskets, self._least
        )
        # Where a least backing is set, a smaller count is not to be told, even if it is 0.
        if self._least > 1 and not (counts[0] and self._are_shown(np.array([left, right])).all()):
            return None
        then = self._item(right)
        base_rate = max(counts[0], then.support) / max(1, population.baskets)
        return Rule(self._item(left), then, *counts, base_rate, counts != exact or then.at_least)

    def _item(self, number: int) -> Item:
        item, name = self._id_and_name(number)
        listing = self._engine.catalogue.listings.get(item)
        population = self._service.population
        support = population.popularity.support.item(number)
        shown = shown_count(support, population.baskets, self._least)
        return Item(item, name, listing.category if listing else None, shown, shown != support)

    def _id_and_name(self, number: int) -> tuple[str, str]:
        item = self._engine.vocabulary.names[number]
        listing = self._engine.catalogue.listings.get(item)
        return item, (listing and listing.name) or item


def _count_in(cells: Records, item: int) -> int | None:
    """None if the row lacks the item and is full, so that the pair may have been left out."""
    count = int(cells["count"][cells["item"] == item].sum())
    return count if count or len(cells) < WIDTH else None
