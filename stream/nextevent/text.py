"""The one place where the encoding of a file is decided.

A library says which encodings fit a sample. It is offered only those that can be told apart
reliably: among the legacy code pages, a few product names fit nearly all, so those take
`--encoding`.
"""

import codecs
from collections.abc import Sequence

UTF8 = "utf_8"
UNICODE = UTF8, "utf_16"
"""All that JSON and TOML may be in."""
USUAL = *UNICODE, "cp1252"
"""What spreadsheets and tills write. Of several that fit, the earliest is meant."""
_NAMES = {"utf-8": "", "utf-8-sig": "", "utf-16": "UTF-16", "cp1252": "Windows-1252"}


def encoding_of(sample: bytes, among: Sequence[str] = USUAL) -> str | None:
    """None if none fits. The sample must hold whole characters.

    >>> encoding_of("crème".encode()), encoding_of("crème".encode("cp1252"))
    ('utf_8', 'cp1252')
    """
    from charset_normalizer import from_bytes

    # Ids and codes look like noise to the library, so it is not asked to judge the language.
    fitting = from_bytes(
        sample, 1, 16, threshold=99, cp_isolation=list(among), preemptive_behaviour=False
    )
    return min((each.encoding for each in fitting), key=among.index, default=None)


def whole_characters(start: bytes) -> bytes:
    """The start of a longer text, less a character that may have been cut in two."""
    end = len(start) & ~1
    while end and start[end - 1] > 127:
        end -= 2
    return start[:end]


def mention_of(encoding: str) -> str:
    """Its name for the line that says what was recognised. Empty for UTF-8."""
    return _NAMES.get(codecs.lookup(encoding).name, encoding)


def codec_for(encoding: str) -> str:
    """The codec that reads it, and drops a byte-order mark."""
    return encoding if mention_of(encoding) else "utf-8-sig"
