"""Collects the lists that kernels make, until they are taken as JSON Lines.

A *run* is consecutive lists of one basket, made by one kernel call. The runs of different baskets
overlap in the stream, so each list is queued when its event is applied, and comes out in that
order.

The kernels that rank check no bounds. This module makes room for them beforehand.
"""

from collections.abc import Sequence
from itertools import chain

import msgspec
import numpy as np

from nextevent.baskets.lists import tags
from nextevent.baskets.lists.entries import no_lists, with_room_for
from nextevent.baskets.lists.rendering import RUN, Page, put_lists
from nextevent.baskets.lists.sentences import templates
from nextevent.core.domain import domain_of
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Bytes
from nextevent.kernels.jit import Pinned
from nextevent.kernels.texts import Texts, texts_of
from nextevent.settings.stored import file_of

_json = msgspec.json.Encoder().encode
_NO_TEXTS = texts_of([])


class ListWriter:
    """One for the process: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        domain = domain_of(toolkit.settings.subjects)
        with file_of(toolkit.settings, "sentences") as own:
            self._sentences = _NO_TEXTS if "sentences" in domain.unusable else templates(own)
        self._toolkit = toolkit
        self._campaigns = _NO_TEXTS
        self._campaign_tags: list[str] = []
        self._page_class = domain.refined(Page)
        self._put_lists = Pinned(put_lists)
        self._out: Bytes = np.zeros(0, np.uint8)
        self._length = np.zeros(1, np.int64)
        self.lists = no_lists(self._page_class.entry_type)
        self.discard()

    def discard(self) -> None:
        """Forget every run and list, such as those that a failed batch has left behind."""
        self.lists.used[0] = 0, 0, 0
        self._order: list[int] = []
        self._texts: list[bytes] = []
        self._subjects: list[str] = []
        self._runs: list[tuple[int, int, int, bool]] = []
        """Records of RUN."""
        self._lists_expected = self._picks_expected = 0

    def name_campaigns(self, names: Sequence[str]) -> None:
        """By their numbers, as entries have them from now on. No list may be waiting."""
        self._campaign_tags = list(map(tags.campaign_tag, names))
        pairs = zip(map(_json, names), map(str.encode, self._campaign_tags), strict=True)
        self._campaigns = texts_of(list(chain.from_iterable(pairs)))

    def give_quantities(self, quantities: list[float]) -> None:
        """To the entries of the lone list that has just been made."""
        self.lists.entries["quantity"][: len(quantities)] = quantities

    def tags_of(self, items: list[int]) -> bytes:
        """Of the lone list that has just been made, which has these items."""
        if not self._campaign_tags:
            return b""
        names = self._toolkit.vocabulary.names
        numbers = self.lists.entries["campaign"][: len(items)].tolist()
        own = [
            self._campaign_tags[number - 1] + tags.item_tag(names[item])
            for item, number in zip(items, numbers, strict=True)
            if number
        ]
        return "".join(own[: tags.MOST]).encode()

    def open_run(self, token: str, subject: str, basket: str, model: str) -> int:
        """Returns the run's number. `token` starts the id of each of its records."""
        self._texts += (
            b'{"id":%b-' % _json(token)[:-1],
            b'","subject":%b,"basket":%b,"step":' % (_json(subject), _json(basket)),
            b',"model":%b}\n' % _json(model),
        )
        self._subjects.append(subject)
        self._runs.append((0, 0, 0, False))
        return len(self._runs) - 1

    def queue(self, run: int, lists: int) -> None:
        """The next so many records of the output are this run's."""
        self._order += [run] * lists

    def expect(self, run: int, serial: int, step: int, lists: int, top: int, hidden: bool) -> None:
        """The next kernel call will append this run's lists, numbered from `serial` and `step`."""
        self._runs[run] = self._lists_expected, serial, step, hidden
        self._lists_expected += lists
        self._picks_expected += lists * top
        self.make_room(self._picks_expected)

    def make_room(self, picks: int) -> None:
        if picks >= len(self.lists.picks):
            self.lists = with_room_for(self.lists, picks + 1)

    def take(self) -> tuple[bytes, list[str]]:
        """The records since the last call, as JSON Lines, and the subject of each."""
        if not self._order:
            return b"", []
        subjects = list(map(self._subjects.__getitem__, self._order))
        _, lines = self._write(texts_of(self._texts))
        return bytes(lines), subjects

    def take_items(self) -> bytes:
        """A lone list that is of no run, as a JSON array. Call `make_room` before ranking it."""
        entries, _ = self._write(_NO_TEXTS)  # One list makes its entries in its own order.
        return b"[%b]" % bytes(entries[:-1])

    def _write(self, texts: Texts) -> tuple[memoryview, memoryview]:
        """The text of the entries, and that of the records. Both stand until the next call."""
        catalogue = self._toolkit.catalogue
        page = self._page_class(
            self._out,
            self._length,
            self._toolkit.vocabulary.json,
            catalogue.labels,
            catalogue.longest_label > 0,
            catalogue.traits.of,
            self._sentences,
            self._campaigns,
            self._toolkit.vocabulary.row_hashes,
        )
        entries, _, _ = self.lists.used.item()
        # The shortest text that reads back as the same float is no job for a kernel.
        scores = _json(self.lists.entries["score"][: entries + 1].tolist())
        runs, order = np.array(self._runs, RUN), np.array(self._order, np.int32)
        start = self._put_lists.call(page, self.lists, scores, runs, order, texts)
        end = self._length.item()
        if end >= len(self._out):
            self._out = np.empty(2 * end + 1, np.uint8)
            return self._write(texts)
        self.discard()
        return self._out.data[:start], self._out.data[start:end]
