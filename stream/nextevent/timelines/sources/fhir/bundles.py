"""FHIR Bundles: their entries in the order in which to apply them, and what each is known by.

A bad entry spoils no other. A record's name is its type and id, with no server's address, so that
a bulk export, a search and a notification all speak of the same record.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from nextevent.core.events import Refusal
from nextevent.io.feeds.fields import malformed
from nextevent.io.format import Fields
from nextevent.timelines.sources.fhir.resources import (
    CATEGORIES,
    Concept,
    Identifier,
    Reference,
    Resource,
    time_of,
    version_number,
)
from nextevent.timelines.sources.findings import Term, digest, term_of

CURE = "Send FHIR R4."
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_TYPE_IN_REFERENCE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)(?:/[^/]+)?$")
_LONGEST_CHAIN = 16
_FROM_A_SERVERS_LOG = "history", "subscription-notification"
_NOTIFICATIONS = "handshake", "heartbeat", "event-notification", "query-status", "query-event"


class NotAPatientError(Exception):
    """A reference is to something else that can be a subject, such as a Group or a Device."""


class _Request(Struct):
    method: str = ""
    url: str = ""


class _Response(Struct, rename="camel"):
    status: str = ""
    etag: str = ""
    location: str = ""
    last_modified: str | None = None


class Entry(Struct, rename="camel"):
    full_url: str = ""
    resource: Fields = {}
    request: _Request = field(default_factory=_Request)
    response: _Response = field(default_factory=_Response)

    @property
    def resource_type(self) -> str:
        given = self.resource.get("resourceType")
        return given if isinstance(given, str) else ""

    @property
    def target(self) -> tuple[str, str]:
        """The type and id that its request names. The id is empty if a search stands for it."""
        path, search, _ = (self.request.url or self.full_url).partition("?")
        steps = path.partition("/_history/")[0].strip("/").rsplit("/", 2)
        return (steps[-1], "") if search or len(steps) < 2 else (steps[-2], steps[-1])

    @property
    def server(self) -> str | None:
        """The base of its full URL, if that is a server's address for an event."""
        base, *rest = self.full_url.partition("/_history/")[0].rsplit("/", 2)
        return base if base.startswith("http") and rest and rest[0] in CATEGORIES else None

    @property
    def has_failed(self) -> bool:
        """410 is a server's word for a resource that has been deleted."""
        status = self.response.status
        return status.startswith(("4", "5")) and not status.startswith("410")

    @property
    def version_of_deletion(self) -> int:
        tag = self.response.etag.removeprefix("W/").strip('"')
        urls = self.response.location, self.request.url, self.full_url
        given = [tag, *(url.partition("/_history/")[2] for url in urls)]
        if number := next(filter(None, map(version_number, given)), None):
            return number
        # A server whose versions are not numbers has its resources ordered by time.
        return max(0, time_of(self.response.last_modified) or 0) if any(given) else 0


class _Bundle(Struct):
    type: Any = None
    entry: list[Any] = []


class Export:
    """What the files of one reading say of each other. It stays empty on a stream."""

    def __init__(self) -> None:
        self.medications: dict[str, Term] = {}
        """By id."""
        self.servers: set[str] = set()
        """Two at most, which is enough to know that there are several."""
        self.deleted: set[tuple[str, str]] = set()
        """The types and ids that a DELETE names."""
        self._successors: dict[str, str] = {}
        """By the id of a Patient that was replaced."""

    def survivor_of(self, patient: str) -> str:
        """Files come in no order, so their resources go straight to the Patient that remains."""
        for _ in range(_LONGEST_CHAIN):
            patient = self._successors.get(patient, patient)
        return patient

    def note(self, bundle: "Bundle") -> None:
        for entry in bundle.entries():
            if len(self.servers) < 2 and (server := entry.server):
                self.servers.add(server)
            if entry.request.method == "DELETE":
                self.deleted.add(entry.target)
            elif entry.resource_type == "Patient":
                with suppress(msgspec.ValidationError):
                    self._successors |= bundle.merges_in(resource_in(entry))
            name = entry.resource.get("id")
            if entry.resource_type == "Medication" and isinstance(name, str):
                term = bundle.term_in(entry.resource.get("code"))
                if isinstance(term, Term):
                    self.medications[name] = term


class Bundle:
    """A resource that comes alone is read as a Bundle of one."""

    def __init__(self, record: Fields, export: Export, outer: "Bundle | None" = None) -> None:
        """Raises `msgspec.ValidationError`."""
        if record.get("resourceType") == "Bundle":
            given = msgspec.convert(record, _Bundle)
        else:
            given = _Bundle(entry=[{"resource": record}])
        self._export = export
        self._is_log = given.type in _FROM_A_SERVERS_LOG
        self._terms: dict[int, Term | Refusal | None] = outer._terms if outer else {}
        self.notification = _notification_in(given.entry[0]) if given.entry else None
        """Its type, if the Bundle is a Subscription's notification."""
        self.written = given.entry
        """Its entries in the order in which to apply them. Each is an `Entry`, if it is sound."""
        if self.notification:
            self.written = given.entry[1:]
        elif given.type == "history":
            # A history lists the newest first, and of equal versions the last to arrive stands.
            self.written = given.entry[::-1]

        by_url = {}
        by_id = {}
        servers = set(export.servers)
        for entry in self.entries():
            by_id[f"{entry.resource_type}/{entry.resource.get('id')}"] = entry.resource
            by_url[entry.full_url] = entry.resource
            servers.add(entry.server or "")
        by_url.pop("", None)
        self._resources: ChainMap[str, Fields] = ChainMap(by_url | by_id)
        if outer:
            self._resources.maps += outer._resources.maps
        self._has_several_servers = len(servers - {""}) > 1

    def entries(self) -> Iterator[Entry]:
        """Those that are sound."""
        for entry in self.written:
            with suppress(msgspec.ValidationError):
                yield msgspec.convert(entry, Entry)

    def id_in(self, reference: str) -> str | None:
        """The same for Patient/7, its full URL, any of its versions, and a Bundle's name for it."""
        if reference.startswith("#"):  # Any number of resources may contain one of this name.
            return None
        if isinstance(found := self._resources.get(reference, {}).get("id"), str):
            return found
        return last_step(reference)

    def patient_in(self, whose: Reference, resource: Resource) -> str | None:
        """None if it refers to nobody. Raises `NotAPatientError`, as for a Group.

        A patient who has no id here is known by an identifier, in the form of a search for it.
        """
        reference, identifiers = whose.reference, [whose.identifier] if whose.identifier else []
        if reference.startswith("#"):
            found = next((e for e in resource.contained if f"#{e.get('id')}" == reference), {})
            identifiers += msgspec.convert(found.get("identifier", []), list[Identifier])
        else:
            found = self._resources.get(reference, {})
        path, search, _ = reference.partition("/_history/")[0].partition("?")
        named = _TYPE_IN_REFERENCE.search(path[-200:]) if search or "/" in path else None
        given = found.get("resourceType") or (named and named[1]) or last_step(whose.type)
        if given not in (None, "Patient"):
            raise NotAPatientError
        if reference and not reference.startswith("#"):
            return self.id_in(reference)
        known = (each for each in identifiers if each.system and each.value)
        return next((f"Patient?identifier={each.system}|{each.value}" for each in known), None)

    def merges_in(self, patient: Resource) -> dict[str, str]:
        """By the id of each Patient that its links show to be replaced: the one that remains."""
        merges: dict[str, str] = {}
        for link in patient.link:
            with suppress(NotAPatientError):
                other = self.patient_in(link.other, patient)
                if other and patient.id and other != patient.id:
                    ways = {"replaced-by": {patient.id: other}, "replaces": {other: patient.id}}
                    merges |= ways.get(link.type, {})
        return merges

    def record_name(self, entry: Entry, resource_type: str, name: str) -> str:
        server = entry.server if self._has_several_servers else None
        return f"{resource_type}/{name}" + (f"@{digest(server)}" if server else "")

    def identity(self, entry: Entry, resource: Resource) -> tuple[str | None, int | None]:
        """Its name and version as a record.

        An id that no server vouches for gets no version, which keeps it to its patient.
        """
        if not resource.id:
            return None, None
        is_unique = (
            (not entry.full_url and resource.version)
            or (
                not entry.full_url and (resource.resource_type, resource.id) in self._export.deleted
            )
            or self._is_log
            or entry.request.method == "PUT"
            or _UUID.fullmatch(resource.id)
            or (entry.server and (resource.version or self._has_several_servers))
        )
        name = self.record_name(entry, resource.resource_type, resource.id)
        return name, resource.version if is_unique else None

    def medication_of(self, resource: Resource) -> Term | Refusal | None:
        """The reference itself stands in for a Medication that is nowhere to be found."""
        if not (given := resource.medication_reference):
            return None
        reference = given.reference
        within = {f"#{each.get('id')}": each for each in resource.contained}
        found = within.get(reference) or self._resources.get(reference, {})
        if "code" in found:
            return self.term_in(found["code"])
        if exported := self._export.medications.get(last_step(reference) or ""):
            return exported
        return term_of([("", "" if reference.startswith("#") else reference)], None, given.display)

    def term_in(self, code: object) -> Term | Refusal | None:
        """Each code is read once, since it may be long and every entry may refer to it."""
        # The record holds on to its codes, so no two have one identity.
        if id(code) not in self._terms:
            try:
                self._terms[id(code)] = msgspec.convert(code, Concept).term
            except msgspec.ValidationError as error:
                self._terms[id(code)] = malformed(error, CURE)
        return self._terms[id(code)]


def resource_in(entry: Entry) -> Resource:
    resource = msgspec.convert(entry.resource, Resource)
    resource.id = resource.id or last_step(entry.full_url)
    return resource


def last_step(url: str) -> str | None:
    """The id in a URL. A search is kept whole."""
    path = url.partition("/_history/")[0].removeprefix("urn:uuid:")
    return (path if "?" in path else path.rpartition("/")[2]) or None


def _notification_in(first_entry: object) -> str | None:
    """R4B and R5 open a notification with a SubscriptionStatus, and R4 with Parameters."""
    match first_entry:
        case {"resource": {"resourceType": "SubscriptionStatus", "type": given}}:
            types = [given]
        case {"resource": {"resourceType": "Parameters", "parameter": list(parameters)}}:
            named = (each for each in parameters if isinstance(each, dict))
            types = [each.get("valueCode") for each in named if each.get("name") == "type"]
        case _:
            return None
    return next((each for each in _NOTIFICATIONS if each in types), None)
