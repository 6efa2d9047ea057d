"""A company's own cluster: tokens, a provider's limits, topics made by hand, and distance."""

import asyncio
import json
import os
import random
import signal
import time
from functools import partial

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from deploy.kafka.broker import missing_tools
from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.settings import KafkaSettings, SecuritySettings
from tests.support.cluster import Cluster
from tests.support.commands import eventually, write_events
from tests.support.events import add, close, event, shop_for
from tests.support.needs import need
from tests.support.provider import (
    SECRET,
    SESSION_SECONDS,
    Issuer,
    managed_broker,
    slow_network,
    unsigned_token,
)
from tests.support.server import Client


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    need(not missing_tools(), missing_tools())
    broker = managed_broker(tmp_path_factory.mktemp("managed"))
    broker.start()
    broker.admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
    yield broker
    broker.stop(signal.SIGKILL)


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Issuer(seconds=2 * SESSION_SECONDS) as running:
        yield running


@pytest.fixture
def one_basket(tmp_path):
    return write_events(tmp_path / "events.jsonl", shop_for("xy"))


def with_tokens(broker, *flags, cluster="lkc-1"):
    return [
        *("--broker", broker.oauth, "--security-protocol", "SASL_PLAINTEXT"),
        *("--sasl-mechanism", "OAUTHBEARER", "--sasl-extension", f"logicalCluster={cluster}"),
        *flags,
    ]


def from_issuer(url, scope="profile kafka"):
    return "--oauth-token-url", url, "--sasl-username", "shop", "--oauth-scope", scope


def create(broker, topic, partitions=1, config=None):
    broker.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
    eventually(lambda: topic in broker.admin.list_topics(timeout=60).topics)


def config_of(broker, topic):
    (future,) = broker.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in future.result().items()}


@pytest.mark.thorough
def test_a_worker_outlives_its_tokens_and_their_issuer(managed, issuer, nextevent, tmp_path):
    # Variables that Faust would read, as a container might have them.
    stray = {
        "APP_VERSION": "1.4.2",
        "BROKER_URL": "amqp://127.0.0.1:1",
        "TIMEZONE": "Europe/Paris",
        "WEB_PORT": "tcp://127.0.0.1:1",
        "FAUST_WEB_PORT": "tcp://127.0.0.1:1",
        "DJANGO_SETTINGS_MODULE": "shop.settings",
    }
    with Cluster(managed, tmp_path, partitions=2) as cluster:
        cluster.flags += with_tokens(managed, *from_issuer(issuer.url))
        worker = cluster.start("a", environment=os.environ | stray)
        eventually(worker.is_ready)
        producer_baskets = []

        def shop_until(condition):
            def shop():
                producer_baskets.append(name := f"b{len(producer_baskets)}")
                cluster.send(shop_for("xy", name, f"s{len(producer_baskets) % 5}"))
                return condition()

            eventually(shop, every=0.2)

        # The API's producer connects now, and is used again when its session is long over.
        api = Client(worker.port)
        api.post(shop_for("xy", "first"))
        tokens = len(issuer.issued)
        shop_until(lambda: len(issuer.issued) >= tokens + 3)
        issuer.is_down = True
        expired_at = time.monotonic() + issuer.seconds + 1
        shop_until(lambda: issuer.refused and time.monotonic() > expired_at)
        issuer.is_down = False
        baskets = [*producer_baskets, "first", "last"]
        cluster.await_handled(3 * (len(baskets) - 1))
        eventually(worker.is_ready)
        api.post(shop_for("xy", "last"))
        cluster.await_handled(3 * len(baskets))

        assert sorted(each["basket"] for each in cluster.records("accuracy")) == sorted(baskets)
        lists = [each["id"] for each in cluster.records("recommendations")]
        assert len(set(lists)) == len(lists) >= 2 * len(baskets)
        assert worker.stop() == 0
        log = worker.log.read_text()
        assert worker.logged("could not get a token")
        assert not [secret for secret in (SECRET, *issuer.issued) if secret in log]
        assert "2 steps" in nextevent("tail", "accuracy", "--no-follow", *cluster.flags).out
        # A join whose answer was cut off by the outage leaves a member until its session ends.
        groups = partial(managed.admin.describe_consumer_groups, [cluster.prefix])
        eventually(lambda: not groups()[cluster.prefix].result().members)
        reset = nextevent("reset", "--yes", "--backup", tmp_path / "backup", *cluster.flags)
        assert reset.status == 0, reset.err
        assert nextevent("restore", tmp_path / "backup", *cluster.flags).status == 0


def test_a_token_file_is_read_again(managed, nextevent, tmp_path, one_basket):
    path = tmp_path / "token"
    flags = with_tokens(managed, "--oauth-token-file", path, "--prefix", "filed")
    path.write_text(expired := unsigned_token(-5))
    line = nextevent.refusal("publish", one_basket, *flags)
    assert "refused the token" in line
    assert "invalid_token" in line
    assert expired not in line
    path.write_text(unsigned_token(600) + "\n")
    eventually(lambda: nextevent("publish", one_basket, *flags).status == 0, every=0.5)
    assert len(Cluster(managed, tmp_path, prefix="filed").read("events")) == 3


def test_an_admin_client_outlives_its_session(managed, tmp_path):
    (path := tmp_path / "token").write_text(unsigned_token(600))
    security = SecuritySettings(
        security_protocol="SASL_PLAINTEXT",
        sasl_mechanism="OAUTHBEARER",
        oauth_token_file=str(path),
        sasl_extension=("logicalCluster=lkc-1",),
    )

    async def brokers_later():
        async with Connection(KafkaSettings(broker=managed.oauth), security).admin() as admin:
            await admin.describe_cluster()
            await asyncio.sleep(SESSION_SECONDS + 0.2)
            return (await admin.describe_cluster())["brokers"]

    assert len(asyncio.run(brokers_later())) == 1


def test_mistakes_with_tokens_are_told_apart(managed, issuer, nextevent, monkeypatch, tmp_path):
    def refusal(*flags, **options):
        return nextevent.refusal("tail", *with_tokens(managed, *flags, **options))

    url = issuer.url
    assert "insufficient_scope" in refusal(*from_issuer(url, "profile"))
    assert "no such cluster" in refusal(*from_issuer(url), cluster="lkc-2")
    assert "no access token" in refusal(*from_issuer(url.replace("token", "login")))
    assert "answered 302" in refusal(*from_issuer(url.replace("token", "moved")))
    assert "cannot be reached" in refusal(*from_issuer(url.replace("http", "https")))
    assert "needs a login" in refusal("--oauth-token-url", url)
    assert "needs one of" in refusal()
    assert "No such file" in refusal("--oauth-token-file", tmp_path / "gone")
    assert "needs --sasl-mechanism" in refusal(*from_issuer(url), "--sasl-mechanism", "PLAIN")
    monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", "wrong-horse")
    line = refusal(*from_issuer(url, "kafka"))
    assert "answered 401 (invalid_client)" in line
    assert "horse" not in line


def test_the_largest_baskets_are_merged_within_a_providers_limits(managed, tmp_path):
    draw = random.Random(1)
    # Names of the greatest length. One event holds 1,000 of them, and one basket 2,000.
    items = ["".join(map(chr, draw.choices(range(35, 91), k=256))) for _ in range(2000)]
    sent = [close(f"b{n}", "guest", items=items[:1000], backfill=True) for n in range(40)]
    sent += [add(item, "open", "guest", backfill=True) for item in items]
    sent.append(event("subjects-merged", "guest", into="gus"))
    with Cluster(managed, tmp_path, partitions=2) as cluster:
        # From another partition, so that 10 MB must be handed over.
        assert home_partition("guest", 2) != home_partition("gus", 2)
        worker = cluster.start("a", "--compression", "none")
        eventually(worker.is_ready)
        assert "refused" not in worker.log.read_text()
        assert config_of(managed, f"{cluster.prefix}.handovers")["max.message.bytes"] == "8388608"
        cluster.send(sent)
        cluster.await_handled(len(sent))
        assert [each["detail"] for each in cluster.records("rejected")] == []

        def merged():
            worker.is_ready()
            status, body = worker.get("/v1/subjects/gus")
            return status == 200 and '"open"' in body and json.loads(body)

        gus = eventually(merged, every=0.5)
        assert [each["items"] for each in gus["baskets"]] == [items[:1000]] * 40
        assert [len(each["quantities"]) for each in gus["open_baskets"]] == [2000]


def test_settings_that_a_provider_forbids_are_left_out_and_named(managed, nextevent, one_basket):
    result = nextevent("publish", one_basket, "--broker", managed.address, "--prefix", "serverless")
    assert result.status == 0, result.err
    assert "segment.bytes is not configurable" in result.err
    assert "what is erased may stay" in result.err
    config = config_of(managed, "serverless.changelog")
    assert (config["cleanup.policy"], config["max.message.bytes"]) == ("compact", "8388608")
    assert config_of(managed, "serverless.manifest")["retention.ms"] == "-1"

    result = nextevent("publish", one_basket, "--broker", managed.address, "--prefix", "weekly")
    assert result.status == 0, result.err
    assert "New topics get 604800000" in result.err
    config = config_of(managed, "weekly.rows")
    assert (config["max.compaction.lag.ms"], config["segment.bytes"]) == ("604800000", "134217728")


def test_thirty_partitions_fit_a_serverless_clusters_quota(managed, nextevent, one_basket):
    flags = "--broker", managed.address, "--prefix", "serverless-30", "--partitions", 30
    result = nextevent("publish", one_basket, *flags)
    assert result.status == 0, result.err


def test_the_brokers_reason_for_a_refusal_is_passed_on(managed, nextevent, one_basket):
    flags = "publish", one_basket, "--broker", managed.address, "--prefix"
    line = nextevent.refusal(*flags, "wide", "--partitions", 33)
    assert "room for 32 partitions" in line
    assert "just created: wide.catalogue, wide.manifest" in line
    assert "only 1 broker" in nextevent.refusal(*flags, "deep", "--replication", 3)


@pytest.mark.parametrize(
    ("role", "partitions", "config", "cause", "cure"),
    [
        ("rows", 4, {}, "cleanup.policy=delete", "cleanup.policy=compact"),
        ("catalogue", 1, {}, "retention.ms=604800000", "cleanup.policy=compact"),
        ("changelog", 4, {"cleanup.policy": "compact,delete"}, "compact,delete", "=compact."),
        ("rows", 4, {"retention.ms": -1, "retention.bytes": 10**6}, "retention.bytes", "=compact."),
        ("manifest", 3, {"retention.ms": -1}, "3 partitions", "with 1 partition"),
        ("learned", 4, {"cleanup.policy": "compact"}, "=compact", "cleanup.policy=delete"),
        ("accuracy", 1, {"max.message.bytes": 10**5}, "max.message.bytes=100000", "8388608"),
    ],
)
def test_an_unfit_topic_is_refused_before_any_is_made(
    managed, nextevent, tmp_path, one_basket, role, partitions, config, cause, cure
):
    cluster = Cluster(managed, tmp_path)
    create(managed, topic := f"{cluster.prefix}.{role}", partitions, config)
    line = nextevent.refusal("publish", one_basket, *cluster.flags)
    assert [part for part in (f"{topic} has", cause, cure) if part not in line] == []
    topics = managed.admin.list_topics(timeout=60).topics
    assert [each for each in topics if each.startswith(cluster.prefix)] == [topic]


def test_a_topic_that_only_may_fail_gets_a_warning(managed, nextevent, one_basket):
    create(managed, "risky.events", 1, {"cleanup.policy": "compact"})
    create(managed, "risky.changelog", 1, {"cleanup.policy": "compact"})
    create(managed, "risky.manifest")
    create(managed, "risky.totals")
    result = nextevent("publish", one_basket, "--broker", managed.address, "--prefix", "risky")
    assert result.status == 0
    for warning in (
        "risky.events has cleanup.policy=compact",
        "risky.changelog has max.message.bytes=1048588",
        "risky.manifest has cleanup.policy=delete and retention.ms=604800000",
        "risky.totals has cleanup.policy=delete",
    ):
        assert warning in result.err


def test_a_rate_is_not_held_back_by_the_round_trip(managed, nextevent, tmp_path):
    """At 1,000 a second, a send for each 5 events would make 200 round trips."""
    path = write_events(tmp_path / "e.jsonl", [add(f"i{n}") for n in range(1000)])
    with slow_network(managed.proxy_port, managed.far_port, round_trip=0.04) as address:
        result = nextevent.json(
            "publish", path, "--rate", 1000, "--broker", address, "--prefix", "far"
        )
    assert result["events"] == 1000
    records = Cluster(managed, tmp_path, prefix="far").read("events")
    assert [json.loads(each.value())["item"] for each in records] == [f"i{n}" for n in range(1000)]
    # The records of one send share a timestamp. A busy machine only makes for fewer sends.
    assert 1 < len({each.timestamp() for each in records}) <= 27
