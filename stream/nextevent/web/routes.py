"""What a route is, and `Site`: all that a domain adds to the server.

The API's own routes are in handlers.py, and the dashboard's in dashboard/. app.py mounts those and
the site's behind one guard.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from nextevent.core.events import ADDED, CLOSED, REMOVED, SHOWN, Event
from nextevent.errors import SettingsError
from nextevent.web.audit import Access
from nextevent.web.problems import Detail, Problem, RefusedError, as_json
from nextevent.web.tokens import Scope

if TYPE_CHECKING:
    from nextevent.web.api import Api


class Route(NamedTuple):
    method: str
    path: str
    """An `{id}` in it may hold any character, a slash or a line break included."""
    scope: Scope
    handler: Callable[["Api", web.Request], Awaitable[web.Response]]
    attempt: Callable[[web.Request], Access] | None = None
    """What a request is after, as far as its URL tells. The routes that have one are audited."""
    types: tuple[type | None, type] | None = None
    """Of a site's route: those of its body and its answer, which put it in /openapi.json."""
    takes_jwt: bool = False
    """Whether a trusted issuer's JWT opens it too."""


def reads(request: web.Request) -> Access:
    return Access("read", request.match_info.get("id"))


def erases(request: web.Request) -> Access:
    return Access("erase", request.match_info["id"])


def writes(_: web.Request) -> Access:
    return Access("write", None)


class Site:
    """`Domain.site_class` names it. The defaults suit a domain that adds nothing."""

    routes: Sequence[Route] = ()
    hides_sensitive = False
    """Whether the dashboard leaves out the items that `--sensitive` names."""
    write_token_types: Collection[str] = ADDED, REMOVED, CLOSED, SHOWN
    """The types of event that the write token may post. None may take a history away."""

    def mllp_listener(self, api: "Api") -> AbstractAsyncContextManager[None]:
        """Listens on `--mllp-port` while it is entered. Raises SettingsError."""
        raise SettingsError("--mllp-port takes patients' messages. Pass --profile clinical.")

    def write_token_may_post(self, event: Event) -> bool:
        return event.type in self.write_token_types

    def from_write_tokens_feed(self, event: Event) -> Event:
        """What an event stands for when the write token has posted it in a feed's record."""
        return event

    def error_response(self, path: str, refusal: RefusedError) -> web.Response:
        return as_json(Problem(Detail(refusal.code, refusal.message)), refusal.status)
