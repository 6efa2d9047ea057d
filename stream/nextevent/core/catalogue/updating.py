"""Reads the updates of the catalogue that a caller of the API or the library sends.

A misspelt field must not pass in silence, so the answer names those that mean nothing to us.
"""

import msgspec
from msgspec.structs import replace

from nextevent.core.decoding import EventDecoder
from nextevent.core.events import MOST_ATTRIBUTES, Listing
from nextevent.core.questions import first_few
from nextevent.errors import InputError

_NULL = msgspec.Raw(b"null")
_Fields = dict[str, msgspec.Raw]
_read_fields = msgspec.json.Decoder(_Fields | list[_Fields]).decode


def read_updates(data: bytes, decoder: EventDecoder) -> tuple[list[Listing], list[str]]:
    """From one JSON listing or an array: the listings, and the first few unknown fields.

    Raises InputError.
    """
    listings = decoder.decode_listings(data)
    try:
        given = _read_fields(data)
    except UnicodeDecodeError:
        raise InputError("A field's name is not UTF-8. Send UTF-8.") from None
    understood = []
    ignored: dict[str, None] = {}
    for listing, fields in zip(
        listings, given if isinstance(given, list) else [given], strict=True
    ):
        if len(listing.attributes or ()) > MOST_ATTRIBUTES:
            raise InputError(
                f"The listing of {listing.item!r} has too many attributes. "
                f"Send at most {MOST_ATTRIBUTES}."
            )
        # Elsewhere a null is no word on the field, but these two have no other neutral value.
        nulls = (name for name in ("group", "replaces") if fields.get(name) == _NULL)
        listing = replace(listing, **dict.fromkeys(nulls, ""))
        unknown = [name for name in fields if name not in Listing.__struct_fields__]
        ignored |= dict.fromkeys(unknown)
        # If nothing of it was understood it is no update, and must not list a product again.
        if not unknown or listing != Listing(listing.item, store=listing.store):
            understood.append(listing)
    return understood, first_few(ignored)
