"""Tokens and certificates, with no broker."""

import asyncio
import base64
import hashlib
import hmac
import ssl
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nextevent.errors import InputError, SettingsError
from nextevent.runtime.kafka.client.diagnosis import diagnose
from nextevent.runtime.kafka.client.security import security_options
from nextevent.runtime.kafka.client.tokens import NoTokenError, Token, TokenProvider, from_aws
from nextevent.settings import SecuritySettings


def test_a_token_is_renewed_halfway_and_serves_while_its_issuer_is_down():
    now = 0
    asked = []

    def fetch():
        asked.append(now)
        if 100 <= now < 200:
            raise SettingsError("It is down.")
        return Token(f"from-{now}", 100)

    provider = TokenProvider(fetch, {}, lambda: now)

    def token_at(time):
        nonlocal now
        now = time
        return asyncio.run(provider.token())

    times = 0, 49, 50, 100, 100.5, 149
    assert [token_at(time) for time in times] == ["from-0"] * 2 + ["from-50"] * 4
    with pytest.raises(NoTokenError, match="It is down"):
        token_at(150)
    assert token_at(200) == token_at(210) == "from-200"
    provider.note_refusal()
    assert token_at(211) == "from-211"
    assert asked == [0, 50, 100, 149, 150, 200, 211]


@pytest.fixture
def made_up_aws(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("broker", "given", "region"),
    [
        ("b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", None, "eu-west-1"),
        ("boot-abc123.c1.kafka-serverless.us-east-2.amazonaws.com:9098", None, "us-east-2"),
        ("kafka.example:9098", "ap-south-1", "ap-south-1"),
    ],
)
def test_an_msk_token_is_a_url_signed_for_the_brokers_region(made_up_aws, broker, given, region):
    """It connects to nothing. The signature is worked out here, by AWS's Signature Version 4."""
    security = SecuritySettings(sasl_mechanism="AWS_MSK_IAM", aws_region=given)
    options = security_options(broker, security)
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    token = asyncio.run(options["sasl_oauth_token_provider"].token())
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = dict(parse_qsl(url.query))
    signature = query.pop("X-Amz-Signature")
    del query["User-Agent"]
    assert query["Action"] == "kafka-cluster:Connect"

    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()

    scope = [query["X-Amz-Date"][:8], region, "kafka-cluster", "aws4_request"]
    canonical = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{canonical}\nhost:kafka.{region}.amazonaws.com\n\nhost\n{digest('')}"
    signed = "\n".join(["AWS4-HMAC-SHA256", query["X-Amz-Date"], "/".join(scope), digest(request)])
    key = b"AWS4made-up-secret"
    for part in (*scope, signed):
        key = hmac.digest(key, part.encode(), "sha256")
    assert signature == key.hex()


def test_msk_names_what_is_missing(made_up_aws, monkeypatch):
    with pytest.raises(SettingsError, match="--aws-region"):
        security_options("kafka.example:9098", SecuritySettings(sasl_mechanism="AWS_MSK_IAM"))
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", None)
    with pytest.raises(InputError, match=r"nextevent\[aws\]"):
        from_aws("eu-west-1")


def write_home_made_certificates(folder):
    """As a few lines of `openssl` make them: with no key usage and no key identifiers."""
    key = ec.generate_private_key(ec.SECP256R1())
    own_key = ec.generate_private_key(ec.SECP256R1())

    def certificate(name, public_key, extension):
        now = datetime.now(UTC)
        names = [x509.Name.from_rfc4514_string(f"CN={each}") for each in ("authority", name)]
        draft = x509.CertificateBuilder(
            *names, public_key, x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
        )
        signed = draft.add_extension(extension, critical=False).sign(key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    authority = certificate("authority", key.public_key(), x509.BasicConstraints(True, None))
    host = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    private = own_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(authority)
    (folder / "broker.pem").write_bytes(private + certificate("broker", own_key.public_key(), host))


def test_strict_checks_are_named_and_can_be_skipped(tmp_path, monkeypatch):
    create = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    if sys.version_info < (3, 13):
        monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    write_home_made_certificates(tmp_path)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(tmp_path / "broker.pem")

    async def diagnosis(host, **flags):
        server = await asyncio.start_server(lambda _, w: w.close(), "127.0.0.1", 0, ssl=served)
        try:
            address = f"{host}:{server.sockets[0].getsockname()[1]}"
            return await diagnose(
                address, SecuritySettings(tls_ca=str(tmp_path / "ca.pem"), **flags)
            )
        finally:
            server.close()

    assert "--tls-lenient" in asyncio.run(diagnosis("localhost"))
    # Past the handshake, it finds that this server is no broker.
    assert "not as Kafka" in asyncio.run(diagnosis("localhost", tls_lenient=True))
    assert "name that it was issued for" in asyncio.run(diagnosis("127.0.0.1", tls_lenient=True))
    assert "--tls-lenient" not in asyncio.run(diagnosis("127.0.0.1"))
