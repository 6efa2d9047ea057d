"""Which of these routes a server has. Their own standards describe them, not /openapi.json."""

from collections.abc import Iterator

from aiohttp import web

from nextevent.runtime.service import Service
from nextevent.timelines.routes.assessments import Assessments, patients_named
from nextevent.timelines.routes.cds_hooks import SERVICE_ID, CdsHooks
from nextevent.timelines.routes.subscription import Subscription
from nextevent.web.api import Api
from nextevent.web.audit import Access, Audit
from nextevent.web.routes import Endpoint, reads, writes
from nextevent.web.tokens import Scope

_RESOURCE = "/fhir/{type}/{id}"


def clinical_endpoints(service: Service, api: Api, audit: Audit) -> Iterator[Endpoint]:
    subjects = service.engine.settings.subjects
    # Under --visits a list says what else is in a visit, which is no prediction for a chart.
    if subjects.is_timeline:
        hooks = CdsHooks(service, api, audit)
        search = Assessments(service, api, audit).search
        yield Endpoint("GET", "/cds-services", Scope.READ, hooks.discovery)
        yield Endpoint("POST", f"/cds-services/{SERVICE_ID}", Scope.READ, hooks.patient_view, reads)
        yield Endpoint("GET", "/fhir/RiskAssessment", Scope.READ, search, _searches)
    if subjects.profile == "clinical":
        subscription = Subscription(service, api)
        for path in ("/fhir", "/fhir/", "/fhir/{type}"):
            yield Endpoint("POST", path, Scope.WRITE, subscription.notify, writes)
        yield Endpoint("PUT", _RESOURCE, Scope.WRITE, subscription.notify, writes)
        yield Endpoint("DELETE", _RESOURCE, Scope.WRITE, subscription.delete, writes)


def _searches(request: web.Request) -> Access:
    return Access("read", next(iter(patients_named(request)), None))
