"""What `campaign-set` and `campaign-deleted` do. `campaign_routes` does the same for the API.

A campaign is the whole shop's, so no shopper changes. The runtime stores what is emitted here.
"""

from nextevent.baskets.events import ShopEvent
from nextevent.baskets.shopper import Shopper
from nextevent.core.catalogue.campaign import campaign_id
from nextevent.core.catalogue.managing import check_campaign
from nextevent.core.events import Refusal
from nextevent.core.pipeline.handler import EventHandler


def apply(handler: EventHandler[Shopper, ShopEvent], event: ShopEvent) -> list[Refusal] | None:
    catalogue = handler.parts.toolkit.catalogue
    try:
        name = campaign_id(event.subject)
        campaign = event.campaign.tidied() if event.campaign else None
        if campaign:
            check_campaign(catalogue, name, campaign)
    except ValueError as error:  # An InputError is one too.
        return [Refusal("invalid-field", str(error))]
    handler.emitted.campaigns[name] = campaign
    # On Kafka every worker takes it from the catalogue topic, this one too.
    if handler.parts.send_away is None:
        handler.flush()  # The adds that came before it are ranked without it.
        catalogue.take_campaigns({name: campaign})
    return None
