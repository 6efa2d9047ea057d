"""What patients add to the server. FHIR and CDS Hooks describe their routes, not /openapi.json."""

from contextlib import AbstractAsyncContextManager

from aiohttp import web

from nextevent.core.events import ABANDONED, DESCRIBED, RETRACTED
from nextevent.timelines.risk.questions import AtRisk, AtRiskQuestion, PatientRisk, RiskQuestion
from nextevent.timelines.routes import assessments, cds_hooks, mllp, outcomes, risks, subscription
from nextevent.web.api import Api
from nextevent.web.problems import RefusedError
from nextevent.web.routes import Route, Site, reads, writes
from nextevent.web.tokens import Scope


class PatientSite(Site):
    """For visits. Their lists say what else is in a visit, which is no prediction for a chart."""

    routes: tuple[Route, ...] = (
        Route("POST", "/fhir", Scope.WRITE, subscription.notify, writes),
        Route("POST", "/fhir/", Scope.WRITE, subscription.notify, writes),
        Route("POST", "/fhir/{type}", Scope.WRITE, subscription.notify, writes),
        Route("PUT", "/fhir/{type}/{id}", Scope.WRITE, subscription.notify, writes),
        Route("DELETE", "/fhir/{type}/{id}", Scope.WRITE, subscription.delete, writes),
    )
    hides_sensitive = True
    # A clinical feed must be able to correct itself without the token that reads every patient.
    write_token_types = *Site.write_token_types, ABANDONED, RETRACTED, DESCRIBED

    def mllp_listener(self, api: Api) -> AbstractAsyncContextManager[None]:
        return mllp.listening(api)

    def error_response(self, path: str, refusal: RefusedError) -> web.Response:
        if path.startswith(("/fhir", "/cds-services")):
            return outcomes.restate(refusal)
        return super().error_response(path, refusal)


class TimelineSite(PatientSite):
    routes = (
        Route("POST", "/v1/risk", Scope.READ, risks.risk, reads, (RiskQuestion, PatientRisk)),
        Route("POST", "/v1/at-risk", Scope.READ, risks.at_risk, reads, (AtRiskQuestion, AtRisk)),
        Route("GET", "/cds-services", Scope.READ, cds_hooks.discovery, takes_jwt=True),
        Route("POST", cds_hooks.PATH, Scope.READ, cds_hooks.patient_view, reads, takes_jwt=True),
        Route("GET", "/fhir/RiskAssessment", Scope.READ, assessments.search, assessments.attempt),
        *PatientSite.routes,
    )
