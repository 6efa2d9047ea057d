"""Collects the lists that kernels make, until they are taken as JSON Lines.

A *run* is consecutive lists of one basket, made by one kernel call. The runs of different baskets
overlap in the stream, so each list is queued when its event is applied, and comes out in that
order.

Kernels check no bounds. This module makes room for them beforehand.
"""

import msgspec
import numpy as np

from nextevent.baskets.lists.entries import Lists, no_lists
from nextevent.baskets.lists.rendering import (
    MOST_NAMES_IN_ENTRY,
    RUN,
    TEXTS_PER_RUN,
    Sources,
    put_records,
)
from nextevent.baskets.lists.sentences import NO_SENTENCES, templates
from nextevent.core.domain import domain_of
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Bytes, Ints, Records, with_room
from nextevent.kernels.jit import Pinned
from nextevent.settings.stored import file_of

# Enough for the punctuation and the numbers of one entry, or of one record's own fields.
_MOST_FIXED_BYTES = 592
_MOST_JSON_BYTES_PER_CHARACTER = 6
_SENTENCE_NUMBERS_BYTES = 64
_UNRANKED = (0, 0, 0, False, 0)
_JSON = msgspec.json.Encoder()
_BLANK_TEXTS = _JSON.encode_lines([""] * TEXTS_PER_RUN)
_ONLY_THE_FIRST = np.zeros(1, np.int32)
_PUT_RECORDS = Pinned(put_records)


class ListWriter:
    """One for the process: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        with file_of(toolkit.settings, "sentences") as own_sentences:
            has_sentences = "sentences" not in domain_of(toolkit.settings.subjects).unusable
            sentences = self._sentences = (
                templates(own_sentences) if has_sentences else NO_SENTENCES
            )
        self._longest_sentence = _SENTENCE_NUMBERS_BYTES + int(
            np.diff(sentences.ends).max(initial=0)
        )
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._out: Bytes = np.zeros(0, np.uint8)
        self._use(no_lists())
        self._forget_runs()

    def discard(self) -> None:
        """Drop whatever a failed batch has left behind."""
        self.lists.used.fill(0)
        self._forget_runs()

    def open_run(self, token: str, subject: str, basket: str, model: str) -> int:
        """Returns the run's number. `token` starts the id of each of its records."""
        self._texts += token, subject, basket, model
        self._subjects.append(subject)
        self._runs.append(_UNRANKED)
        return len(self._runs) - 1

    def queue(self, run: int, lists: int) -> None:
        """The next so many records of the output are this run's."""
        self._order += [run] * lists

    def expect(self, run: int, serial: int, step: int, lists: int, top: int, hidden: bool) -> None:
        """The next kernel call will append this run's lists, numbered from `serial` and `step`."""
        first_list = self._lists_expected
        self._runs[run] = (first_list, serial, step, hidden, 0)
        self._lists_expected += lists
        self._picks_expected += lists * top
        self.make_room(self._picks_expected)

    def make_room(self, picks_wanted: int) -> None:
        if picks_wanted >= len(self._scores):
            room = picks_wanted + 1
            entries, picks, ends, used = self.lists
            self._use(
                Lists(with_room(entries, room), with_room(picks, room), with_room(ends, room), used)
            )

    def most_bytes(self) -> int:
        """A bound on the length of what `take` would return."""
        longest_text = _MOST_JSON_BYTES_PER_CHARACTER * max(map(len, self._texts))
        per_record = _MOST_FIXED_BYTES + TEXTS_PER_RUN * longest_text
        return len(self._order) * per_record + self._most_bytes_of_picks()

    def take(self) -> tuple[bytes, list[str]]:
        """The records since the last call, as JSON Lines, and the subject of each."""
        if not self._order:
            return b"", []
        runs = np.array(self._runs, RUN)
        order = np.array(self._order, np.int32)
        size = self._put(runs, order, _JSON.encode_lines(self._texts), self.most_bytes())
        subjects = list(map(self._subjects.__getitem__, self._order))
        self._forget_runs()
        return self._out.data[:size].tobytes(), subjects

    def take_items(self) -> bytes:
        """A lone list that is of no run, as a JSON array. Call `make_room` before ranking it."""
        most = _MOST_FIXED_BYTES + self._most_bytes_of_picks()
        size = self._put(np.zeros(1, RUN), _ONLY_THE_FIRST, _BLANK_TEXTS, most)
        record = self._out.data[: size - len(b',"model":""}\n')].tobytes()
        return record[record.index(b"[") :]

    def _most_bytes_of_picks(self) -> int:
        longest_name = max(self._vocabulary.longest_json, self._catalogue.longest_label)
        names = MOST_NAMES_IN_ENTRY * longest_name
        return self._picks_used[0] * (_MOST_FIXED_BYTES + self._longest_sentence + names)

    def _put(self, runs: Records, order: Ints, run_texts: bytes, most_bytes: int) -> int:
        """Write the records at the start of `_out`. Returns their length."""
        if most_bytes > len(self._out):
            self._out = np.empty(2 * most_bytes, np.uint8)
        catalogue = self._catalogue
        sources = Sources(
            self._vocabulary.json,
            catalogue.labels,
            catalogue.longest_label > 0,
            catalogue.traits.of,
            self._sentences,
            _JSON.encode(self._scores[: self._entries_used[0] + 1].tolist()),
            run_texts,
        )
        return _PUT_RECORDS.call(self._out, self.lists, runs, order, sources)

    def _use(self, lists: Lists) -> None:
        self.lists = lists
        # Views of fields, which are slow to make each time, and slower to read through numpy.
        self._scores = lists.entries["score"].data
        self._entries_used = lists.used["entries"].data
        self._picks_used = lists.used["picks"].data

    def _forget_runs(self) -> None:
        self._order: list[int] = []
        self._texts: list[str] = []
        self._subjects: list[str] = []
        self._runs: list[tuple[int, int, int, bool, int]] = []
        """Records of RUN."""
        self._lists_expected = 0
        self._picks_expected = 0
