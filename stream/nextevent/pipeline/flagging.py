"""Classifies open baskets as they change, and flags each change of class."""

from collections.abc import Set

from nextevent.classify.decision_list import DecisionList
from nextevent.pipeline.cart import Cart
from nextevent.records import Flag


def flag_for(
    model: DecisionList, subject: str, cart: Cart, old: Set[str], new: Set[str]
) -> Flag | None:
    """A basket begins in the class of the empty one."""
    was, fired = model.label_of(model.fired_by(old)), model.fired_by(new)
    if was == (label := model.label_of(fired)):
        return None
    rule, cart.flags_emitted = model.rules[fired], cart.flags_emitted + 1
    present = tuple(each.feature for each in rule.conditions if each.present)
    absent = tuple(each.feature for each in rule.conditions if not each.present)
    place = f"{cart.token}-f{cart.flags_emitted}", subject, cart.id, len(new)
    return Flag(
        *place, label, was, model.words(fired), present, absent, rule.together, rule.support
    )
