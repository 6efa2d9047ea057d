"""What a trial shows of its models at the end: some lists, and the strongest rules.

A report is passed around. So it names no subject, and for a clinic shows no real patient at all.
"""

from typing import NamedTuple

import msgspec

from nextevent.questions import Request
from nextevent.records import Answer, Recommendation
from nextevent.runtime.embedded import Embedded
from nextevent.study.listing import ListedRule, RuleQuery, strongest

_RULES = 12
_RULES_WEIGHED = 200
_K = 20
_LEAST_TOGETHER = 5
_PATIENTS = 3
_ITEMS_IN_CART = 2


class Sample(NamedTuple):
    placement: str
    baskets: int
    """In the history of the subject whose list it is."""
    items: list[str]
    """What it was asked with."""
    listed: list[Recommendation]


def strongest_rules(runtime: Embedded) -> list[ListedRule]:
    """Of those with a lift above 1. No item is in two, so that no one group can fill the table."""
    engine = runtime.engine
    least = max(_LEAST_TOGETHER, engine.settings.subjects.least_backing)
    query = RuleQuery(_K, limit=_RULES_WEIGHED, min_together=least)
    counts = runtime.shard.population.counts
    chosen = []
    shown: set[str] = set()
    for rule in strongest(counts, engine.rule_statistic, engine.vocabulary, query):
        is_new = shown.isdisjoint((rule.if_, rule.then))
        if is_new and rule.lift > 1 and engine.catalogue.is_predicted(rule.then):
            chosen.append(rule)
            shown |= {rule.if_, rule.then}
    return chosen[:_RULES]


def sample_lists(
    runtime: Embedded, rules: list[ListedRule], shadow: str, time: int | None
) -> list[Sample]:
    """Lists of `next` are this shadow's, if there is one of its name."""
    known_shadow = shadow if shadow in runtime.shard.models.scored else None

    def ask(placement: str, items: list[str], subject: str = "", baskets: int = 0) -> Sample:
        request = Request(subject, items, placement=placement, time=time, shadow=known_shadow)
        answer = msgspec.json.decode(runtime.answer(request), type=Answer)
        return Sample(placement, baskets, items, answer.items)

    if runtime.engine.profile.terms.counts_subjects:
        samples = [ask("next", [rule.if_]) for rule in rules[:_PATIENTS]] or [ask("next", [])]
        return [each for each in samples if each.listed]

    recent = [each for each in runtime.shard.cache.recent(200) if each.history]
    recent.sort(key=lambda subject: -len(subject.history))
    # A regular, and a typical one. The very longest history is often a staff card.
    places = dict.fromkeys((len(recent) // 10, len(recent) // 2)) if recent else {}
    shoppers = [
        (each.id, len(each.history), list([*each.history][-1].items[:_ITEMS_IN_CART]))
        for each in map(recent.__getitem__, places)
    ]
    samples = [ask("next", cart, subject, baskets) for subject, baskets, cart in shoppers]
    for subject, baskets, _ in shoppers[:1]:
        samples += [ask(placement, [], subject, baskets) for placement in ("due", "discover")]
    for rule in rules[:1]:
        samples += [ask(placement, [rule.if_]) for placement in ("together", "substitutes")]
    return [each for each in samples if each.listed]
