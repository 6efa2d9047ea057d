"""The names and categories that events bring for their items, as clinical codes do.

The first name and the first category that a shard hears for an item stand. The catalogue's own
listings override both.
"""

from collections.abc import Iterable

from nextevent.events import Decoded, Event, Listing
from nextevent.models.catalogue import Catalogue


class Descriptions:
    def __init__(self, catalogue: Catalogue, stored: Iterable[Listing]) -> None:
        self.unstored: list[Listing] = []
        """What has been heard since the shard's writes were last taken."""
        self._catalogue = catalogue
        self._known = {each.item: each for each in stored}
        catalogue.describe(self._known.values())

    def take_from(self, events: Iterable[Decoded]) -> None:
        for event in events:
            if isinstance(event, Event) and event.item and (event.name or event.category):
                heard = Listing(event.item, event.name, event.category)
                known = self._known.get(event.item)
                merged = heard.overlaid(known or heard)
                if merged != known:
                    self._known[event.item] = merged
                    self.unstored.append(merged)
        self._catalogue.describe(self.unstored)
