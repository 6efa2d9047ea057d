"""`GET /fhir/RiskAssessment?patient=ID`: a FHIR search that finds the patient's list of now.

It finds one resource, or none if nothing is stored of the patient. While the patient's worker is
away it fails, since the population's list must not be filed under a patient's name.
"""

import uuid
from typing import Any
from urllib.parse import quote

import msgspec
from aiohttp import web

from nextevent.core.events import tidy
from nextevent.core.questions import Request
from nextevent.core.records import Answer
from nextevent.runtime.service import Service
from nextevent.timelines.reports.risk_assessment import risk_assessment
from nextevent.timelines.routes.outcomes import as_fhir
from nextevent.web.api import Api
from nextevent.web.audit import Access, Audit
from nextevent.web.problems import bad_request, owner_away

_RELAY_SECONDS = 2
_read_answer = msgspec.json.Decoder(Answer).decode


def patients_named(request: web.Request) -> list[str]:
    """By either of the search parameters that FHIR has for it."""
    given = [*request.query.getall("patient", ()), *request.query.getall("subject", ())]
    return [each.removeprefix("Patient/") for each in given]


class Assessments:
    def __init__(self, service: Service, api: Api, audit: Audit) -> None:
        self._service = service
        self._api = api
        self._audit = audit
        self._horizon = service.engine.settings.subjects.horizon
        self._max_id_bytes = service.engine.settings.records.max_id_bytes

    async def search(self, request: web.Request) -> web.Response:
        patient = self._patient_of(request)
        self._audit.note(request, Access("read", patient))
        if not (shard := self._api.shard_of(patient, request.headers)):
            owner = self._service.owner_of(patient)
            if relayed := await self._api.peers.ask(owner, request, b"", _RELAY_SECONDS):
                return relayed
            raise owner_away()
        bundle: dict[str, Any] = {"resourceType": "Bundle", "type": "searchset", "total": 0}
        bundle["link"] = [{"relation": "self", "url": f"RiskAssessment?patient={quote(patient)}"}]
        if (stored := shard.cache.for_reading(patient)).exists:
            answer = _read_answer(shard.answer(Request(patient)))
            resource = risk_assessment(
                answer.id, patient, answer.items, self._horizon, stored.latest_event
            )
            # It is made for this answer, so it has no address at which to read it again.
            entry = {"fullUrl": uuid.uuid4().urn, "resource": resource, "search": {"mode": "match"}}
            bundle |= {"total": 1, "entry": [entry]}
        return as_fhir(bundle)

    def _patient_of(self, request: web.Request) -> str:
        """A filter is refused, since its sender would take the answer to have passed it."""
        named = [tidy(each, self._max_id_bytes) for each in patients_named(request)]
        others = request.query.keys() - {"patient", "subject"}
        has_filter = not others <= {"_format", "_pretty", "_count", "_sort"}
        if len(named) != 1 or not named[0] or has_filter:
            raise bad_request("Search by one patient and nothing else, as in ?patient=123.")
        return named[0]
