"""`GET /fhir/RiskAssessment?patient=ID`: a FHIR search that finds the patient's list of now.

It finds one resource, or none if nothing is stored of the patient. While the patient's worker is
away it fails, since the population's list must not be filed under a patient's name.
"""

import uuid
from typing import Any, cast
from urllib.parse import quote

import msgspec
from aiohttp import web

from nextevent.core.questions import Request
from nextevent.core.records import Answer
from nextevent.timelines.patient import Patient
from nextevent.timelines.records import Recommendation
from nextevent.timelines.reports.risk_assessment import risk_assessment
from nextevent.timelines.routes.outcomes import as_fhir
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.problems import bad_request

_RELAY_SECONDS = 2
_read_answer = msgspec.json.Decoder(Answer[Recommendation]).decode


def _patients_named(request: web.Request) -> list[str]:
    """By either of the search parameters that FHIR has for it."""
    given = [*request.query.getall("patient", ()), *request.query.getall("subject", ())]
    return [each.removeprefix("Patient/") for each in given]


def attempt(request: web.Request) -> Access:
    return Access("read", next(iter(_patients_named(request)), None))


async def search(api: Api, request: web.Request) -> web.Response:
    patient = _patient_of(api, request)
    api.audit.note(request, Access("read", patient))
    if not (shard := api.shard_of(request, patient)):
        return await api.ask_owner(request, patient, _RELAY_SECONDS)
    bundle: dict[str, Any] = {"resourceType": "Bundle", "type": "searchset", "total": 0}
    bundle["link"] = [{"relation": "self", "url": f"RiskAssessment?patient={quote(patient)}"}]
    if (stored := shard.cache.for_reading(patient)).exists:
        answer = _read_answer(shard.answer(Request(patient)))
        horizon = api.settings.subjects.horizon
        resource = risk_assessment(
            answer.id, patient, answer.items, horizon, cast(Patient, stored).latest_event
        )
        # It is made for this answer, so it has no address at which to read it again.
        entry = {"fullUrl": uuid.uuid4().urn, "resource": resource, "search": {"mode": "match"}}
        bundle |= {"total": 1, "entry": [entry]}
    return as_fhir(bundle)


def _patient_of(api: Api, request: web.Request) -> str:
    """A filter is refused, since its sender would take the answer to have passed it."""
    named = [api.tidy(each) for each in _patients_named(request)]
    others = request.query.keys() - {"patient", "subject"}
    has_filter = not others <= {"_format", "_pretty", "_count", "_sort"}
    if len(named) != 1 or not named[0] or has_filter:
        raise bad_request("Search by one patient and nothing else, as in ?patient=123.")
    return named[0]
