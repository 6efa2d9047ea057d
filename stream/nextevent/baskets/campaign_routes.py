"""The routes of campaigns. Changing one needs the admin token, and is audited before it is done.

A handler's docstring is its summary in /openapi.json.
"""

import msgspec
from aiohttp import web
from msgspec import Struct

from nextevent.core.catalogue.campaign import Campaign, CampaignReport, campaign_id, read_campaign
from nextevent.core.catalogue.managing import campaign_reports, check_campaign
from nextevent.errors import UNREADABLE
from nextevent.web.api import Api
from nextevent.web.audit import Access, Action
from nextevent.web.messages import Deleted
from nextevent.web.problems import as_json, bad_request, not_found, unavailable
from nextevent.web.routes import Route, reads
from nextevent.web.tokens import Scope

_RELAY_SECONDS = 10


class Campaigns(Struct):
    campaigns: list[CampaignReport]


class _Trial(Struct):
    id: str
    campaign: msgspec.Raw
    question: msgspec.Raw


async def list_campaigns(api: Api, _: web.Request) -> web.Response:
    """Every campaign, with its results."""
    return as_json(Campaigns(list(_reports(api).values())))


async def get_campaign(api: Api, request: web.Request) -> web.Response:
    """A campaign, with its results."""
    return as_json(_reports(api)[_known_id(api, request)])


async def put_campaign(api: Api, request: web.Request) -> web.Response:
    """Set a campaign, in place of any that has this id."""
    name = campaign_id(request.match_info["id"])
    async with api.writes.body_of(request) as body:
        campaign = await api.decoded(read_campaign, body)
        _require_catalogue(api)
        check_campaign(api.engine.catalogue, name, campaign)
        await _change(api, request, name, campaign)
    return as_json(campaign_reports({name: campaign}, api.service.totals())[name])


async def delete_campaign(api: Api, request: web.Request) -> web.Response:
    """Delete a campaign. Its results stay in the totals."""
    await _change(api, request, _known_id(api, request), None)
    return as_json(Deleted(1))


async def preview(api: Api, request: web.Request) -> web.Response:
    """For the dashboard: one list without a campaign and with it, though it has not been set."""
    async with api.questions.body_of(request) as body:
        try:
            trial = msgspec.json.decode(body, type=_Trial)
        except UNREADABLE as error:
            raise bad_request(
                f"{str(error)[:200]}. Send an id, a campaign and a question."
            ) from None
        name = campaign_id(trial.id)
        campaign = await api.decoded(read_campaign, bytes(trial.campaign))
        asked = await api.decoded(api.question_decoder.decode, bytes(trial.question))
        check_campaign(api.engine.catalogue, name, campaign)
        if asked.subject:
            api.audit.note(request, Access("read", asked.subject))
        is_partial = not await api.is_ready_for(asked.placement)
        if not (shard := api.shard_of(request, asked.subject)):
            return await api.ask_owner(request, asked.subject, _RELAY_SECONDS, body)
        answers = {}
        for side, tried in (("before", None), ("after", campaign)):
            with api.engine.catalogue.trying({name: tried}):
                answers[side] = msgspec.Raw(shard.answer(asked, is_partial))
        return as_json(answers)


async def _change(api: Api, request: web.Request, name: str, campaign: Campaign | None) -> None:
    api.audit.note(request, _attempt(request)._replace(campaign=name))
    await api.audit.write_ahead(request)
    await api.service.change_campaign(name, campaign)


def _reports(api: Api) -> dict[str, CampaignReport]:
    return campaign_reports(api.engine.catalogue.campaigns, api.service.totals())


def _known_id(api: Api, request: web.Request) -> str:
    """Raises `RefusedError` if there is no such campaign."""
    name = api.tidy(request.match_info["id"])
    if name not in api.engine.catalogue.campaigns:
        _require_catalogue(api)
        raise not_found("There is no such campaign.")
    return name


def _require_catalogue(api: Api) -> None:
    if problem := api.service.why_not_ready():
        raise unavailable(problem)


def _attempt(request: web.Request) -> Access:
    action: Action = "delete-campaign" if request.method == "DELETE" else "set-campaign"
    return Access(action, None, campaign=request.match_info["id"])


_ONE = "/v1/campaigns/{id}"
ROUTES = (
    Route("GET", "/v1/campaigns", Scope.READ, list_campaigns, types=(None, Campaigns)),
    Route("GET", _ONE, Scope.READ, get_campaign, types=(None, CampaignReport)),
    Route("PUT", _ONE, Scope.ADMIN, put_campaign, _attempt, (Campaign, CampaignReport)),
    Route("DELETE", _ONE, Scope.ADMIN, delete_campaign, _attempt, (None, Deleted)),
    Route("POST", "/dashboard/preview", Scope.ADMIN, preview, reads),
)
