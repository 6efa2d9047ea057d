import json

import numpy as np

from nextevent.baskets.lists.entries import end_list, new_entry, pick
from nextevent.baskets.lists.writer import ListWriter
from nextevent.core.events import Listing
from nextevent.runtime.engine import Engine
from nextevent.settings import Settings


def test_there_is_room_for_an_entry_with_every_name_at_its_longest():
    toolkit, names = Engine(Settings()).toolkit, [letter * 5000 for letter in "abcde"]
    toolkit.catalogue.take({name: Listing(name, name.upper()) for name in names})
    item, *left_side = toolkit.vocabulary.numbers(names)
    writer = ListWriter(toolkit)
    writer.queue(run := writer.open_run("token", "ann", "b", "model"), 1)
    writer.expect(run, serial=1, step=3, lists=1, top=1, hidden=False)
    lists = writer.lists._replace(
        entries=writer.lists.entries.view(np.recarray), used=writer.lists.used.view(np.recarray)
    )
    entry = lists.entries[index := new_entry(lists, item, 0.5)]
    entry.first, entry.second, entry.third, entry.unless = left_side
    entry.has_other = True
    pick(lists, index)
    end_list(lists)

    room, (line, _) = writer.most_bytes(), writer.take()
    assert json.loads(line)["items"][0]["because"].keys() >= {"if", "unless", "other", "if_names"}
    assert 12 * 5000 < len(line) <= room
