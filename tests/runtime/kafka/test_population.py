import json

from nextevent import Predictor
from tests.support.commands import eventually
from tests.support.compare import plain
from tests.support.events import add, close, event, random_events

ITEMS = [f"item {number}" for number in range(80)]


def test_all_workers_converge_on_the_lists_that_embedded_gives(cluster):
    subjects = [f"s{number}" for number in range(30)]
    events = [*random_events(6, 4000, subjects, ITEMS), event("subject-erased", "s1")]
    # Trends would differ a little, since each partition has its own clock.
    cluster.start_ready("ab", "--model", "adjusted-confidence")
    cluster.send(events)
    cluster.await_idle(len(events))
    embedded = Predictor(model="adjusted-confidence")
    embedded.process(events)
    probes = [add(item, "probe", f"new {item}") for item in ITEMS]
    probes += [add(ITEMS[n], "probe", subject) for n, subject in enumerate(subjects)]
    cluster.send(probes)
    cluster.await_handled(len(events) + len(probes))

    def by_subject(records):
        return {r["subject"]: r["items"] for r in records if r["basket"] == "probe"}

    expected = by_subject(plain(embedded.process(probes).recommendations))
    assert by_subject(plain(cluster.records("recommendations"))) == expected
    assert all(len(items) == 5 for items in expected.values())


def test_the_catalogue_topic_reaches_running_workers(cluster, nextevent, tmp_path):
    (tmp_path / "items.csv").write_text("item,name,available\nx,Milk,false\ny,Bread,true\n")
    cluster.start_ready("a")
    cluster.send([close(items=["x", "y"])])
    cluster.send([b"{broken"], "catalogue", key="junk")
    nextevent.json("publish", "--catalogue", tmp_path / "items.csv", *cluster.flags)

    def offered():
        cluster.send([add("z", subject="new")])
        lists = cluster.records("recommendations")
        return lists and [entry.get("name") for entry in lists[-1]["items"]]

    eventually(lambda: offered() == ["Bread"])
    renamed = {"item": "x", "name": "Oat milk", "available": True}
    cluster.send([json.dumps(renamed)], "catalogue", key="x")
    cluster.send([None], "catalogue", key="y")
    eventually(lambda: offered() == ["Oat milk"])
