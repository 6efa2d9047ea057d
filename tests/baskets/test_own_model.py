"""A user's own model is served, scored and guarded like ours, and loaded only when it is named."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nextevent import InputError, NexteventError, Predictor
from tests.support.cluster import Cluster
from tests.support.commands import eventually, read_records, write_events
from tests.support.events import add, close, shop_for
from tests.support.server import Client, serve_in_process

PAGE = (Path(__file__).parents[2] / "docs/add-a-model.md").read_text()
LATEST, PARTNERS = re.findall(r"```python\n(class .*?)```", PAGE, re.DOTALL)
ORDERS = [["tea", "milk"], ["milk", "jam"], ["jam", "milk", "tea"]]
EVENTS = [event for number, items in enumerate(ORDERS) for event in shop_for(items, str(number))]


class Fixed:
    def __init__(self, scores):
        self.scores = scores

    def score(self, cart, history, population):
        return self.scores(cart) if callable(self.scores) else self.scores


def listed(entries):
    return [(entry.item, entry.score) for entry in entries]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with the page's models in a file that says when it is imported."""
    (tmp_path / "mine.py").write_text(f"open('imported', 'w').close()\n{LATEST}\n{PARTNERS}")
    write_events(tmp_path / "orders.jsonl", EVENTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("mine", None)


def test_the_pages_commands_score_it_as_by_hand(folder, nextevent):
    commands = re.findall(r"^nextevent (replay .*mine:.*)", PAGE, re.MULTILINE)
    shadow, serving = (nextevent.json(*each.replace(".csv", ".jsonl").split()) for each in commands)
    # The second order is led by milk. The third is led by jam and then by milk, and never by tea.
    for scores in (shadow["accuracy"]["mine:Latest"], serving["accuracy"]["main"]):
        assert scores["avg_correct"] == pytest.approx((0 + 1 / 2 + 2 / 3) / 3)
        assert scores["hit_rate"] == pytest.approx(3 / 7)
    record = read_records(folder / "out/recommendations.jsonl")[4]
    ((item, because),) = [(each["item"], each["because"]) for each in record["items"]]
    assert (record["model"], item) == ("mine:Latest", "milk")
    assert (because["if"], because["together"], because["support"]) == ([], 2, 2)


def test_it_reads_the_populations_counts(folder):
    predictor = Predictor(model="mine:Partners")
    predictor.process(EVENTS)
    assert listed(predictor.recommend(None, ["jam"])) == [("milk", 1.0), ("tea", 0.5)]
    assert listed(predictor.recommend(None, top=2)) == [("milk", 1.0), ("jam", 2 / 3)]


def test_its_list_is_filtered_like_any_other():
    scores = {"gin": 9, "Aspirin": 8, "gone": 7, "milk": 6, "tea": 5, "new": -1.5, 17: -2, "z": -3}
    predictor = Predictor(model=Fixed(scores), block=["gin"], sensitive=["aspirin"], top=2)
    predictor.update_catalogue([{"item": "gone", "available": False}])
    predictor.learn("ann", ["milk", "tea"])
    assert listed(predictor.recommend("ann", ["milk"], exclude=["tea"])) == [
        ("new", -1.5),
        ("17", -2),
    ]
    assert listed(predictor.recommend("ann", only=["tea", "gin"])) == [("tea", 5)]


def test_it_serves_an_arm(folder):
    predictor = Predictor(arm=["b=1:mine:Latest"])
    predictor.process(EVENTS)
    answer = predictor.recommend("ann")
    assert (answer.arm, answer.model, len(answer)) == ("b", "mine:Latest", 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nowhere:Latest", "ModuleNotFoundError"),
        ("mine:Lastest", "AttributeError"),
        ("broken:Model", r"ZeroDivisionError at broken.py:2"),
        ("pathlib:Path", "no method score"),
    ],
)
def test_one_that_cannot_be_loaded_is_named(folder, nextevent, name, cause):
    (folder / "broken.py").write_text("\n1 / 0\n")
    refusal = nextevent.refusal("replay", "orders.jsonl", "--shadow", name, "--state", "state")
    assert re.search(f"{name}.*{cause}", refusal) and not (folder / "state").exists()


NONSENSE = [None, ["milk"], {"milk": float("nan")}, {"milk": "1"}, {None: 1}, lambda _: 1 / 0]


@pytest.mark.parametrize("scores", NONSENSE)
def test_in_the_library_a_failure_is_an_error_that_names_it(scores):
    predictor = Predictor(model=Fixed(scores))
    with pytest.raises(InputError, match="test_own_model:Fixed failed"):
        predictor.process(EVENTS)
    assert predictor.summary().events == 0


def test_in_a_server_a_failure_costs_a_list_and_no_event(caplog):
    def calls(client):
        receipt = client.post([add("secret"), add("tea"), close()])
        lists = [[entry["item"] for entry in each["items"]] for each in receipt["recommendations"]]
        assert (receipt["accepted"], lists) == (3, [[], ["milk"]])
        assert client.ok("GET", "/v1/subjects/ann")["baskets"][0]["items"] == ["secret", "tea"]

    fails_on_one_item = Fixed(lambda cart: {}[cart[0]] if len(cart) == 1 else {"milk": 1})
    serve_in_process(calls, model=fails_on_one_item)
    (logged,) = [each for each in caplog.records if "a model failed" in each.message]
    assert logged.model.endswith(":Fixed") and "secret" not in logged.message


def test_a_state_or_a_backup_never_gets_code_loaded(folder, nextevent):
    nextevent.json("replay", "orders.jsonl", "--model", "mine:Latest", "--state", "state")
    (folder / "imported").unlink()
    del sys.modules["mine"]
    assert nextevent("backup", "backup", "--state", "state").status == 0
    assert nextevent("restore", "backup", "--state", "copy").status == 0
    for state in ("state", "copy"):
        assert "milk" in json.dumps(nextevent.json("rules", "--state", state))
        with pytest.raises(NexteventError, match=r"mine:Latest.*--unset model"):
            Predictor(state=state)
        with Predictor(state=state, model="blend", prior="none") as predictor:
            assert predictor.recommend("ann")
    assert not (folder / "imported").exists()


def test_it_runs_on_the_workers_that_name_it(folder, broker):
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{os.pathsep.join(sys.path)}"}
    with Cluster(broker, folder, 1, launch=subprocess.Popen) as cluster:
        (other,) = cluster.start_ready("a")
        worker = cluster.start("b", "--model", "mine:Latest", environment=environment)
        eventually(lambda: other.logged("cannot take up the pipeline's new settings"))
        assert other.stop() == 0
        eventually(lambda: worker.is_ready() and worker.partitions())
        # The last model stands in until the pairs that this one reads have been counted.
        eventually(lambda: Client(worker.port).recommend(subject="ann")["model"] == "mine:Latest")
        cluster.send(EVENTS)
        cluster.await_handled(len(EVENTS))
        record = cluster.records("recommendations")[4]
        assert (record["model"], record["items"][0]["item"]) == ("mine:Latest", "milk")
        assert Client(worker.port).items(subject="ann", items=["jam"]) == ["milk", "tea"]
        assert json.dumps(cluster.totals()).count("mine:Latest") == 1
