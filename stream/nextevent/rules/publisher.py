"""Collects the lists that kernels publish, until they are taken as text."""

import numpy as np

from nextevent.rules.arrays import Bytes, with_room
from nextevent.rules.catalogue import Catalogue
from nextevent.rules.lists import Lists, no_lists
from nextevent.rules.rendering import Sources, put_records
from nextevent.rules.texts import json_lines
from nextevent.rules.vocabulary import Vocabulary

# Enough for an entry's or a record's punctuation and numbers, and for the names in an entry.
_MARGIN = 384
_NAMES = 10


class Publisher:
    """A run is consecutive lists of one basket. Runs may overlap: `turns` gives the order."""

    def __init__(self, vocabulary: Vocabulary, catalogue: Catalogue) -> None:
        self._vocabulary, self._catalogue = vocabulary, catalogue
        self._out: Bytes = np.zeros(0, np.uint8)
        self.lists = no_lists()
        self.discard()

    def discard(self) -> None:
        self.turns: list[int] = []
        """For each list to be written, its run."""
        self._texts: list[str] = []
        self._numbers: list[tuple[int, int, int]] = []
        self._expected = self._reserved = 0
        self.lists.used[0] = 0, 0, 0

    def open_run(self, token: str, subject: str, basket: str) -> int:
        self._texts += token, subject, basket
        self._numbers.append((0, 0, 0))
        return len(self._numbers) - 1

    def expect(self, run: int, serial: int, step: int, lists: int, top: int) -> None:
        """The next kernel call will publish this run's lists, which count up from these numbers."""
        self._numbers[run] = self._expected, serial, step
        self._expected += lists
        self._reserved += lists * top
        if self._reserved >= len(self.lists.picks):
            entries, picks, ends = (with_room(a, self._reserved + 1) for a in self.lists[:3])
            self.lists = Lists(entries, picks, ends, self.lists.used)

    def take(self) -> tuple[bytes, list[str]]:
        """The records since the last call, as JSON Lines, and the subject of each."""
        vocabulary, catalogue, turns = self._vocabulary, self._catalogue, self.turns
        if not turns:
            return b"", []
        entry_count, picks, _ = self.lists.used.item(0)
        entries = self.lists.entries[:entry_count]
        entries["end"] = 0
        scores, texts = json_lines(entries["score"].tolist()), json_lines(self._texts)
        longest = max(vocabulary.longest_json, catalogue.longest_label)
        most = picks * (_MARGIN + _NAMES * longest)
        most += len(turns) * (_MARGIN + 3 * int(np.diff(texts.ends).max()))
        if most > len(self._out):
            self._out = np.empty(2 * most, np.uint8)
        labels = catalogue.labels, catalogue.longest_label > 0, catalogue.traits.of
        sources = Sources(vocabulary.json, *labels, scores, texts)
        runs = np.array(self._numbers, np.int32)
        size = put_records(self._out, self.lists, runs, np.array(turns, np.int32), sources)
        subjects = list(map(self._texts[1::3].__getitem__, turns))
        self.discard()
        return self._out[:size].tobytes(), subjects
