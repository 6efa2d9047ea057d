"""Fills in the lists of open baskets, and marks each step against the list that stood before it."""

from collections.abc import Collection, Iterable

from nextevent.pipeline.accuracy import Scorecard
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.subject import Subject
from nextevent.records import MAIN, Recommendation
from nextevent.rules.model import Model
from nextevent.rules.ranker import Board, Ranker, Ranking
from nextevent.settings import Settings


class Judge:
    def __init__(self, settings: Settings, ranker: Ranker) -> None:
        self._models = {MAIN: Model.of(settings)}
        self._ranker = ranker

    def rank_steps(self, subject: Subject, cart: Cart) -> None:
        """Rank and mark the cart's unranked steps, in one kernel call per model."""
        records, basket = cart.unranked, list(cart.quantities)
        before = len(basket) - len(records)
        for name in self._models:
            if card := cart.cards.get(name):
                # The history may have changed since: what counts is the list that was served.
                card.mark([card.rank_of(basket[before])])
                first = before + 1
            else:
                card = cart.cards[name] = Scorecard()
                first = before
            lists, ranks = self._rank(subject, cart, name, basket, first)
            card.mark(ranks)
            if name == MAIN:
                for record, items in zip(reversed(records), reversed(lists), strict=False):
                    record.items = items
        cart.unranked = []

    def rank_again(self, subject: Subject, cart: Cart) -> list[Recommendation]:
        """The list after a change that is no step."""
        basket = list(cart.quantities)
        rankings = {n: self._rank(subject, cart, n, basket, len(basket)) for n in self._models}
        return rankings[MAIN].lists[0]

    def recommend(
        self, subject: Subject, items: Iterable[str], top: int | None, exclude: Collection[str]
    ) -> list[Recommendation]:
        """The serving model's list for any basket. Changes nothing."""
        vocabulary, model = self._ranker.vocabulary, self._models[MAIN]
        table = subject.history.table(vocabulary)
        top = top or model.top
        basket = [item for item in dict.fromkeys(items) if item in vocabulary]
        model = model._replace(top=min(top + len(exclude), len(vocabulary) + 1))
        (ranked,), _ = self._ranker.rank(Board(), table, model, basket, len(basket))
        return [entry for entry in ranked if entry.item not in exclude][:top]

    def _rank(
        self, subject: Subject, cart: Cart, name: str, basket: list[str], first: int
    ) -> Ranking:
        board = cart.boards.get(name) or cart.boards.setdefault(name, Board())
        table = subject.history.table(self._ranker.vocabulary)
        ranking = self._ranker.rank(board, table, self._models[name], basket, first)
        if card := cart.cards.get(name):
            card.standing = [entry.item for entry in ranking.lists[-1]]
        return ranking
