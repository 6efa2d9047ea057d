import asyncio
import os
import signal

import pytest
import trustme
import uvloop
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from deploy.kafka.broker import Broker, free_port, missing_tools
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.settings import Settings
from tests.support.cluster import Cluster
from tests.support.commands import eventually, write_events
from tests.support.events import shop_for
from tests.support.forked import fork
from tests.support.needs import need

PASSWORD = "correct-horse-battery"
LOGIN = "org.apache.kafka.common.security.{}LoginModule required{};"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker that wants a client certificate on one port, and a login on two others."""
    need(not missing_tools(), missing_tools())
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    for name in ("broker", "client"):
        issued = authority.issue_cert("127.0.0.1", common_name=name)
        key = load_pem_private_key(issued.private_key_pem.bytes(), None)
        # Java reads keys as PKCS #8 only.
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    (folder / "password").write_text(PASSWORD + "\n")

    ports = {name: free_port() for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
    }
    for listener in ("sasl_ssl", "sasl_plaintext"):
        for mechanism in MECHANISMS:
            plain = LOGIN.format("plain.Plain", f' user_shop="{PASSWORD}"')
            login = plain if mechanism == "PLAIN" else LOGIN.format("scram.Scram", "")
            properties[f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"] = login
    users = [f"--add-scram={name}=[name=shop,password={PASSWORD}]" for name in MECHANISMS[1:]]
    broker = Broker(folder / "broker", None, properties, ports, users)
    broker.start()
    broker.folder, broker.ports = folder, ports
    yield broker
    broker.stop(signal.SIGKILL)


def way_in(broker, listener, *flags):
    address = f"127.0.0.1:{broker.ports[listener]}"
    return ["--broker", address, "--tls-ca", broker.folder / "ca.pem", *flags]


@pytest.mark.parametrize(
    "way",
    [
        "certificate",
        "SCRAM-SHA-256",
        *(pytest.param(e, marks=pytest.mark.thorough) for e in ("PLAIN", "SCRAM-SHA-512")),
        "unencrypted",
    ],
)
def test_every_command_works_through_a_secured_listener(
    secure, nextevent, tmp_path, monkeypatch, way
):
    login = "--sasl-username", "shop", "--sasl-password-file", secure.folder / "password"
    if way == "certificate":
        flags = way_in(secure, "SSL", "--tls-cert", secure.folder / "client.pem")
    elif way == "unencrypted":
        monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", PASSWORD)
        flags = way_in(
            secure, "SASL_PLAINTEXT", *login[:2], "--security-protocol", "SASL_PLAINTEXT"
        )
    else:
        flags = way_in(secure, "SASL_SSL", *login, "--sasl-mechanism", way)
    with Cluster(secure, tmp_path, partitions=1, launch=fork) as cluster:
        cluster.flags += flags
        worker = cluster.start("a", environment=os.environ)
        nextevent.json(
            "publish", write_events(tmp_path / "e.jsonl", shop_for("xy")), *cluster.flags
        )
        eventually(worker.is_ready)
        cluster.await_handled(3)
        assert "2 steps" in nextevent("tail", "accuracy", "--no-follow", *cluster.flags).out
        assert worker.stop() == 0
        assert PASSWORD not in worker.log.read_text()
        assert (
            nextevent("reset", "--yes", "--backup", tmp_path / "backup", *cluster.flags).status == 0
        )


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_closing_a_connection_does_not_wait_for_the_broker(secure, run):
    settings = Settings().changed(
        broker=f"127.0.0.1:{secure.ports['SSL']}",
        tls_ca=str(secure.folder / "ca.pem"),
        tls_cert=str(secure.folder / "client.pem"),
    )

    async def connect_and_close():
        async with Connection(settings.kafka, settings.security).admin() as admin:
            await admin.describe_cluster()
            secure.process.send_signal(signal.SIGSTOP)
            closing = asyncio.ensure_future(admin.close())
            for _ in range(100):
                await asyncio.sleep(0)
            was_closed = closing.done()
            secure.process.send_signal(signal.SIGCONT)
            await closing
        return was_closed

    assert run(connect_and_close())


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_wrong_password_is_refused_without_being_shown(secure, nextevent, monkeypatch, mechanism):
    monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", "wrong-horse")
    flags = way_in(secure, "SASL_SSL", "--sasl-username", "shop", "--sasl-mechanism", mechanism)
    line = nextevent.refusal("tail", *flags)
    assert f"refused the {mechanism} login of 'shop'" in line
    assert "horse" not in line


def test_other_mistakes_are_told_apart(secure, nextevent):
    def refusal(listener, *flags):
        return nextevent.refusal("tail", *way_in(secure, listener, *flags))

    assert "not trusted" in refusal("SSL", "--tls-ca", secure.folder / "stranger.pem")
    assert "--tls-cert" in refusal("SSL")
    assert "not as Kafka over PLAINTEXT" in refusal("SSL", "--security-protocol", "PLAINTEXT")
    assert "needs a login" in refusal("SASL_SSL", "--sasl-username", "shop")
    assert "No such file" in refusal("SSL", "--tls-ca", secure.folder / "gone.pem")


def test_a_password_is_not_sent_in_the_clear_by_omission(secure, nextevent, monkeypatch):
    monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", PASSWORD)
    address = f"127.0.0.1:{secure.ports['SASL_PLAINTEXT']}"
    assert "over SASL_SSL" in nextevent.refusal(
        "tail", "--broker", address, "--sasl-username", "shop"
    )
