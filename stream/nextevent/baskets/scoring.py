"""Scores each model's lists against what a cart got next.

While a basket is open its steps go on its scorecards. They reach the totals only when it closes, so
an abandoned basket counts for nothing.
"""

import numpy as np

from nextevent.baskets.cart import Cart
from nextevent.baskets.history import History
from nextevent.baskets.margin_loss import HistoryCounts, MarginLoss
from nextevent.baskets.models.rules.model import RuleModel
from nextevent.baskets.purchase_index import items_in
from nextevent.core.models.model import Ranking
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.subjects.scorecard import UNLISTED, Scorecard
from nextevent.kernels.arrays import Ints


class CartScoring:
    def __init__(self, parts: HandlerParts) -> None:
        self._models = parts.models
        self._vocabulary = parts.toolkit.vocabulary
        self._catalogue = parts.toolkit.catalogue
        settings = parts.toolkit.settings.evaluation
        self._margin_loss = None
        if settings.losses:
            self._margin_loss = MarginLoss(settings.reference_k, settings.gamma)

    def score_steps(
        self, cart: Cart, model: str, added: Ints, ranking: Ranking, is_hidden: bool
    ) -> None:
        """Put the steps that added these items on the model's scorecard.

        Hidden lists earn nothing.
        """
        names = self._vocabulary.names
        ranks = ranking.ranks
        card = cart.cards.get(model)
        if card is None:
            card = cart.cards[model] = Scorecard()
        elif ranks:  # Much may have changed since, and what counts is the list that was served.
            ranks[0] = card.rank_of(names[added.item(0)])
        card.count_steps(ranks, ranking.repeats)
        if self._catalogue.has_prices:
            items = self._vocabulary.names_of(added)
            hits = (item for item, rank in zip(items, ranks, strict=True) if rank != UNLISTED)
            card.earn(() if is_hidden else (self._catalogue.price_of(i, cart.store) for i in hits))
        card.standing = [names[item] for item in ranking.items]

    def measure_losses(self, history: History, cart: Cart) -> None:
        """For a cart that is closing, and is not yet in the history."""
        if not (self._margin_loss and cart.quantities):
            return
        vocabulary = self._vocabulary
        index = history.index
        bought = vocabulary.names_of(items_in(index))
        names = sorted({*bought, *cart.quantities})
        # One more item stands for all the others, so that there is always a wrong answer.
        counts = HistoryCounts(index, np.append(vocabulary.numbers(names), len(vocabulary)))
        basket = np.array([names.index(item) for item in cart.quantities], np.int32)
        for name, model in self._models.scored.items():
            if isinstance(model, RuleModel) and (card := cart.cards.get(name)):
                card.losses = self._margin_loss.of(basket, counts, model.scoring_rule)
