"""Tells a person why a client could not connect, and what to try. It names no password or token."""

import asyncio
import ssl
from urllib.parse import urlsplit

from aiokafka import errors
from aiokafka.conn import create_conn
from msgspec.structs import replace

from nextevent.runtime.kafka.client.security import (
    WITH_TOKENS,
    protocol_of,
    security_options,
    tls_context,
)
from nextevent.runtime.kafka.client.tokens import NoTokenError
from nextevent.settings import SecuritySettings

_PROBE_SECONDS = 3


async def diagnose(broker: str, security: SecuritySettings) -> str:
    """May wait a few seconds for the broker.

    aiokafka's clients give one error for all failures, so this tries the first address by itself.
    """
    try:
        address = urlsplit("//" + broker.split(",")[0].strip())
        host = address.hostname or ""
        port = address.port or 9092
        await _knock(host, port, None)
    except (OSError, ValueError, OverflowError):
        return (
            f"No Kafka broker answers at {broker}. Check --broker, or start one with `make kafka`."
        )
    options = security_options(broker, security)
    try:
        # First, so that a slow token endpoint is not taken for a silent broker.
        if provider := options.get("sasl_oauth_token_provider"):
            await provider.token()
        (await asyncio.wait_for(create_conn(host, port, **options), _PROBE_SECONDS)).close()
    except NoTokenError as failure:
        return str(failure.args[0])
    except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError) as refusal:
        return f"Kafka at {broker} refused {_refused_login(security, refusal)}"
    except ssl.SSLCertVerificationError as distrust:
        cure = await _cure_for_distrust(host, port, security)
        return f"The certificate of {broker} is not trusted ({distrust.verify_message}). {cure}"
    except (OSError, errors.KafkaError):
        pass
    return (
        f"{broker} is listening, but not as Kafka over {protocol_of(security)}. "
        "Check the port, --security-protocol and any --tls-cert that it asks for."
    )


async def _knock(host: str, port: int, tls: ssl.SSLContext | None) -> None:
    """Connect, and send nothing."""
    _, writer = await asyncio.wait_for(asyncio.open_connection(host, port, ssl=tls), _PROBE_SECONDS)
    writer.transport.abort()


def _refused_login(security: SecuritySettings, refusal: Exception) -> str:
    mechanism = security.sasl_mechanism
    if mechanism not in WITH_TOKENS:
        return (
            f"the {mechanism} login of {security.sasl_username!r}. "
            "Check the password and --sasl-mechanism."
        )
    if isinstance(refusal, errors.UnsupportedSaslMechanismError):
        return f"{mechanism}, which that port does not offer. Check the port and --sasl-mechanism."
    if mechanism == "AWS_MSK_IAM":
        return f"the IAM login ({refusal.args[0]}). Check the role's policy and --aws-region."
    return (
        f"the token ({refusal.args[0]}). Check its expiry, issuer and audience, --oauth-scope and "
        "--sasl-extension."
    )


async def _cure_for_distrust(host: str, port: int, security: SecuritySettings) -> str:
    try:
        await _knock(host, port, tls_context(replace(security, tls_lenient=True)))
    except ssl.SSLCertVerificationError:
        return "Give its authority with --tls-ca, and use the name that it was issued for."
    except OSError:
        pass  # The broker's certificate passed, and it wants one of ours.
    return (
        "From 3.13 on, Python refuses certificates that depart from RFC 5280, as those of many "
        "private authorities do. Reissue it, or pass --tls-lenient, which still checks the "
        "authority, the name and the dates."
    )
