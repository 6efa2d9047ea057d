"""A CDS Hooks service: discovery, and cards for the `patient-view` hook.

The cards rest on what is stored of the patient, and on what the call has prefetched, which is used
for that call only. `fhirServer` and `fhirAuthorization` are not even parsed. So a key that is
omitted cannot be fetched, and unless the patient is stored the answer is 412: an unknown part of
the chart is never taken to be empty.
"""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from nextevent.core.events import MERGED, Decoded, Refusal
from nextevent.core.questions import Request
from nextevent.core.records import Answer
from nextevent.errors import UNREADABLE
from nextevent.io.feeds import FeedDecoder
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.records import Recommendation
from nextevent.timelines.reports.cards import card
from nextevent.timelines.reports.wording import CAUTION
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.problems import RefusedError, as_json, bad_request, owner_away

_SERVICE_ID = "next-events"
PATH = f"/cds-services/{_SERVICE_ID}"
_PATIENT = "{{context.patientId}}"
_PREFETCH = {
    "patient": f"Patient/{_PATIENT}",
    "conditions": f"Condition?patient={_PATIENT}",
    "procedures": f"Procedure?patient={_PATIENT}",
    "observations": f"Observation?patient={_PATIENT}",
    "allergies": f"AllergyIntolerance?patient={_PATIENT}",
    "immunizations": f"Immunization?patient={_PATIENT}",
    "adverseEvents": f"AdverseEvent?subject=Patient/{_PATIENT}",
    # A drug's code may be in a Medication of its own, which could not be fetched later.
    **{
        f"{kind[0].lower()}{kind[1:]}s": f"{kind}?patient={_PATIENT}&_include={kind}:medication"
        for kind in ("MedicationRequest", "MedicationAdministration", "MedicationStatement")
    },
}
_SERVICE = {
    "hook": "patient-view",
    "id": _SERVICE_ID,
    "title": "What followed in similar records",
    "description": f"Events that other patients went on to have, with their counts. {CAUTION}",
    "prefetch": _PREFETCH,
    "usageRequirements": "It never calls the FHIR server. Prefetch the chart, or feed it ahead.",
}
_RELAY_SECONDS = 2


class _Context(Struct, rename="camel"):
    patient_id: Annotated[str, Meta(pattern=r"\S")]
    user_id: str | None = None


class _Call(Struct, rename="camel"):
    hook: Literal["patient-view"]
    hook_instance: str
    context: _Context
    prefetch: dict[str, msgspec.Raw] | None = None


class _Link(Struct):
    relation: str = ""


class _Prefetched(Struct, rename="camel"):
    resource_type: str
    link: list[_Link] = []


class _Chart(Struct):
    """What a call's prefetch says of its patient."""

    events: list[PatientEvent] = []
    omitted: list[str] = []
    """The keys of discovery that the call lacks."""
    is_given: bool = False
    is_partial: bool = False
    """A search failed, or has more pages."""
    unusable: int = 0

    @property
    def stands_alone(self) -> bool:
        return self.is_given and not self.omitted

    def gaps(self) -> list[str]:
        gaps = []
        if self.is_partial:
            gaps.append("Only part of the chart came with this request.")
        if self.unusable:
            gaps.append(f"Entries of the chart that could not be used: {self.unusable:,}.")
        return gaps


_read_call = msgspec.json.Decoder(_Call).decode
_read_prefetched = msgspec.json.Decoder(_Prefetched | None).decode
_read_answer = msgspec.json.Decoder(Answer[Recommendation]).decode


async def discovery(_api: Api, _: web.Request) -> web.Response:
    return as_json({"services": [_SERVICE]})


async def patient_view(api: Api, request: web.Request) -> web.Response:
    async with api.questions.body_of(request) as body:
        try:
            call = _read_call(body)
        except UNREADABLE as error:
            raise bad_request(f"{str(error)[:200]}. Send a patient-view call.") from None
        patient = _patient_of(api, call.context)
        api.audit.note(request, Access("read", patient, user=call.context.user_id))
        if not api.shard_of(request, patient):
            owner = api.service.owner_of(patient)
            if relayed := await api.peers.ask(owner, request, body, _RELAY_SECONDS):
                return relayed
        fhir = api.decoder_of("fhir")
        async with api.decoding_thread:
            chart = await asyncio.to_thread(_chart_in, fhir, call.prefetch or {}, patient)
    return _cards(api, patient, chart)


def _patient_of(api: Api, context: _Context) -> str:
    patient = api.tidy(context.patient_id.removeprefix("Patient/"))
    most = api.settings.records.max_id_bytes
    if not 0 < len(patient.encode()) <= most:
        raise bad_request(f"Send a context.patientId of 1 to {most} bytes.")
    return patient


def _chart_in(fhir: FeedDecoder, prefetch: Mapping[str, msgspec.Raw], patient: str) -> _Chart:
    """null is a client's way to say that there is nothing. It omits what it has not looked for."""
    chart = _Chart(omitted=[key for key in _PREFETCH if key not in prefetch])
    for key, value in prefetch.items():
        try:
            head = _read_prefetched(value)
        except UNREADABLE as error:
            raise bad_request(
                f"prefetch {key[:64]!r}: {str(error)[:200]}. Send a FHIR resource, or null."
            ) from None
        if head and head.resource_type == "OperationOutcome":
            chart.is_partial = True
            continue
        chart.is_given = True
        if head:
            chart.is_partial |= any(link.relation == "next" for link in head.link)
            _take(fhir.decode(bytes(value)), patient, chart)
    return chart


def _take(decoded: Decoded | list[Decoded], patient: str, chart: _Chart) -> None:
    for part in decoded if isinstance(decoded, list) else [decoded]:
        if isinstance(part, Refusal):
            chart.unusable += part.parts
        elif isinstance(part, PatientEvent) and part.type == MERGED:
            continue  # A Patient's link to an old id says nothing of what they have had.
        elif isinstance(part, PatientEvent) and part.subject == patient:
            chart.events.append(part)
        elif isinstance(part, PatientEvent):
            chart.unusable += 1


def _cards(api: Api, patient: str, chart: _Chart) -> web.Response:
    asked = Request(patient, chart=chart.events)
    for event in chart.events:
        # A chart that does not know the sex, or of a death, leaves it to what is stored.
        if event.sex in ("female", "male"):
            asked.facts["sex"] = event.sex
        if event.deceased:
            asked.facts["deceased"] = True
    gaps = chart.gaps()
    if shard := api.service.shard_of(patient):
        if not (chart.stands_alone or shard.cache.for_reading(patient).exists):
            keys = ", ".join(chart.omitted or _PREFETCH)
            cure = f"Prefetch {keys}, as /cds-services asks, with null for each that has no data."
            message = f"Nothing is stored of this patient. {cure}"
            raise RefusedError(412, "no-data", message)
        answer = shard.answer(asked)
    elif chart.stands_alone:
        gaps.append("The stored record was out of reach, so only the chart was used.")
        answer = api.engine.answer_without_history(asked, is_degraded=True)
    else:
        raise owner_away()
    horizon = api.settings.subjects.horizon
    entries = _read_answer(answer).items
    return as_json({"cards": [card(entry, horizon, gaps) for entry in entries]})
