"""Keeps a patient's wordings in step with their record, for timelines and for visits alike.

A visit's list is written out some time after its event, with the names of that later time. So
before a shared name or category changes, the waiting lists are written, and no result depends on
batch size.
"""

from collections.abc import Callable, Container, Iterable

from nextevent.core.pipeline.handler import HandlerParts
from nextevent.timelines.events import Coded
from nextevent.timelines.names.descriptions import Descriptions
from nextevent.timelines.names.wordings import HasWordings, Wording


class Describing:
    def __init__(self, parts: HandlerParts, write_lists: Callable[[], None] = lambda: None) -> None:
        """`write_lists` writes out those that are waiting, where the handler lets any wait."""
        assert isinstance(parts.side_table, Descriptions)
        self._descriptions = parts.side_table
        self._population = parts.population
        self._vocabulary = parts.toolkit.vocabulary
        self._write_lists = write_lists

    def hear(self, subject: HasWordings, add: Coded) -> None:
        self._descriptions.hear(subject, add)
        self._share()

    def take_over(
        self, subject: HasWordings, wordings: Iterable[Wording], held: Container[str]
    ) -> None:
        """After a merge. `held` are the items that the patient now has."""
        self._descriptions.take_over(subject, (each for each in wordings if each.item in held))
        self.keep_only(subject, held)

    def keep_only(self, subject: HasWordings, held: Container[str]) -> None:
        for item in [each.item for each in subject.wordings if each.item not in held]:
            self._descriptions.drop(subject, item)
        self._share()

    def withdraw(self, subject: HasWordings, erased_items: Iterable[str]) -> None:
        """Call this while the population still counts the patient."""
        self._descriptions.count(subject.wordings, -1)
        self._share()
        supports = self._population.popularity.support
        number_of = self._vocabulary.number_of
        self._descriptions.disinherit(
            item for item in erased_items if item not in number_of or supports[number_of[item]] <= 1
        )

    def _share(self) -> None:
        names = self._descriptions.names
        if names.has_news:
            self._write_lists()
            names.settle()
