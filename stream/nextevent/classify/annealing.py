"""Simulated annealing towards the rule set with the highest score."""

import math
import random
from collections.abc import Sequence
from functools import reduce

from nextevent.classify.bitsets import Rule
from nextevent.classify.moves import EXPLORING, Change, RuleSet
from nextevent.classify.scorer import Scorer

_DELETING = 0.1


def anneal(
    scorer: Scorer, start: Sequence[Rule], heat: float, steps: int, draw: random.Random
) -> RuleSet:
    """The best that was ever proposed, and then improved for as long as a small change helps."""
    posterior, current, empty = scorer.posterior, RuleSet(start, scorer), RuleSet([], scorer)
    best = _better(empty, current)
    most_rules, least_support = posterior.most_rules(best.score), posterior.least_support()
    for step in range(steps):
        if not (changes := _candidates(current, scorer, draw, most_rules, least_support)):
            continue
        is_exploring = len(changes) == 1 or draw.random() < EXPLORING
        proposal = current.changed(
            draw.choice(changes) if is_exploring else max(changes, key=current.score_after)
        )
        if _better(best, proposal) is not best:
            best, most_rules = proposal, posterior.most_rules(proposal.score)
        gain = (proposal.score - current.score) / heat ** (1 - step / steps)
        if gain >= 0 or draw.random() < math.exp(gain):
            current = proposal
    while True:
        improved = reduce(_better, best.neighbours(), best)
        if improved is best and (improved := _better(best, best.regrouped())) is best:
            return best
        best = improved


def _better(best: RuleSet, other: RuleSet) -> RuleSet:
    """Being wrong every time scores well too, so a set must be as accurate as the empty one."""
    return other if other.score > best.score + 1e-9 and other.tp >= other.fp else best


def _candidates(
    current: RuleSet, scorer: Scorer, draw: random.Random, most_rules: int, least_support: int
) -> list[Change]:
    """Changes that would mend one misclassified row."""
    if draw.random() < _DELETING or not len(current.mistakes):
        return current.deletions()
    place = current.mistakes.item(draw.randrange(len(current.mistakes)))
    row = scorer.data.row_at(place)
    if place >= scorer.posterior.positives:
        return (
            current.adding_condition(row, draw) if draw.randrange(2) else current.removing_rule(row)
        )
    move = draw.randrange(2 + (len(current.rules) < most_rules)) if current.rules else 2
    if move == 2:
        return current.adding_rule(row, draw, least_support)
    return current.adding_value(row) if move else current.removing_condition(row)
