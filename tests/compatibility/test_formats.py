"""What each release stored must open whole in every later one."""

import base64
import gzip
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from nextevent import MaxScoreClassifier, RuleSetClassifier
from nextevent.baskets.belongings import ShopperBelongings
from nextevent.baskets.statistics import AFTER, TOGETHER
from nextevent.core.subjects.handover import typed
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime.kafka.exchange.count_updates import CountUpdateReader
from nextevent.runtime.kafka.exchange.handovers import HANDOVER
from nextevent.state.codec import FORMAT
from tests.compatibility.story import (
    BASKETS,
    PIPELINES,
    SINCE_FORMAT_2,
    SINCE_FORMAT_3,
    TABLE,
    flags_for,
)
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.events import close, event
from tests.support.server import Client
from tests.support.stored import baskets_of, miscounted, shards_of_changelog, subjects_in

FIXTURES = [Path(__file__).with_name(f"format-{number}") for number in range(1, FORMAT + 1)]
SETTINGS = {name: settings for name, (settings, _) in (PIPELINES | SINCE_FORMAT_2).items()}
# All six of its patients had both events, and that rule is shown only with no floor.
SETTINGS["clinical"] = SETTINGS["clinical"] | {"min-subjects": 1}
SETTINGS |= {name: {} for name in SINCE_FORMAT_3}


def marks_for(fixture, name):
    """While a format is the current one, every other test opens what its plainer stories store."""
    is_plain = fixture == FIXTURES[-1] and name not in SINCE_FORMAT_3
    return [pytest.mark.thorough] * is_plain


every_fixture = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
every_pipeline = pytest.mark.parametrize(
    ("fixture", "name"),
    [
        pytest.param(fixture, name, id=f"{fixture.name}-{name}", marks=marks_for(fixture, name))
        for fixture in FIXTURES
        for name in sorted(each.stem for each in fixture.glob("*.backup"))
    ],
)


def check_retail(client):
    def rules(**question):
        return {entry["item"]: entry["because"] for entry in client.recommend(**question)["items"]}

    bread = eventually(lambda: rules(items=["milk"]))["bread"]
    assert (bread["if"], bread["together"], bread["support"]) == (["milk"], 5, 10)
    item, because = next(iter(rules(subject="ann", items=["salsa"]).items()))
    assert (item, because["together"], because["support"]) == ("chips", 10, 10)
    ann = client.ok("GET", "/v1/subjects/ann")
    assert (len(ann["baskets"]), len(ann["event_ids"]), ann["spent_baskets"]) == (20, 42, ["wrong"])
    assert ann["open_baskets"][0]["quantities"] == {"salsa": 1}
    assert client.ok("GET", "/v1/subjects/bob")["baskets"][0]["items"] == ["tea"]
    totals = client.ok("GET", "/v1/accuracy")
    assert (totals["subjects"], totals["accuracy"]["blend"]["steps"]) == (2, 43)


def check_clinical(client):
    (entry,) = eventually(lambda: client.recommend(items=["flu"])["items"])
    assert (entry["name"], entry["because"]["together"]) == ("Cough", 6)
    timeline = client.ok("GET", "/v1/subjects/p3")["timeline"]
    assert [each["record"] for each in timeline] == ["flu", "cough"]


def check_shop(client):
    assert eventually(lambda: client.items(subject="ann", items=["salsa"]))[0] == "chips"
    assert client.ok("GET", "/v1/subjects/ann")["lists_shown"] == ["next-1"]
    totals = eventually(
        lambda: (found := client.ok("GET", "/v1/accuracy"))["subjects"] == 2 and found
    )
    assert totals["lists"]["next"]["shown"] == 1 and "rules" in totals["experiment"]["arms"]
    assert totals["placements"]["due"]["main"]["steps"] == 39
    client.post([close("again", "gone", items=["jam"], time=0)])
    eventually(lambda: client.ok("GET", "/v1/accuracy")["ignored"].get("erased") == 1)


def check_ward(client):
    def listed(**question):
        return {
            each["item"]: each for each in client.recommend(items=["pain"], **question)["items"]
        }

    cyst = eventually(lambda: listed(sex="female").get("cyst"))
    # Release 2 gave a risk of 50% from these 14 patients, who are too few for one.
    assert cyst["because"]["together"] == 7 and "risk" not in cyst
    assert "cyst" not in listed(subject="p2") and not listed(subject="p0")
    client.post([event("basket-retracted", "nobody", record="cyst/1", record_version=3)])
    eventually(lambda: len(client.ok("GET", "/v1/subjects/p1")["timeline"]) == 2)


def check_controls(client):
    def listed(**question):
        return client.items(subject="ann", items=["salsa"], top=10, **question)

    # Milk is blocked, beer dismissed, and bread replaced.
    assert eventually(lambda: len(listed()) == 3) and listed() == ["chips", "tea", "loaf"]
    assert set(listed(where={"vegan": False})) == set()
    ann = client.ok("GET", "/v1/subjects/ann")
    assert (ann["viewed"], ann["dismissed"]) == (["milk"], {"beer": None})
    assert "bread" in ann["baskets"][-1]["items"]
    totals = client.ok("GET", "/v1/accuracy")
    assert totals["model"] == "sequential" and "basket" in totals["placements"]
    assert totals["rejected_by_field"] == {"invalid-field": {"quantity": 1}}


def check_risks(client):
    question = {"outcome": "rash", "items": ["catheter"]}
    risk = eventually(lambda: client.ok("POST", "/v1/risk", question).get("risk"))
    assert risk == pytest.approx(0.5, abs=0.02)
    ward = client.ok("POST", "/v1/at-risk", {"outcome": "rash", "location": "east"})
    assert [(each["subject"], each["status"]) for each in ward["patients"]] == [("p199", "had")]


CHECKS = {
    "controls": check_controls,
    "risks": check_risks,
    "retail": check_retail,
    "clinical": check_clinical,
    "shop": check_shop,
    "ward": check_ward,
}


@every_pipeline
@pytest.mark.parametrize("source", ["zip", "backup"])
def test_state_and_backups_open(fixture, name, source, nextevent, servers, tmp_path):
    if source == "zip":
        shutil.unpack_archive(fixture / f"{name}.zip", tmp_path / "state")
    else:
        assert (
            nextevent("restore", fixture / f"{name}.backup", "--state", tmp_path / "state").status
            == 0
        )
    CHECKS[name](Client(servers.start(*flags_for(SETTINGS[name])).port))


def load_topics(fixture, name, cluster):
    """Under another prefix the stored positions do not apply, so count updates are left out."""
    recorded = gzip.decompress((fixture / f"{name}.topics.json.gz").read_bytes())
    topics = json.loads(recorded)["topics"]
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    producer = cluster.producer()
    for topic in topics.keys() - {"learned", "handovers"}:
        config = {} if topic == "manifest" else {"cleanup.policy": "compact"}
        new = NewTopic(
            f"{cluster.prefix}.{topic}",
            1 if topic in ("manifest", "catalogue") else 2,
            config=config,
        )
        admin.create_topics([new])[new.topic].result()
        for partition, *record in topics[topic]:
            key, value = (each and base64.b64decode(each) for each in record)
            producer.produce(new.topic, value, key, partition)
    assert producer.flush(60) == 0


@every_pipeline
def test_topics_restore(fixture, name, broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=2) as cluster:
        load_topics(fixture, name, cluster)
        (worker,) = cluster.start_ready("a", *flags_for(SETTINGS[name]))
        CHECKS[name](Client(worker.port))


@every_fixture
def test_a_pipeline_is_backed_up_and_counts_a_new_statistic(fixture, broker, nextevent, servers):
    with Cluster(broker, servers.folder, partitions=2) as cluster:
        load_topics(fixture, "retail", cluster)
        admin = AdminClient({"bootstrap.servers": broker.address})
        for topic in ("learned", "handovers", "forwarded"):
            admin.create_topics([new := NewTopic(f"{cluster.prefix}.{topic}", 2)])[
                new.topic
            ].result()
        assert nextevent("backup", servers.folder / "backup", *cluster.flags).status == 0
        cluster.start_ready("a", "--directed")
        cluster.send([close("more", items=["chips", "salsa"])])
        eventually(lambda: {"directed" in t.get("model", "") for t in cluster.totals()} == {True})
        cluster.await_idle(0)
        with shards_of_changelog(cluster.latest("changelog"), 2) as shards:
            baskets = baskets_of(subjects_in(shards))
            assert len(baskets) == 22
            assert miscounted(shards, baskets, [TOGETHER, AFTER]) == []
    state = "--state", servers.folder / "state"
    assert nextevent("restore", servers.folder / "backup", *state).status == 0
    check_retail(Client(servers.start("--shadow", "blend").port))


@every_fixture
def test_records_in_flight_decode(fixture):
    topics = json.loads(gzip.decompress((fixture / "retail.topics.json.gz").read_bytes()))["topics"]
    values = {
        topic: [base64.b64decode(value) for *_, value in topics[topic]]
        for topic in ("learned", "handovers")
    }
    records = [SimpleNamespace(value=value) for value in values["learned"]]
    updates, _ = CountUpdateReader(Vocabulary()).read(records)
    assert {(update.items, update.sign) for update in updates} >= {(("jam",), -1), (("milk",), 1)}
    (handover,) = map(HANDOVER.decode, values["handovers"])
    (basket,) = typed(handover.pieces[0], ShopperBelongings).history
    assert (handover.into, basket.items) == ("bob", ("tea",))
    assert handover.still_counted == ([("tea",)] if fixture.name == "format-1" else [])


@every_fixture
def test_saved_models_predict(fixture):
    for kind, name, (examples, labels) in (
        (RuleSetClassifier, "rule-sets", TABLE),
        (MaxScoreClassifier, "max-score", BASKETS),
    ):
        assert kind.load(fixture / f"{name}.json").predict(examples).tolist() == labels
