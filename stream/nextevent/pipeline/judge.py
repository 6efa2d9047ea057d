"""Ranks the lists of open baskets, and marks each step against the list that stood before it."""

from collections.abc import Collection, Iterable

from nextevent.pipeline.accuracy import Scorecard
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.subject import Subject
from nextevent.records import MAIN, Emitted, Recommendation
from nextevent.rules.lists import Run
from nextevent.rules.model import Model
from nextevent.rules.ranker import Board, Ranker
from nextevent.settings import Settings


class Judge:
    def __init__(self, settings: Settings, ranker: Ranker) -> None:
        self._models = {MAIN: Model.of(settings)}
        self._ranker = ranker
        # A failed batch may have left lists behind.
        ranker.publisher.discard()

    def rank(self, subject: Subject, cart: Cart, steps: int) -> None:
        """Publish a list for each of the cart's last `steps` items, or one list after no step."""
        ranker, table = self._ranker, subject.history.table
        basket = ranker.vocabulary.numbers(cart.quantities)
        before, lists = len(basket) - steps, steps or 1
        step = len(basket) - lists + 1
        run = Run(cart.token, subject.id, cart.id, cart.lists_emitted + 1, step, lists)
        cart.lists_emitted += lists
        for name, model in self._models.items():
            card, first = cart.cards.get(name), before
            if card is None:
                card = cart.cards[name] = Scorecard()
            elif steps:
                # The history may have changed since: what counts is the list that was served.
                card.mark([card.rank_of(ranker.vocabulary.names[basket[before]])])
                first += 1
            board = cart.boards.get(name) or cart.boards.setdefault(name, Board())
            card.mark(
                ranker.rank(board, table, model, basket, first, run if name == MAIN else None)
            )
            card.standing = ranker.last_list(model.top)

    def deliver(self, emitted: Emitted) -> None:
        """Move the lists that have been published to `emitted`."""
        lines, runs = self._ranker.publisher.take()
        emitted.lines.append(lines)
        emitted.subjects += [(run.subject, run.length) for run in runs]

    def recommend(
        self, subject: Subject, items: Iterable[str], top: int | None, exclude: Collection[str]
    ) -> list[Recommendation]:
        """The serving model's list for any basket. Changes nothing."""
        vocabulary, model = self._ranker.vocabulary, self._models[MAIN]
        top = top or model.top
        basket = vocabulary.numbers([i for i in dict.fromkeys(items) if i in vocabulary.number_of])
        model = model._replace(top=top + len(exclude))
        run = Run("", "", "", 0, 0, 1)
        self._ranker.rank(Board(), subject.history.table, model, basket, len(basket), run)
        self.deliver(emitted := Emitted())
        ranked = emitted.decoded().recommendations[0].items
        return [entry for entry in ranked if entry.item not in exclude][:top]
