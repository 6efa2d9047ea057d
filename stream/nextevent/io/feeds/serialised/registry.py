"""Asks a schema registry for schemas, with Confluent's client.

Only the registry's own word that it has no such schema makes a record bad. Any other failure, be it
a refused password or a proxy's 404, may be cured, and so raises `RegistryError`.
"""

import ssl
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from nextevent.errors import RegistryError, SettingsError, import_extra
from nextevent.io.feeds.serialised.framing import SchemaId
from nextevent.io.feeds.serialised.schema import SchemaText
from nextevent.settings import RegistrySettings
from nextevent.settings.loading import read_secret

_TIMEOUT_SECONDS = 5
_COMPILED = "serialized"
# The registry's own codes for a subject, a version and a schema that it does not have.
_NOT_FOUND = 40401, 40402, 40403
_BUSY_OR_UNREACHED = 408, 429, 502, 503, 504
_LARGEST_ID = 2**31 - 1


class RegistryAwayError(RegistryError):
    """It gave no answer of its own, which waiting may cure."""


class Registry:
    """Creating one reads the secrets, or raises SettingsError. It asks nothing yet."""

    def __init__(self, settings: RegistrySettings) -> None:
        options = _client_options(settings)
        library = import_extra("confluent_kafka.schema_registry", "avro", "--schema-registry")
        self._url = options["url"]
        # One for each form of a schema, since a client remembers the first that it has seen.
        self._clients = {form: library.SchemaRegistryClient(options) for form in (None, _COMPILED)}

    def schema(self, schema_id: SchemaId) -> SchemaText | None:
        """Blocks. None if there is no such schema, or none that it refers to."""
        if isinstance(schema_id, int) and not 0 <= schema_id <= _LARGEST_ID:
            return None
        try:
            text = self._fetch(schema_id, None)
        except Exception as error:  # The client lets its transport's and its parser's through.
            if getattr(error, "error_code", 0) in _NOT_FOUND:
                return None
            # Any bytes can pass for a GUID. A registry that knows only numbers has no such route.
            if isinstance(schema_id, UUID) and getattr(error, "http_status_code", None) == 404:
                self.schema(_LARGEST_ID)  # Raises if the address is what is wrong.
                return None
            raise _explained(error, self._url) from None
        # Descriptors are better, since registries accept .proto text that protoc does not. But
        # many refuse the request for other kinds, and Karapace does if there are references.
        try:
            return self._fetch(schema_id, _COMPILED) if text.kind == "PROTOBUF" else text
        except Exception as error:
            if isinstance(failure := _explained(error, self._url), RegistryAwayError):
                raise failure from None
            return text

    def _fetch(self, schema_id: SchemaId, form: str | None) -> SchemaText:
        if isinstance(schema_id, int):
            found = self._clients[form].get_schema(schema_id, fmt=form)
        else:
            found = self._clients[form].get_schema_by_guid(str(schema_id), fmt=form)
        references: dict[str, str] = {}
        self._follow(found, form, references, set())
        if not isinstance(found.schema_str, str):
            raise TypeError
        return SchemaText(found.schema_type or "AVRO", found.schema_str, references)

    def _follow(self, schema: Any, form: str | None, texts: dict[str, str], met: set[str]) -> None:
        # JSON is read without its schema.
        for each in (schema.references or ()) if schema.schema_type != "JSON" else ():
            if each.name not in met:
                met.add(each.name)
                inner = self._clients[form].get_version(each.subject, each.version, True, form)
                self._follow(inner.schema, form, texts, met)
                texts[each.name] = inner.schema.schema_str


def _explained(error: Exception, url: str) -> RegistryError:
    """Never with the answer's text, which could echo a secret."""
    status = getattr(error, "http_status_code", None)
    cause = f"HTTP {status}" if status else type(error).__name__
    fault = f"gave no schema ({cause}). Check that it is running, and --schema-registry."
    if status in (401, 403):
        fault = f"refused us ({status}). Check --schema-registry-username, its password or token."
    elif "CERTIFICATE_VERIFY_FAILED" in str(error):
        fault = "has a certificate that is not trusted. Check --schema-registry-ca."
    kind = RegistryAwayError if status in (None, *_BUSY_OR_UNREACHED) else RegistryError
    return kind(f"The schema registry at {url} {fault}")


def _client_options(settings: RegistrySettings) -> dict[str, Any]:
    url = settings.schema_registry or ""
    try:
        addresses = [urlsplit(each.strip()) for each in url.split(",")]
    except ValueError:
        addresses = []
    if "@" in url:
        raise SettingsError(
            "--schema-registry holds a password, which logs would show. "
            "Use --schema-registry-username and --schema-registry-password-file."
        )
    if not addresses or not all(a.scheme in ("http", "https") and a.hostname for a in addresses):
        raise SettingsError(f"--schema-registry cannot be {url!r}. Write http://HOST:PORT.")
    # The caller retries, for as long as it takes.
    options: dict[str, Any] = {"url": url, "timeout": _TIMEOUT_SECONDS, "max.retries": 0}

    username = settings.schema_registry_username
    password = read_secret("schema_registry_password", settings.schema_registry_password_file)
    token = read_secret("schema_registry_token", settings.schema_registry_token_file)
    if bool(username) != bool(password) or (username and token):
        raise SettingsError(
            "The schema registry takes --schema-registry-username with a password, or a token. "
            "Give --schema-registry-password-file or --schema-registry-token-file accordingly."
        )
    if username:
        options["basic.auth.user.info"] = f"{username}:{password}"
    if token:
        options["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        options["bearer.auth.token"] = token
        # The client insists on these, which only Confluent Cloud's OAuth reads.
        options |= {"bearer.auth.logical.cluster": "-", "bearer.auth.identity.pool.id": "-"}
    if authorities := settings.schema_registry_ca:
        try:
            ssl.create_default_context(cafile=authorities)
        except OSError:
            raise SettingsError(
                f"{authorities}: It is no PEM file of certificates. Check --schema-registry-ca."
            ) from None
        options["ssl.ca.location"] = authorities
    return options
