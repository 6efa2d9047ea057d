"""Which product has taken the place of which, by the listings' `replaces`.

A chain leads from an old item to the latest, which its history serves. The API, the library and the
catalogue file refuse a ring, and two products that replace one. A topic can still hold either, so
here a ring replaces nothing, and of two rivals the name that sorts first wins.
"""

from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b

import msgspec

from nextevent.core.catalogue.ledger import Change, is_listing_key
from nextevent.errors import InputError

_MOST_NAMED = 5


class Succession:
    def __init__(self) -> None:
        self.latest: dict[str, str] = {}
        """By each item that has been replaced: the end of its chain."""
        self.digest = b""
        """Of `latest`. It is the same in every process, and empty if nothing is replaced."""
        self._claims: dict[str, str] = {}
        """By item: the one that it says it replaces."""
        self._has_left: set[str] = set()

    def latest_of(self, items: Iterable[str]) -> tuple[str, ...]:
        """In order, and each once."""
        return tuple(dict.fromkeys(self.latest.get(item, item) for item in items))

    def take(self, claims: Mapping[str, str | None], have_left: Collection[str]) -> set[str]:
        """What some items now say. Returns all those whose place in a chain may have changed.

        An item that has left the catalogue still links a chain, but cannot end one.
        """
        has_news = False
        for item, replaced in claims.items():
            has_left = bool(replaced) and item in have_left
            if (self._claims.get(item), item in self._has_left) != (replaced or None, has_left):
                has_news = True
                self._claims.pop(item, None)
                self._has_left.discard(item)
                if replaced:
                    self._claims[item] = replaced
                if has_left:
                    self._has_left.add(item)
        if not has_news:
            return set()
        before, self.latest = self.latest, self._chains()
        pairs = sorted(self.latest.items())
        self.digest = blake2b(msgspec.json.encode(pairs), digest_size=8).digest() if pairs else b""
        return {item for pair in before.items() ^ self.latest.items() for item in pair}

    def check(self, changes: Iterable[Change]) -> None:
        """Raises InputError if the changes would make a ring, or two products replace one."""
        said: dict[str, str | None] = {}
        for key, listing, unset in changes:
            if not is_listing_key(key):
                continue
            if listing is None or listing.replaces is not None or "replaces" in unset:
                said[listing.item if listing else key] = listing.replaces if listing else None
        news = {new: old for new, old in said.items() if old}
        if not news:
            return
        others = {new: old for new, old in self._claims.items() if new not in said}
        successors = {old: new for new, old in others.items() if new not in self._has_left}
        for new, old in news.items():
            if successors.setdefault(old, new) != new:
                raise InputError(
                    f"{new!r} and {successors[old]!r} both replace {old!r}, whose history can "
                    'serve only one. Set `replaces` to "" for the other, and give both a `group`.'
                )
        _refuse_rings(others | news, news)

    def _chains(self) -> dict[str, str]:
        by_precedence = sorted(self._claims, key=lambda new: (new in self._has_left, new))
        successors = {self._claims[new]: new for new in reversed(by_precedence)}
        latest: dict[str, str] = {}
        # Each item has one successor and one predecessor at most, so no chain leads into a ring.
        for item in successors.keys() - successors.values():
            chain = [item]
            while chain[-1] in successors:
                chain.append(successors[chain[-1]])
            while len(chain) > 1 and chain[-1] in self._has_left:
                chain.pop()
            latest |= dict.fromkeys(chain[:-1], chain[-1])
        return latest


def _refuse_rings(claims: Mapping[str, str], starts: Iterable[str]) -> None:
    sound: set[str] = set()
    for start in starts:
        chain = {start: None}
        item = start
        while (item := claims.get(item, "")) and item not in sound:
            if item == start:
                named = " replaces ".join(map(repr, [*chain, start][:_MOST_NAMED]))
                raise InputError(
                    f"The replacements make a cycle: {named}. "
                    'Set `replaces` to "" for the oldest of them.'
                )
            if item in chain:  # A ring that was there before.
                break
            chain[item] = None
        else:
            sound.update(chain)
