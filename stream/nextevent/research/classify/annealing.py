"""Simulated annealing towards the rule set with the highest posterior.

Each step picks a misclassified row and proposes a change that would mend it. All chance comes from
the generator that is passed in, so a seed fixes the result.
"""

import math
import random
from collections.abc import Sequence
from functools import reduce

from nextevent.research.classify.bitsets import Conjunction
from nextevent.research.classify.moves import EXPLORING, Change, RuleSet
from nextevent.research.classify.scorer import RuleSetScorer

_DELETING = 0.1
"""The share of steps that try a deletion, whatever is misclassified."""
_ADD_RULE = 2
_ADD_VALUE = 1
"""Two of the three moves that cover a missed positive. The other, 0, removes a condition."""


def anneal(
    scorer: RuleSetScorer,
    start: Sequence[Conjunction],
    temperature: float,
    steps: int,
    draw: random.Random,
) -> RuleSet:
    """The best set that was ever proposed, taken on to a local optimum.

    A worse proposal is accepted with chance exp(change in score / T), where T falls
    geometrically from `temperature` to 1.
    """
    posterior = scorer.posterior
    current = RuleSet(start, scorer)
    best = _better(RuleSet([], scorer), current)
    most_rules = posterior.most_rules(best.score)
    least_support = posterior.least_support()
    for step in range(steps):
        if not (changes := _candidates(current, scorer, draw, most_rules, least_support)):
            continue
        is_exploring = len(changes) == 1 or draw.random() < EXPLORING
        change = draw.choice(changes) if is_exploring else max(changes, key=current.score_after)
        proposal = current.changed(change)
        if _better(best, proposal) is not best:
            best = proposal
            most_rules = posterior.most_rules(best.score)
        gain = (proposal.score - current.score) / temperature ** (1 - step / steps)
        if gain >= 0 or draw.random() < math.exp(gain):
            current = proposal
    return _climb(best)


def _climb(best: RuleSet) -> RuleSet:
    """Improve the set for as long as a small change, or else a regrouping, helps."""
    while True:
        improved = reduce(_better, best.neighbours(), best)
        if improved is best:
            improved = _better(best, best.regrouped())
        if improved is best:
            return best
        best = improved


def _better(best: RuleSet, other: RuleSet) -> RuleSet:
    """Being wrong every time scores well too, so a set must be as accurate as the empty one."""
    return other if other.score > best.score + 1e-9 and other.tp >= other.fp else best


def _candidates(
    current: RuleSet,
    scorer: RuleSetScorer,
    draw: random.Random,
    most_rules: int,
    least_support: int,
) -> list[Change]:
    """Changes that would mend one misclassified row."""
    if draw.random() < _DELETING or not len(current.mistakes):
        return current.deletions()
    place = current.mistakes.item(draw.randrange(len(current.mistakes)))
    row = scorer.data.row_at(place)
    is_false_positive = place >= scorer.posterior.positives
    if is_false_positive:
        if draw.randrange(2):
            return current.adding_condition(row, draw)
        return current.removing_rule(row)
    moves = 3 if len(current.rules) < most_rules else 2
    move = draw.randrange(moves) if current.rules else _ADD_RULE
    if move == _ADD_RULE:
        return current.adding_rule(row, draw, least_support)
    if move == _ADD_VALUE:
        return current.adding_value(row)
    return current.removing_condition(row)
