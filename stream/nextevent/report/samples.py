"""What a trial shows of its models at the end: some lists, and the strongest rules.

A report is passed around. So it names no subject, and in a confidential domain shows no real one
at all. Nor does it show a sensitive item, or one that a single subject had, such as an engraved
gift.
"""

import math
from typing import NamedTuple

from nextevent.core.questions import Request
from nextevent.core.records import Answer, Recommendation, decoder_of
from nextevent.core.subjects.subject import Subject
from nextevent.report.survey import Survey
from nextevent.research.studies.listing import ListedRule, RuleQuery, strongest
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.registry import NEXT

_RULES = 12
_RULES_WEIGHED = 200
_K = 20
_LEAST_TOGETHER = 5
_MADE_UP_SUBJECTS = 3
_ITEMS_IN_CART = 2


class Sample(NamedTuple):
    placement: str
    baskets: int | None
    """In the history of the subject whose list it is. None if it is for no real one."""
    items: list[str]
    """What it was asked with."""
    listed: list[Recommendation]


def _may_show(runtime: Embedded, survey: Survey, *items: str) -> bool:
    numbers = runtime.engine.vocabulary.numbers(items)
    is_sensitive = runtime.engine.catalogue.traits.of["sensitive"][numbers].any()
    return not is_sensitive and survey.lone_items.isdisjoint(items)


def _is_beyond_chance(rule: ListedRule, items: int) -> bool:
    """By more than the luckiest of all pairs would be. Twice a count's square root varies by 1."""
    if rule.lift <= 1:
        return False
    excess = 2 * (math.sqrt(rule.together) - math.sqrt(rule.together / rule.lift))
    return excess > math.sqrt(2 * math.log(max(2, items) ** 2))


def strongest_rules(runtime: Embedded, survey: Survey) -> list[ListedRule]:
    """Of those beyond chance. No item is in two, so that no one group can fill the table."""
    engine = runtime.engine
    least = max(_LEAST_TOGETHER, engine.domain.terms.least_count)
    query = RuleQuery(_K, limit=_RULES_WEIGHED, min_together=least)
    counts = runtime.shard.population.counts
    chosen = []
    shown: set[str] = set()
    for rule in strongest(counts, engine, query):
        is_new = shown.isdisjoint((rule.if_, rule.then))
        is_wanted = (
            is_new
            and _is_beyond_chance(rule, len(engine.vocabulary))
            and engine.catalogue.is_predicted(rule.then)
        )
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

    def ask(placement: str, items: list[str], who: Subject | None = None) -> Sample:
        subject, baskets = (who.id, who.length) if who else ("", None)
        request = Request(subject, items, placement=placement, time=time, shadow=known_shadow)
        answer = decoder_of(Answer, runtime.engine.domain.entry).decode(runtime.answer(request))
        listed = [each for each in answer.items if may_show(each.item, *each.because.items_named())]
        return Sample(placement, baskets, items, listed)

    domain = runtime.engine.domain
    if domain.guide.is_confidential:
        carts = [[rule.if_] for rule in rules[:_MADE_UP_SUBJECTS]] or [[]]
        return [sample for cart in carts if (sample := ask(NEXT, cart)).listed]

    recent = [each for each in runtime.shard.cache.recent(200) if each.length]
    recent.sort(key=lambda subject: -subject.length)
    # A regular, and a typical one. The very longest history is often a staff card.
    places = dict.fromkeys((len(recent) // 10, len(recent) // 2)) if recent else {}
    samples = []
    for subject in map(recent.__getitem__, places):
        cart = list(filter(may_show, subject.export().baskets[-1].items))
        samples.append(ask(NEXT, cart[:_ITEMS_IN_CART], subject))
    for place in list(places)[:1]:
        samples += [ask(name, [], recent[place]) for name in domain.words.subject_placements]
    for rule in rules[:1]:
        samples += [ask(name, [rule.if_]) for name in domain.words.item_placements]
    return [each for each in samples if each.listed]
