"""What a trial shows of its models at the end: some lists, and the strongest rules.

A report is passed around. So it names no subject, and for a clinic shows no real patient at all.
Nor does it show a sensitive item, or one that a single subject had, such as an engraved gift.
"""

from typing import NamedTuple

import msgspec

from nextevent.core.questions import Request
from nextevent.core.records import Answer, Recommendation
from nextevent.report.survey import Survey
from nextevent.research.studies.listing import ListedRule, RuleQuery, strongest
from nextevent.runtime.embedded.runtime import Embedded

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


def _may_show(runtime: Embedded, survey: Survey, *items: str) -> bool:
    numbers = runtime.engine.vocabulary.numbers(items)
    is_sensitive = runtime.engine.catalogue.traits.of["sensitive"][numbers].any()
    return not is_sensitive and survey.lone_items.isdisjoint(items)


def _items_named_by(entry: Recommendation) -> list[str]:
    because = entry.because
    others = [each.item for each in (because.taste, because.alongside) if each]
    return [entry.item, *because.if_, *because.unless, *others, *filter(None, [because.instead_of])]


def strongest_rules(runtime: Embedded, survey: Survey) -> list[ListedRule]:
    """Of those with a lift above 1. No item is in two, so that no one group can fill the table."""
    engine = runtime.engine
    least = max(_LEAST_TOGETHER, engine.settings.subjects.least_backing)
    query = RuleQuery(_K, limit=_RULES_WEIGHED, min_together=least)
    counts = runtime.shard.population.counts
    chosen = []
    shown: set[str] = set()
    for rule in strongest(counts, engine, query):
        is_new = shown.isdisjoint((rule.if_, rule.then))
        is_wanted = is_new and rule.lift > 1 and engine.catalogue.is_predicted(rule.then)
        if is_wanted and _may_show(runtime, survey, rule.if_, rule.then):
            chosen.append(rule)
            shown |= {rule.if_, rule.then}
    return chosen[:_RULES]


def sample_lists(
    runtime: Embedded, rules: list[ListedRule], shadow: str, survey: Survey
) -> list[Sample]:
    """Lists of `next` are this shadow's, if there is one of its name."""
    known_shadow = shadow if shadow in runtime.shard.models.scored else None
    time = survey.span[1] if survey.span else None

    def may_show(*items: str) -> bool:
        return _may_show(runtime, survey, *items)

    def ask(placement: str, items: list[str], subject: str = "", baskets: int = 0) -> Sample:
        request = Request(subject, items, placement=placement, time=time, shadow=known_shadow)
        answer = msgspec.json.decode(runtime.answer(request), type=Answer)
        listed = [entry for entry in answer.items if may_show(*_items_named_by(entry))]
        return Sample(placement, baskets, items, listed)

    if runtime.engine.domain.terms.counts_subjects:
        samples = [ask("next", [rule.if_]) for rule in rules[:_PATIENTS]] or [ask("next", [])]
        return [each for each in samples if each.listed]

    recent = [each for each in runtime.shard.cache.recent(200) if each.history]
    recent.sort(key=lambda subject: -len(subject.history))
    # A regular, and a typical one. The very longest history is often a staff card.
    places = dict.fromkeys((len(recent) // 10, len(recent) // 2)) if recent else {}
    shoppers = [
        (
            each.id,
            len(each.history),
            [*filter(may_show, each.history.latest_items())][:_ITEMS_IN_CART],
        )
        for each in map(recent.__getitem__, places)
    ]
    samples = [ask("next", cart, subject, baskets) for subject, baskets, cart in shoppers]
    for subject, baskets, _ in shoppers[:1]:
        samples += [ask(placement, [], subject, baskets) for placement in ("due", "discover")]
    for rule in rules[:1]:
        samples += [ask(placement, [rule.if_]) for placement in ("together", "substitutes")]
    return [each for each in samples if each.listed]
