"""Clinical codes on their way in: rolled up, with the names and categories that they bring."""

from msgspec.structs import replace

from nextevent.events import Batch, Decoded, Event, Listing
from nextevent.runtime.engine import Engine
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store


class Codes:
    """The first name and the first category that a shard hears for a code stand."""

    def __init__(self, engine: Engine, store: Store) -> None:
        stored = (codec.LISTING.decode(value) for _, value in store.scan(codec.DESCRIPTIONS))
        self._known = {each.item: each for each in stored}
        self._engine, self._catalogue = engine, engine.ranker.catalogue
        self._catalogue.describe(self._known.values())
        self.news: list[Listing] = []
        """What has been heard since the writes were last taken."""

    def take_in(self, batch: Batch) -> Batch:
        if self._engine.settings.subjects.roll_up:
            batch = batch._replace(events=list(map(self._rolled_up, batch.events)))
        for event in batch.events:
            if isinstance(event, Event) and event.item and (event.name or event.category):
                heard = Listing(event.item, event.name, event.category)
                known = self._known.get(event.item)
                if (merged := heard.overlaid(known or heard)) != known:
                    self._known[event.item] = merged
                    self.news.append(merged)
        self._catalogue.describe(self.news)
        return batch

    def take_writes(self) -> Writes:
        news, self.news = self.news, []
        return {
            codec.DESCRIPTIONS + each.item.encode(): codec.LISTING.encode(each) for each in news
        }

    def _rolled_up(self, event: Decoded) -> Decoded:
        named = self._engine.named
        if isinstance(event, Event) and event.items:
            return replace(event, items=tuple(map(named, event.items)))
        if isinstance(event, Event) and event.item and (group := named(event.item)) != event.item:
            return replace(event, item=group, name=None)
        return event
