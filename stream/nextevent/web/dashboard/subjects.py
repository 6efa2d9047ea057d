"""Subjects, for the dashboard. Every id that is shown or asked for goes into the audit record."""

from collections.abc import Iterable

from aiohttp import web

from nextevent.core.events import tidy
from nextevent.core.records import SubjectExport
from nextevent.core.subjects.export import export
from nextevent.runtime.service import Service
from nextevent.timelines.names.wordings import Wording
from nextevent.web.api import Api
from nextevent.web.audit import Access, Audit
from nextevent.web.problems import RefusedError, as_json, bad_request, owner_away

_CHOICES = 12
_LATEST_BASKETS = 30
_LATEST_EVENTS = 200
_RELAY_SECONDS = 10


class Subjects:
    def __init__(self, service: Service, api: Api, audit: Audit) -> None:
        self._service = service
        self._api = api
        self._audit = audit

    async def recent(self, request: web.Request) -> web.Response:
        """Some recent subjects of this process, those with the longest histories first."""
        shards = self._service.shards()
        recent = [subject for shard in shards for subject in shard.cache.recent(100)]
        recent.sort(key=lambda subject: -len(subject.history))
        shown = [subject.id for subject in recent if subject.exists][:_CHOICES]
        for subject_id in shown:
            self._audit.note(request, Access("read", subject_id))
        return as_json(shown)

    async def subject(self, request: web.Request) -> web.Response:
        """The latest part of the subject's export, with the names of its items."""
        most_bytes = self._service.engine.settings.records.max_id_bytes
        if not (subject := tidy(request.query.get("id", ""), most_bytes)):
            raise bad_request("Give the subject's id.")
        self._audit.note(request, Access("read", subject))
        if shard := self._api.shard_of(subject, request.headers):
            if not (found := shard.cache.for_reading(subject)).exists:
                raise RefusedError(404, "not-found", "Nothing is stored about this subject.")
            return as_json(self._latest_of(export(found), found.wordings or ()))
        owner = self._service.owner_of(subject)
        if relayed := await self._api.peers.ask(owner, request, b"", _RELAY_SECONDS):
            return relayed
        raise owner_away()

    def _latest_of(self, whole: SubjectExport, own: Iterable[Wording]) -> dict[str, object]:
        baskets = whole.baskets[-_LATEST_BASKETS:]
        timeline = whole.timeline[-_LATEST_EVENTS:]
        items = {
            *(item for basket in baskets for item in basket.items),
            *(item for cart in whole.open_baskets for item in cart.quantities),
            *(occurrence.item for occurrence in timeline),
        }
        listings = map(self._service.engine.catalogue.listings.get, items)
        # A name that too few patients have to be shared is still this patient's own.
        names = {each.item: each.name for each in own if each.name and each.item in items}
        names |= {each.item: each.name for each in listings if each and each.name}
        return {
            "subject": whole.subject,
            "last_time": whole.last_time,
            "sex": whole.sex,
            "deceased": whole.deceased,
            "basket_count": len(whole.baskets),
            "event_count": len(whole.timeline),
            "baskets": baskets,
            "open_baskets": whole.open_baskets,
            "timeline": timeline,
            "names": list(names.items()),
        }
