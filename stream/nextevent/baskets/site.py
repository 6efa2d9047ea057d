"""What a shop adds to the server.

A guest's login is ordinary traffic, and it is a merge. So the write token may post a merge with
`guest`, which the pipeline applies only to a subject whose orders were all made under an anonymous
id.
"""

from msgspec.structs import replace

from nextevent.baskets import campaign_routes
from nextevent.baskets.events import ShopEvent
from nextevent.core.events import DISMISSED, MERGED, VIEWED, Event
from nextevent.web.dashboard import items
from nextevent.web.routes import Route, Site
from nextevent.web.tokens import Scope


class ShopSite(Site):
    routes = (Route("GET", "/dashboard/pairs", Scope.READ, items.pairs), *campaign_routes.ROUTES)
    write_token_types = (*Site.write_token_types, VIEWED, DISMISSED)

    def write_token_may_post(self, event: Event) -> bool:
        is_login = event.type == MERGED and isinstance(event, ShopEvent) and event.guest
        return is_login or super().write_token_may_post(event)

    def from_write_tokens_feed(self, event: Event) -> Event:
        """A feed's merges, such as Segment's identify and alias, have no way to say `guest`."""
        is_merge = event.type == MERGED and isinstance(event, ShopEvent)
        return replace(event, guest=True) if is_merge else event
