"""`POST /v1/risk` and `POST /v1/at-risk`: one patient's risk of an outcome, and a ward's.

A ranking is given whole or not at all. On Kafka each worker ranks the patients that it holds, and
the one that was asked joins those parts, provided that they cover every partition exactly once.
"""

import asyncio
from collections.abc import Iterator

import msgspec
from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from nextevent.runtime.shard import Shard
from nextevent.timelines.risk.answers import Risks, finished
from nextevent.timelines.risk.questions import (
    AtRisk,
    AtRiskQuestion,
    PatientRisk,
    RiskQuestion,
    read_question,
)
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.pacing import paced
from nextevent.web.peers import RELAYED, while_moving
from nextevent.web.problems import RefusedError, as_json, unavailable

_ONE_PATIENT_SECONDS = 2
_RANKING_SECONDS = 120


class _Part(Struct):
    """One worker's."""

    ranked: AtRisk
    partitions: list[int] = []
    of_partitions: int = 0


async def risk(api: Api, request: web.Request) -> web.Response:
    """One patient's risk of an outcome, within the horizon."""
    async with api.questions.body_of(request) as body:
        question = await api.decoded(read_question, body, RiskQuestion)
        subject = "" if question.subject is None else api.tidy(str(question.subject))
        if subject:
            api.audit.note(request, Access("read", subject))
        if shard := api.shard_of(request, subject):
            return as_json(Risks(shard).risk(body))
        # A bad outcome is this worker's to refuse, since an owner's refusal is not passed on.
        for shard in api.service.shards():
            anybody = Risks(shard).risk(msgspec.json.encode(replace(question, subject=None)))
            if not subject:
                return as_json(anybody)
            break
        return await api.ask_owner(request, subject, _ONE_PATIENT_SECONDS, body)


async def at_risk(api: Api, request: web.Request) -> web.Response:
    """The patients who are most at risk of an outcome, within the horizon."""
    async with api.questions.body_of(request) as body:
        question = await api.decoded(read_question, body, AtRiskQuestion)
        if request.headers.get(RELAYED, api.settings.kafka.prefix) != api.settings.kafka.prefix:
            raise _incomplete()
        if RELAYED in request.headers:
            return as_json(await _own_part(api, request, question))
        async for _ in while_moving():
            parts = [await _own_part(api, request, question)]
            parts += await _others_parts(api, request, body, parts[0])
            covered = sorted(number for part in parts for number in part.partitions)
            if covered and covered == list(range(max(part.of_partitions for part in parts))):
                return as_json(finished(_joined(parts), question))
    raise _incomplete()


async def _others_parts(api: Api, request: web.Request, body: bytes, own: _Part) -> list[_Part]:
    statuses = api.service.monitor.statuses
    owners = {statuses[number].owner for number in statuses.keys() - own.partitions} - {""}
    asking = (api.peers.ask(owner, request, body, _RANKING_SECONDS) for owner in owners)
    return [
        msgspec.json.decode(answer.body, type=_Part)
        for answer in await asyncio.gather(*asking)
        if answer and answer.status == 200 and isinstance(answer.body, bytes)
    ]


def _joined(parts: list[_Part]) -> AtRisk:
    whole = AtRisk()
    for part in parts:
        whole.join(part.ranked)
    return whole


async def _own_part(api: Api, request: web.Request, question: AtRiskQuestion) -> _Part:
    part = _Part(AtRisk())
    service = api.service
    for shard in list(service.shards()):
        own = question
        if question.subjects is not None:
            given = (api.tidy(str(each)) for each in question.subjects)
            own = replace(
                question, subjects=[s async for s in paced(given) if service.shard_of(s) is shard]
            )
        async for patient in paced(_while_held(api, shard, own)):
            if patient:
                part.ranked.add(patient, question.top)
        number, part.of_partitions = shard.population.shard_id
        part.partitions.append(number)
    part.ranked.cut_to(question.top)
    api.audit.note(request, *(Access("read", each.subject) for each in part.ranked.patients))
    return part


def _while_held(api: Api, shard: Shard, question: AtRiskQuestion) -> Iterator[PatientRisk | None]:
    """Events go on between two patients. So may a rebalance, which closes the shard's store."""
    risks = Risks(shard)

    def require_whole() -> None:
        if shard not in api.service.shards() or risks.is_counting:
            raise _incomplete()

    require_whole()
    for patient in risks.among(question):
        yield patient
        require_whole()


def _incomplete() -> RefusedError:
    return unavailable(
        "Some patients are being moved or counted, so a list would miss them. Try again."
    )
