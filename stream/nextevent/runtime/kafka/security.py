"""TLS and SASL, and telling a person why a connection failed.

A password is never sent unencrypted unless --security-protocol asks for that, and never appears in
a message.
"""

import asyncio
import ssl
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from aiokafka import errors
from aiokafka.conn import create_conn

from nextevent.errors import SettingsError
from nextevent.settings import SecuritySettings
from nextevent.settings.loading import read_secret

_PROBE_SECONDS = 3


def _protocol(security: SecuritySettings) -> str:
    # Encrypted unless asked otherwise, so that no password travels in the clear by omission.
    if security.security_protocol:
        return security.security_protocol
    if security.sasl_username:
        return "SASL_SSL"
    return "SSL" if security.tls_ca or security.tls_cert else "PLAINTEXT"


def security_options(security: SecuritySettings) -> dict[str, Any]:
    """aiokafka's options for signing in. Raises SettingsError for a bad file or a missing login."""
    protocol = _protocol(security)
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(security.tls_ca, security.tls_cert, security.tls_key)
    if protocol.startswith("SASL"):
        password = read_secret("sasl_password", security.sasl_password_file)
        if not (security.sasl_username and password):
            raise SettingsError(
                f"{protocol} needs a login. Give --sasl-username, and NEXTEVENT_SASL_PASSWORD "
                "or --sasl-password-file."
            )
        options["sasl_mechanism"] = security.sasl_mechanism
        options["sasl_plain_username"] = security.sasl_username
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


async def diagnose(broker: str, security: SecuritySettings) -> str:
    """Why a client could not connect, and what to try. May wait a few seconds for the broker.

    aiokafka's clients report all failures alike, so this tries the first address by itself.
    """
    try:
        address = urlsplit("//" + broker.split(",")[0].strip())
        host = address.hostname or ""
        port = address.port or 9092
        _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), _PROBE_SECONDS)
        writer.transport.abort()
    except (OSError, ValueError, OverflowError):
        return (
            f"No Kafka broker answers at {broker}. Check --broker, or start one with `make kafka`."
        )
    try:
        connecting = create_conn(host, port, **security_options(security))
        (await asyncio.wait_for(connecting, _PROBE_SECONDS)).close()
    except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError):
        return (
            f"Kafka at {broker} refused the {security.sasl_mechanism} login of "
            f"{security.sasl_username!r}. Check the password and --sasl-mechanism."
        )
    except ssl.SSLCertVerificationError as distrust:
        return (
            f"The certificate of {broker} is not trusted ({distrust.verify_message}). "
            "Give its authority with --tls-ca, and use the name that it was issued for."
        )
    except (OSError, errors.KafkaError):
        pass
    return (
        f"{broker} is listening, but not as Kafka over {_protocol(security)}. "
        "Check the port, --security-protocol and any --tls-cert that it asks for."
    )
