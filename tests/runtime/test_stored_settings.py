"""Leaving out a flag does no harm: a state, a pipeline and a backup remember their settings."""

import csv
import gzip
import json
import shutil
import time
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import msgpack

from nextevent import NexteventError, Predictor
from nextevent.baskets.statistics import TOGETHER
from nextevent.state import codec
from nextevent.state.store import MB, Store, StoreMemory
from tests.support.cluster import Cluster
from tests.support.commands import eventually, write_events
from tests.support.events import DAY, START, add, close, shop_for
from tests.support.forked import fork
from tests.support.server import Client
from tests.support.stored import miscounted

FIXTURES = Path(__file__).parents[1] / "compatibility"
ORDERS = [close(f"b{n}", items=["milk", "recalled"], time=START + n * DAY) for n in range(6)]


def listed(predictor, subject="ann", **question):
    return [entry.item for entry in predictor.recommend(subject, **question)]


def stored(nextevent, *place):
    result = nextevent("settings", *place)
    assert result.status == 0, result.err
    return tomllib.loads(result.out)


def test_a_restart_with_no_flags_blocks_and_keeps_what_the_first_start_did(servers):
    server = servers.start("--max-history", "5000", "--block", "recalled")
    Client(server.port).post([close(f"b{n}", items=["milk", "recalled"]) for n in range(3000)])
    assert server.stop() == 0
    client = Client(servers.start().port)
    client.post([close("one more", items=["milk"])])
    assert client.items(subject="ann") == ["milk"]
    assert len(client.ok("GET", "/v1/subjects/ann")["baskets"]) == 3001


def test_a_flag_replaces_the_stored_value_and_unset_restores_the_default(nextevent, tmp_path):
    replay = "replay", write_events(tmp_path / "o.jsonl", ORDERS), "--state", tmp_path / "state"
    nextevent.json(*replay, "--block", "gin", "--k", "2", "--cache-mb", "64")
    said = nextevent(*replay, "--block", "recalled", "--unset", "k").err
    assert "--block changes from gin to recalled." in said
    assert "--k changes from 2 to the model's own." in said
    assert "changes" not in nextevent(*replay).err
    assert stored(nextevent, *replay[2:]) == {"model": "sequential", "block": ["recalled"]}
    assert "no setting called 'blok'" in nextevent.refusal(*replay, "--unset", "blok")
    assert "both given and unset" in nextevent.refusal(*replay, "--unset", "k", "--k", "1")


def test_the_printed_settings_are_a_config_file_for_another_state(nextevent, tmp_path):
    mapping = {"type": "order", "subject": "who", "item": "lines[].sku", "when": {"paid": True}}
    chosen = {"mapping": [mapping], "block": ['6" nails, steel'], "holdout": 0.1, "directed": True}
    Predictor(state=tmp_path / "one", **chosen).close()
    (tmp_path / "shop.toml").write_text(nextevent("settings", "--state", tmp_path / "one").out)
    orders = write_events(tmp_path / "o.jsonl", ORDERS)
    nextevent.json(
        "replay", orders, "--config", tmp_path / "shop.toml", "--state", tmp_path / "two"
    )
    assert stored(nextevent, "--state", tmp_path / "two") == chosen | {
        "model": "adjusted-confidence"
    }


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ({"max_history": 2}, "the oldest 4 baskets or events, from the histories of 1 of"),
        ({"forget_after": "30d"}, "erases 1 of the subjects"),
    ],
)
def test_a_change_that_deletes_history_says_how_much_and_needs_a_yes(tmp_path, change, loss):
    with Predictor(state=tmp_path) as predictor:
        predictor.process(ORDERS)
    with pytest.raises(NexteventError, match=f"{loss}.*--yes"):
        Predictor(state=tmp_path, **change)
    with Predictor(state=tmp_path, max_history=100, forget_after="99y") as predictor:
        assert predictor.recommend("ann")[0].because.support == 6
    with Predictor(state=tmp_path, yes=True, **change) as predictor:
        predictor.process([close("today", items=["milk"])])
        assert predictor.recommend("ann")[0].because.support <= 2


def test_a_setting_that_is_refused_is_not_remembered(tmp_path):
    (tmp_path / "c.csv").write_text("item,category\nmilk,dairy\nrecalled,pharmacy\n")
    state = tmp_path / "state"
    with Predictor(state=state, catalogue=tmp_path / "c.csv", block=["recalled"]) as predictor:
        predictor.process(ORDERS)
    for wrong in ({"block": ["category:farmacy"]}, {"profile": "clinical"}, {"horizon": "1d"}):
        with pytest.raises(NexteventError):
            Predictor(state=state, **wrong)
    with Predictor(state=state) as predictor:
        assert listed(predictor) == ["milk"]


def test_a_new_model_drops_the_options_of_the_last_but_never_a_veto(tmp_path):
    Predictor(state=tmp_path, half_life=3, k="auto", veto=["gin"]).close()
    with pytest.raises(NexteventError, match="stored from an earlier start: pass --unset veto"):
        Predictor(state=tmp_path, model="blend")
    with Predictor(state=tmp_path, model="blend", unset=["veto"]) as predictor:
        assert predictor.summary().model == "blend"


def test_files_that_settings_name_travel_in_a_backup(nextevent, tmp_path):
    (files := tmp_path / "files").mkdir()
    (files / "de.toml").write_text('regular = "Schon oft gekauft"')
    (files / "c.csv").write_text("item,name,category\nmilk,Milch,dairy\nrecalled,X,pharmacy\n")
    chosen = {"sentences": files / "de.toml", "catalogue": files / "c.csv", "prior": "none"}
    with Predictor(state=tmp_path / "a", sensitive=["category:pharmacy"], **chosen) as predictor:
        predictor.process(ORDERS)
    shutil.rmtree(files)
    assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "a").status == 0
    assert nextevent("restore", tmp_path / "backup", "--state", tmp_path / "b").status == 0
    with Predictor(state=tmp_path / "b") as predictor:
        (entry,) = predictor.recommend("ann")
    assert (entry.name, entry.because.text) == ("Milch", "Schon oft gekauft")
    assert "sentences" not in stored(nextevent, "--state", tmp_path / "b")


@pytest.mark.parametrize("name", ["lists.csv", "lists.jsonl.gz", "lists.parquet"])
def test_lists_runs_every_night_with_none_of_the_servers_flags(nextevent, tmp_path, name):
    shoppers = [f"s{number}" for number in range(30)]
    with Predictor(state=tmp_path / "state", holdout=0.5, sensitive=["recalled"]) as predictor:
        predictor.process(each | {"subject": who} for each in ORDERS for who in shoppers)
        shown = {who for who in shoppers if predictor.recommend(who).arm != "holdout"}
    nightly = "lists", "--placement", "next", "--state", tmp_path / "state", "--out"
    assert [nextevent(*nightly, tmp_path / name).status for _ in range(2)] == [0, 0]
    if name.endswith("csv"):
        with (tmp_path / name).open() as file:
            rows = {(row["subject"], row["item"]) for row in csv.DictReader(file)}
        assert rows == {(who, "milk") for who in shown} and 0 < len(shown) < 30
    (tmp_path / name).write_bytes(other := gzip.compress(b"the only copy of something else"))
    assert "already exists" in nextevent.refusal(*nightly, tmp_path / name)
    assert (tmp_path / name).read_bytes() == other


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_an_earlier_format_keeps_its_profile_its_model_and_all_history(
    fixture, nextevent, tmp_path
):
    for name in ("retail", "clinical"):
        shutil.unpack_archive(FIXTURES / fixture / f"{name}.zip", tmp_path / name)
    with Predictor(state=tmp_path / "clinical") as predictor:
        assert predictor.process([add("rash", None, "p3")]).recommendations[0].step == 3
    with Predictor(state=tmp_path / "retail") as predictor:
        predictor.process(close(f"new {number}", items=["tea"]) for number in range(2001))
        assert "too-old" not in predictor.summary().dropped
    assert stored(nextevent, "--state", tmp_path / "retail")["model"] == "adjusted-confidence"


def test_lists_spare_the_holdout_of_a_format_2_server(nextevent, tmp_path):
    def mailed(holdout):
        shutil.unpack_archive(FIXTURES / "format-2/shop.zip", state := tmp_path / str(holdout))
        with closing(Store(state / "subjects", StoreMemory(8 * MB))) as store:
            totals = msgpack.decode(store.get(codec.TOTALS_KEY)[1:])
            totals[15] = [[["holdout", holdout, None]], 1, {}]  # Its experiment.
            store.write({codec.TOTALS_KEY: b"\2" + msgpack.encode(totals)})
        out = state.with_name(f"{holdout}.csv")
        assert nextevent("lists", "--placement", "next", "--state", state, "--out", out).status == 0
        return len(out.read_text().splitlines()) - 1

    assert mailed(1.0) == 0 < mailed(0.0)


def test_flags_for_kafka_are_refused_beside_an_embedded_state(nextevent, tmp_path):
    backup = "backup", tmp_path / "backup", "--state", tmp_path
    assert "--broker has no meaning" in nextevent.refusal(*backup, "--broker", "kafka:9092")


@pytest.mark.parametrize("kept", [[], ["together"]])
def test_a_placement_that_nobody_asks_for_stops_counting_unless_it_is_kept(monkeypatch, kept):
    def pass_hours(hours):
        for _ in range(hours // 6):
            later = time.time() + 6 * 3600
            monkeypatch.setattr(time, "time", lambda later=later: later)
            baskets.append(["milk", f"item {len(baskets) % 3}"])
            predictor.process(shop_for(baskets[-1], f"b{len(baskets)}"))

    baskets = []
    with Predictor(prior="none", score_placement=kept) as predictor:
        shard = predictor._runtime.shard
        for _ in range(3):
            predictor.recommend(None, ["milk"], placement="together")
            pass_hours(24)
        assert shard.recounter.complete & TOGETHER.bit
        pass_hours(36)
        scored = predictor.summary().placements["together"]["main"].baskets
        pass_hours(6)
        assert predictor.summary().placements["together"]["main"].baskets == scored + bool(kept)
        assert bool(shard.recounter.progress.wanted & TOGETHER.bit) == bool(kept)
        predictor.recommend(None, ["milk"], placement="together")
        assert miscounted([(shard, None)], baskets) == []


def test_workers_agree_on_a_pipelines_settings_through_reset_and_restore(
    broker, nextevent, tmp_path
):
    def lists_of(*workers):
        answers = [Client(each.port).call("POST", "/v1/recommend", {}) for each in workers]
        return [
            sorted(e["item"] for e in body["items"]) for status, body in answers if status == 200
        ]

    with Cluster(broker, tmp_path, 2, launch=fork) as cluster:
        own_topic = "--events-topic", f"{cluster.prefix}.orders"
        (a,) = cluster.start_ready("a", "--block", "recalled", *own_topic)
        cluster.send(ORDERS, "orders")
        eventually(lambda: lists_of(a) == [["milk"]])

        too_short = cluster.start("b", "--max-history", "2")
        assert too_short.process.wait(60) == 2 and "oldest 4 baskets" in too_short.log.read_text()
        b = cluster.start("b", "--block", "milk")
        eventually(lambda: b.is_ready() and lists_of(a, b) == [["recalled"]] * 2)
        for worker in (a, b):
            (line,) = worker.logged("a stored setting has changed")
            assert line["change"] == "--block changes from recalled to milk."
        cluster.stop_together([a, b])

        assert nextevent("reset", "-y", "--backup", tmp_path / "backup", *cluster.flags).status == 0
        (again,) = cluster.start_ready("c")
        eventually(lambda: lists_of(again) == [["recalled"]])
        assert stored(nextevent, *cluster.flags)["events_topic"] == [own_topic[1]]
    copy = Cluster(broker, tmp_path, 2).flags
    assert nextevent("restore", tmp_path / "backup", *copy).status == 0
    assert stored(nextevent, *copy) == {"model": "sequential", "block": ["milk"]}


def test_what_is_posted_never_goes_into_a_companys_own_topic(cluster):
    mapping = json.dumps({"type": "order", "subject": "who", "item": "lines[].sku"})
    theirs = "--events-topic", f"{cluster.prefix}.orders", "--mapping", mapping
    client = Client(cluster.start_ready("a", *theirs)[0].port)
    client.post(ORDERS[:1])
    eventually(lambda: client.call("GET", "/v1/subjects/ann")[0] == 200)
    assert cluster.read("orders") == []
