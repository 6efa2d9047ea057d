"""Updates of the catalogue as a caller sends them, with the fields that mean nothing to us."""

from itertools import islice

import msgspec

from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Listing
from nextevent.errors import InputError

_MOST_NAMED = 20
_MOST_NAME_CHARACTERS = 64
_KNOWN = frozenset(Listing.__struct_fields__)
_Fields = dict[str, msgspec.Raw]
_read_fields = msgspec.json.Decoder(_Fields | list[_Fields]).decode


class Updates:
    """Collects the listings of one request."""

    def __init__(self, decoder: EventDecoder) -> None:
        self.listings: list[Listing] = []
        self._decoder = decoder
        self._unknown: dict[str, None] = {}

    @property
    def ignored(self) -> list[str]:
        """The first few unknown fields."""
        return [name[:_MOST_NAME_CHARACTERS] for name in islice(self._unknown, _MOST_NAMED)]

    def add(self, data: bytes) -> None:
        """One JSON listing, or an array of them. Raises InputError."""
        listings = self._decoder.decode_listings(data)
        try:
            given = _read_fields(data)
        except UnicodeDecodeError:
            raise InputError("A field's name is not UTF-8. Send UTF-8.") from None
        for listing, fields in zip(
            listings, given if isinstance(given, list) else [given], strict=True
        ):
            unknown = [name for name in fields if name not in _KNOWN]
            self._unknown |= dict.fromkeys(unknown)
            # If nothing of it was understood it is no update, and must not list a product again.
            if not unknown or listing != Listing(listing.item, store=listing.store):
                self.listings.append(listing)
