"""Keeps a patient's wordings in step with their record, for timelines and for visits alike.

A list is written out some time after its event, with the names of that later time. So before a
shared name or category changes, the waiting lists are written: no result depends on batch size.
"""

from collections.abc import Container, Iterable
from typing import Any

from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.subjects.subject import Subject
from nextevent.timelines.names.wordings import Wording


class Describing:
    def __init__(self, parts: HandlerParts) -> None:
        self._descriptions = parts.descriptions
        self._ranker = parts.ranker
        self._writer = parts.toolkit.writer
        self._vocabulary = parts.toolkit.vocabulary

    def hear(self, subject: Subject, add: Any) -> None:
        self._descriptions.hear(subject, add)
        self._share()

    def take_over(
        self, subject: Subject, wordings: Iterable[Wording], held: Container[str]
    ) -> None:
        """After a merge. `held` are the items that the patient now has."""
        self._descriptions.take_over(subject, (each for each in wordings if each.item in held))
        self.keep_only(subject, held)

    def keep_only(self, subject: Subject, held: Container[str]) -> None:
        for item in [each.item for each in subject.wordings or () if each.item not in held]:
            self._descriptions.drop(subject, item)
        self._share()

    def withdraw(self, subject: Subject, erased_items: Iterable[str]) -> None:
        """Call this while the population still counts the patient."""
        self._descriptions.count(subject.wordings or (), -1)
        self._share()
        supports = self._ranker.population.popularity.support
        number_of = self._vocabulary.number_of
        self._descriptions.disinherit(
            item for item in erased_items if item not in number_of or supports[number_of[item]] <= 1
        )

    def _share(self) -> None:
        names = self._descriptions.names
        if names.has_news:
            self._writer.put_back(*self._ranker.take_lists())
            names.settle()
