"""Counts what subjects are shown and what they buy, by placement, by campaign and by arm.

An add is credited to a list only if the subject was shown that list first, and its revenue only if
the item is still in the basket at the close. An arm counts all that its subjects buy, credited or
not. A refund takes back what its basket was counted as, and a merged subject brings its figures to
the arm of the one that it joins.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat

from nextevent.baskets.cart import Cart
from nextevent.baskets.controls.campaigns import CampaignIndex
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.lists.tags import tags_in
from nextevent.baskets.shopper import Shopper
from nextevent.core.accuracy.campaign_sums import CampaignSums
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.subjects.exposure import Enrolment, Exposure, Outcomes, Sale
from nextevent.settings.arms import HOLDOUT
from nextevent.settings.registry import NEXT, PLACEMENTS


def placement_of(list_id: str) -> str:
    """An answer's id begins with its placement. Every streamed list is the cart's."""
    name = list_id.partition("-")[0]
    return name if name in PLACEMENTS else NEXT


class Attribution:
    def __init__(self, parts: HandlerParts) -> None:
        self._arm_of = parts.evaluator.arm_of
        self._catalogue = parts.toolkit.catalogue
        self._totals = parts.totals
        self._campaigns = parts.toolkit.shared(CampaignIndex)

    def enrol(self, subject: Shopper) -> None:
        """The subject has come to the shop, so it counts in its arm even if it buys nothing."""
        self._count(subject, Outcomes())

    def show(self, subject: Shopper, list_id: str, items: Sequence[str] | None) -> None:
        """An empty list is no impression, and the holdout's lists are all empty."""
        if items == () or self._arm_of(subject.id) == HOLDOUT:
            self.enrol(subject)
            return
        subject.exposure = subject.exposure or Exposure()
        subject.exposure.show(list_id, items)
        subject.needs_whole_write = True
        self._sales_of(placement_of(list_id)).shown += 1
        for name in self._campaigns_in(list_id, items):
            self._sums_of(name).impressions += 1
        self._count(subject, Outcomes(shown=1))

    def credit_add(self, subject: Shopper, cart: Cart, item: str, list_id: str) -> None:
        """Once for each item of a basket. The caller notes that the cart has changed."""
        if (
            item not in cart.credited
            and subject.exposure
            and subject.exposure.has_seen(list_id, item)
        ):
            placement = cart.credited[item] = placement_of(list_id)
            self._sales_of(placement).adds += 1
            for name in self._campaigns_in(list_id, [item])[:1]:
                cart.promoted[item] = name
                self._sums_of(name).adds += 1
            self._count(subject, Outcomes(adds=1))

    def close(self, subject: Shopper, basket: ClosedBasket, cart: Cart | None) -> Sale | None:
        """Returns what to keep with the basket, if it was counted anywhere."""
        experiment = self._totals.experiment
        if not (experiment.design or (cart and cart.credited)):
            return None
        sale = Sale(0.0, {}, experiment.stamp if experiment.design else None)
        for item, quantity in zip(basket.bought, basket.quantities or repeat(1), strict=False):
            revenue = quantity * self._catalogue.price_of(item, basket.store)
            sale.revenue += revenue
            if cart and (placement := cart.credited.get(item)):
                sale.credited[placement] = sale.credited.get(placement, 0.0) + revenue
            if cart and (name := cart.promoted.get(item)):
                sale.campaigns[name] = sale.campaigns.get(name, 0.0) + revenue
        self._credit(sale, 1)
        self._count(subject, _outcomes_of(sale, len(basket.bought), 1))
        return sale

    def refund(self, subject: Shopper, sale: Sale | None, items: int) -> None:
        """A basket of so many items is being retracted."""
        if sale:
            self._credit(sale, -1)
            if sale.stamp and self._totals.experiment.owns(sale.stamp):
                self._count(subject, _outcomes_of(sale, items, -1))

    def take_over(
        self, subject: Shopper, brought: Enrolment | None, sales: Iterable[Sale], continues: bool
    ) -> None:
        """A merged subject arrives, with what was withdrawn of it and the sales of its baskets.

        Its figures count in this subject's arm, whichever it was in itself. To keep them only
        within one arm would favour the larger arms. `continues` if they have come already.
        """
        if not (brought and self._totals.experiment.owns(brought.stamp)):
            for sale in sales:  # This subject must not be charged for their refunds.
                sale.stamp = None
        elif not continues:
            self._count(subject, brought.outcomes)

    def _credit(self, sale: Sale, sign: int) -> None:
        for placement, revenue in sale.credited.items():
            self._sales_of(placement).credited += sign * revenue
        for name, revenue in sale.campaigns.items():
            self._sums_of(name).revenue += sign * revenue

    def _campaigns_in(self, list_id: str, seen: Sequence[str] | None) -> list[str]:
        """Those that moved an entry of the list, or one of the items seen, and still stand."""
        self._campaigns.follow()
        by_tag = self._campaigns.by_tag
        return [by_tag[tag] for tag in dict.fromkeys(tags_in(list_id, seen)) if tag in by_tag]

    def _sums_of(self, campaign: str) -> CampaignSums:
        return self._totals.of_campaign(campaign, self._catalogue.campaigns)

    def _sales_of(self, placement: str) -> Outcomes:
        return self._totals.lists.setdefault(placement, Outcomes())

    def _count(self, subject: Shopper, more: Outcomes) -> None:
        totals = self._totals
        if totals.experiment.design:
            totals.experiment.count(subject, more, totals.ended_experiments)


def _outcomes_of(sale: Sale, items: int, sign: int) -> Outcomes:
    credited = sum(sale.credited.values(), 0.0)
    return Outcomes(
        sign * items, sign * sale.revenue, credited=sign * credited, orders=sign * bool(items)
    )
