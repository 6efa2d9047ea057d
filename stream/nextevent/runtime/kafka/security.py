"""TLS and SASL, and telling a person why a connection failed."""

import asyncio
import ssl
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from aiokafka import errors
from aiokafka.conn import create_conn

from nextevent.errors import SettingsError
from nextevent.settings import Settings
from nextevent.settings.loading import read_secret

_PROBE_SECONDS = 3


def _protocol(settings: Settings) -> str:
    # Encrypted unless asked otherwise, so that no password travels in the clear by omission.
    if settings.security.security_protocol:
        return settings.security.security_protocol
    if settings.security.sasl_username:
        return "SASL_SSL"
    return "SSL" if settings.security.tls_ca or settings.security.tls_cert else "PLAINTEXT"


def security_options(settings: Settings) -> dict[str, Any]:
    protocol = _protocol(settings)
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(
            settings.security.tls_ca, settings.security.tls_cert, settings.security.tls_key
        )
    if protocol.startswith("SASL"):
        password = read_secret("sasl_password", settings.security.sasl_password_file)
        if not (settings.security.sasl_username and password):
            raise SettingsError(
                f"{protocol} needs a login. Give --sasl-username, and NEXTEVENT_SASL_PASSWORD "
                "or --sasl-password-file."
            )
        options["sasl_mechanism"] = settings.security.sasl_mechanism
        options["sasl_plain_username"] = settings.security.sasl_username
        options["sasl_plain_password"] = password
    return options


@cache
def _tls_context(
    authorities: str | None, certificate: str | None, key: str | None
) -> ssl.SSLContext:
    place = f"--tls-ca {authorities}"
    try:
        context = ssl.create_default_context(cafile=authorities)
        if certificate:
            place = f"--tls-cert {certificate} or its --tls-key"
            context.load_cert_chain(certificate, key, password=lambda: "")
    except OSError as error:
        cause = "It cannot be parsed" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"{place}: {cause}. Give an unencrypted PEM file.") from None
    return context


async def diagnose(settings: Settings) -> str:
    """aiokafka's clients report all failures alike, so try the first address by itself."""
    try:
        address = urlsplit("//" + settings.kafka.broker.split(",")[0].strip())
        host, port = address.hostname or "", address.port or 9092
        _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), _PROBE_SECONDS)
        writer.transport.abort()
    except (OSError, ValueError, OverflowError):
        return (
            f"No Kafka broker answers at {settings.kafka.broker}. "
            "Check --broker, or start one with `make kafka`."
        )
    try:
        connecting = create_conn(host, port, **security_options(settings))
        (await asyncio.wait_for(connecting, _PROBE_SECONDS)).close()
    except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError):
        return (
            f"Kafka at {settings.kafka.broker} refused the {settings.security.sasl_mechanism} login of "
            f"{settings.security.sasl_username!r}. Check the password and --sasl-mechanism."
        )
    except ssl.SSLCertVerificationError as distrust:
        return (
            f"The certificate of {settings.kafka.broker} is not trusted ({distrust.verify_message}). "
            "Give its authority with --tls-ca, and use the name that it was issued for."
        )
    except (OSError, errors.KafkaError):
        pass
    return (
        f"{settings.kafka.broker} is listening, but not as Kafka over {_protocol(settings)}. "
        "Check the port, --security-protocol and any --tls-cert that it asks for."
    )
