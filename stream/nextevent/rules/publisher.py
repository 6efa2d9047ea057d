"""Collects the lists that kernels publish, until they are taken as text."""

import msgspec
import numpy as np

from nextevent.kernels.arrays import Bytes, with_room
from nextevent.kernels.jit import Pinned
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.rules.catalogue import Catalogue
from nextevent.rules.lists import Lists, no_lists
from nextevent.rules.rendering import RUN, Sources, put_records

# Enough for an entry's or a record's punctuation and numbers, and for the names in an entry.
_MARGIN = 448
_NAMES = 11
_UNRANKED = 0, 0, 0, False, 0
_JSON, _PUT_RECORDS = msgspec.json.Encoder(), Pinned(put_records)


class Publisher:
    """A run is consecutive lists of one basket. Runs may overlap: `turns` gives the order."""

    def __init__(self, vocabulary: Vocabulary, catalogue: Catalogue) -> None:
        self._vocabulary, self._catalogue = vocabulary, catalogue
        self._out: Bytes = np.zeros(0, np.uint8)
        self.lists = no_lists()
        self._scores = self.lists.entries["score"]
        self.discard()

    def discard(self) -> None:
        self.lists.used[0] = 0, 0, 0
        self._forget_runs()

    def open_run(self, token: str, subject: str, basket: str) -> int:
        self._texts += token, subject, basket
        self._runs.append(_UNRANKED)
        return len(self._runs) - 1

    def expect(self, run: int, serial: int, step: int, lists: int, top: int, hidden: bool) -> None:
        """The next kernel call will publish this run's lists, which count up from these numbers."""
        self._runs[run] = self._expected, serial, step, hidden, 0
        self._expected += lists
        self._reserved += lists * top
        if self._reserved >= len(self._scores):
            entries, picks, ends = (with_room(a, self._reserved + 1) for a in self.lists[:3])
            self.lists = Lists(entries, picks, ends, self.lists.used)
            self._scores = self.lists.entries["score"]

    def take(self) -> tuple[bytes, list[str]]:
        """The records since the last call, as JSON Lines, and the subject of each."""
        vocabulary, catalogue, turns = self._vocabulary, self._catalogue, self.turns
        if not turns:
            return b"", []
        entry_count, picks, _ = self.lists.used.item(0)
        scores = _JSON.encode(self._scores[: entry_count + 1].tolist())
        # JSON takes at most six bytes for a character.
        most = len(turns) * (_MARGIN + 3 * 6 * max(map(len, self._texts)))
        most += picks * (_MARGIN + _NAMES * max(vocabulary.longest_json, catalogue.longest_label))
        if most > len(self._out):
            self._out = np.empty(2 * most, np.uint8)
        labels = catalogue.labels, catalogue.longest_label > 0, catalogue.traits.of
        sources = Sources(vocabulary.json, *labels, scores, _JSON.encode_lines(self._texts))
        runs, order = np.array(self._runs, RUN), np.array(turns, np.int32)
        size = _PUT_RECORDS.call(self._out, self.lists, runs, order, sources)
        subjects = list(map(self._texts[1::3].__getitem__, turns))
        self._forget_runs()
        return self._out.data[:size].tobytes(), subjects

    def _forget_runs(self) -> None:
        self.turns: list[int] = []
        """For each list to be written, its run."""
        self._texts: list[str] = []
        self._runs: list[tuple[int, int, int, bool, int]] = []
        self._expected = self._reserved = 0
