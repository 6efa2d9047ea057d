"""Signing in to the broker, with TLS and SASL.

A password or a token is never sent unencrypted unless --security-protocol asks for that, and never
appears in a message.
"""

import re
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any

from nextevent.errors import SettingsError
from nextevent.runtime.kafka.client import tokens
from nextevent.settings import SecuritySettings
from nextevent.settings.loading import read_secret

WITH_TOKENS = ("OAUTHBEARER", "AWS_MSK_IAM")
_MSK_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com\b")


def protocol_of(security: SecuritySettings) -> str:
    # Encrypted unless asked otherwise, so that no password travels in the clear by omission.
    if security.security_protocol:
        return security.security_protocol
    if security.sasl_username or security.sasl_mechanism in WITH_TOKENS:
        return "SASL_SSL"
    return "SSL" if security.tls_ca or security.tls_cert else "PLAINTEXT"


def security_options(broker: str, security: SecuritySettings) -> dict[str, Any]:
    """aiokafka's options for signing in. Raises SettingsError for a bad file or a missing login."""
    has_token_source = security.oauth_token_url or security.oauth_token_file
    if has_token_source and security.sasl_mechanism != "OAUTHBEARER":
        raise SettingsError("A token's URL or file needs --sasl-mechanism OAUTHBEARER.")
    protocol = protocol_of(security)
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        options["ssl_context"] = tls_context(security)
    if protocol.startswith("SASL") and security.sasl_mechanism in WITH_TOKENS:
        options["sasl_mechanism"] = "OAUTHBEARER"
        options["sasl_oauth_token_provider"] = _token_provider(broker, security)
    elif protocol.startswith("SASL"):
        options["sasl_mechanism"] = security.sasl_mechanism
        options["sasl_plain_username"], options["sasl_plain_password"] = _login(security, protocol)
    return options


def _login(security: SecuritySettings, wanted_by: str) -> tuple[str, str]:
    password = read_secret("sasl_password", security.sasl_password_file)
    if not (security.sasl_username and password):
        raise SettingsError(
            f"{wanted_by} needs a login. Give --sasl-username, and NEXTEVENT_SASL_PASSWORD "
            "or --sasl-password-file."
        )
    return security.sasl_username, password


@cache
def _token_provider(broker: str, security: SecuritySettings) -> tokens.TokenProvider:
    extensions = dict(each.split("=", 1) for each in security.sasl_extension)
    return tokens.TokenProvider(_token_source(broker, security), extensions)


def _token_source(broker: str, security: SecuritySettings) -> Callable[[], tokens.Token]:
    url = security.oauth_token_url
    path = security.oauth_token_file
    if security.sasl_mechanism == "AWS_MSK_IAM":
        region = security.aws_region or next(iter(_MSK_HOST.findall(broker)), "")
        if not region:
            raise SettingsError(f"{broker} does not name its AWS region. Give --aws-region.")
        return lambda: tokens.from_aws(region)
    if path and not url:
        return lambda: tokens.from_file(path)
    if url and not path:
        # The issuer's authority is often a public one where the broker's is private.
        tls = _new_tls_context(security)
        tls.load_default_certs()
        # The secret is read each time, so that it can be changed under a running worker.
        return lambda: tokens.from_endpoint(
            url, *_login(security, "--oauth-token-url"), security.oauth_scope, tls
        )
    raise SettingsError("OAUTHBEARER needs one of --oauth-token-url and --oauth-token-file.")


def _new_tls_context(security: SecuritySettings) -> ssl.SSLContext:
    place = f"--tls-ca {security.tls_ca}"
    try:
        context = ssl.create_default_context(cafile=security.tls_ca)
        if security.tls_cert:
            place = f"--tls-cert {security.tls_cert} or its --tls-key"
            context.load_cert_chain(security.tls_cert, security.tls_key, password=lambda: "")
    except OSError as error:
        cause = "It cannot be parsed" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"{place}: {cause}. Give an unencrypted PEM file.") from None
    if security.tls_lenient:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


tls_context = cache(_new_tls_context)
