"""`--classifier`: classifies open baskets as they change, and flags each change of class.

A basket begins in the class of the empty one. Only adds, removals and closes can change it.
"""

from typing import NamedTuple

from nextevent.baskets.cart import Cart
from nextevent.baskets.shopper import Shopper
from nextevent.core.events import ADDED, CLOSED, REMOVED, Event
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.records import Flag
from nextevent.errors import InputError
from nextevent.research.classify.decision_list import DecisionList, load
from nextevent.settings.stored import file_of


class Before(NamedTuple):
    """An event's basket, as it was before the event."""

    cart: Cart | None
    items: set[str]


class Flagger:
    def __init__(self, classifier: DecisionList) -> None:
        self._classifier = classifier

    def before(self, subject: Shopper, event: Event) -> Before:
        cart = subject.cart_for(event.basket)
        return Before(cart, set(cart.quantities if cart else ()))

    def flags(self, before: Before, subject: Shopper, event: Event) -> list[Flag]:
        """One flag if the event has changed its basket's class, or none."""
        cart = before.cart or subject.cart_for(event.basket)
        if cart is None or event.backfill or event.type not in (ADDED, REMOVED, CLOSED):
            return []
        classifier = self._classifier
        items = set(cart.quantities if event.items is None else event.items)
        fired = classifier.fired_by(items)
        label = classifier.label_of(fired)
        previous = classifier.label_of(classifier.fired_by(before.items))
        if label == previous:
            return []
        rule = classifier.rules[fired]
        cart.flags_emitted += 1
        flag = Flag(
            id=f"{cart.token}-f{cart.flags_emitted}",
            subject=subject.id,
            basket=cart.id,
            step=len(items),
            label=label,
            previous=previous,
            rule=classifier.words(fired),
            if_=tuple(each.feature for each in rule.conditions if each.present),
            unless=tuple(each.feature for each in rule.conditions if not each.present),
            together=rule.together,
            support=rule.support,
        )
        return [flag]


def flagger_for(toolkit: Toolkit) -> Flagger | None:
    """None without `--classifier`."""
    with file_of(toolkit.settings, "classifier") as path:
        if path is None:
            return None
        classifier = load(path)
    if classifier.features is not None:
        raise InputError(
            f"{path} classifies rows of a table. Fit --classifier on labelled baskets."
        )
    return Flagger(classifier)
