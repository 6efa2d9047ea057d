from collections import Counter

from nextevent.core.events import Event, Refusal
from nextevent.io.files import InputFile
from nextevent.settings.loading import load_settings


class Reading:
    """What the one reader makes of some bytes."""

    def __init__(self, path, settings):
        self.told, self.events, self.refused = [], [], []
        self.left_out = Counter()
        for batch in InputFile(path, load_settings(settings).inputs).batches(self.told.append):
            for index, event in enumerate((batch := batch.unbundled()).events):
                if isinstance(event, Event):
                    self.events.append(event)
                elif isinstance(event, Refusal):
                    self.refused.append((event.reason, batch.original(index)))
                else:
                    self.left_out[event.what] += 1

    @property
    def baskets(self):
        """Items by subject and basket, in the order of their first adds."""
        found = {}
        for event in self.events:
            if event.item and event.type != "item-viewed":
                found.setdefault((event.subject, event.basket), []).append(event.item)
        return found

    @property
    def items(self):
        return list(self.baskets.values())

    def said(self, words):
        return any(words in line for line in self.told)
