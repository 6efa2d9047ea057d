"""The kernel's text, read by the standard library."""

import json

import numpy as np
import pytest

from nextevent.baskets.lists.entries import end_list, new_entry, pick
from nextevent.baskets.lists.writer import ListWriter
from nextevent.core.events import Listing
from nextevent.runtime.engine import Engine
from nextevent.settings import Settings


def written(writer, item, **fields):
    """The record of a list with this one entry."""
    writer.queue(run := writer.open_run("token", 'a"nn', "b\n", "model"), 1)
    writer.expect(run, serial=10, step=3, lists=1, top=1, hidden=False)
    lists = writer.lists._replace(
        entries=writer.lists.entries.view(np.recarray), used=writer.lists.used.view(np.recarray)
    )
    index = new_entry(lists, item, 0.5)
    for name, value in fields.items():
        lists.entries[name][index] = value
    pick(lists, index)
    end_list(lists)
    line, _ = writer.take()
    return json.loads(line)


def test_a_record_is_whole_however_much_longer_it_is_than_the_last():
    toolkit = Engine(Settings()).toolkit
    writer = ListWriter(toolkit)
    for length in (1, 50, 5000):
        a, b, c, d, e = names = [letter * length for letter in 'abcd"']
        toolkit.catalogue.take({name: Listing(name, name.upper()) for name in names})
        item, first, second, third, unless = toolkit.vocabulary.numbers(names)
        record = written(writer, item, first=first, second=second, third=third, unless=unless)
        (entry,) = record.pop("items")
        because = entry["because"]
        assert (entry["item"], entry["name"], entry["score"]) == (a, a.upper(), 0.5)
        assert (because["if"], because["unless"]) == ([b, c, d], [e])
        assert because["if_names"] == [b.upper(), c.upper(), d.upper()]
        own = {"id": "token-10", "subject": 'a"nn', "basket": "b\n", "step": 3, "model": "model"}
        assert record == own


@pytest.mark.parametrize("count", [0, 9, 10, 2**31, 0.05, 10.000001, 1.9999996, 1 / 3])
def test_a_count_has_up_to_six_decimals(count):
    toolkit = Engine(Settings()).toolkit
    (item,) = toolkit.vocabulary.numbers(["tea"])
    (entry,) = written(ListWriter(toolkit), item, together=count)["items"]
    shown = entry["because"]["together"]
    assert shown == round(count, 6)
    assert isinstance(shown, int) == (shown == int(shown))
