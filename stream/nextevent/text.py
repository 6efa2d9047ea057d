"""The one place where bytes become text. Nothing is guessed about their encoding.

A byte order mark says that text is UTF-16 or UTF-8. Without one it is in the encoding that the
user names, or else UTF-8. A byte that does not fit is kept, as a lone surrogate, for the reader to
judge: JSON refuses that one record, and a table takes it for Windows-1252.
"""

import codecs
import io
import re
from pathlib import Path

_MARKED = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_LE: "utf-16", codecs.BOM_BE: "utf-16"}
_MARKS = re.compile(b"^(?:%b)+" % codecs.BOM_UTF8)
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
# Western words have few accents in a row, and no symbol where Polish has a letter.
_NOT_WESTERN = re.compile("[\udcc0-\udcff]{4}|[\udca1-\udcff]{6}|[a-z][\udcb3\udcb9\udcbf][a-z]")


def text_of(
    data: io.BufferedReader | bytes, encoding: str | None = None, errors: str = "surrogateescape"
) -> io.TextIOWrapper:
    """Without its mark, and with every kind of line end as a line feed.

    Reading raises `UnicodeError` if UTF-16 is damaged. Closing the text closes `data` too.

    >>> text_of("crème\\r\\n".encode("utf-16")).read()
    'crème\\n'
    """
    stream = io.BufferedReader(io.BytesIO(data)) if isinstance(data, bytes) else data
    marked = (name for mark, name in _MARKED.items() if stream.peek(3).startswith(mark))
    return io.TextIOWrapper(stream, next(marked, encoding or "utf-8"), errors)


def read_text(path: Path) -> str:
    """The whole of a small file. Raises `OSError`, or `UnicodeError` if it is not Unicode."""
    return text_of(path.read_bytes(), errors="strict").read()


def without_mark(record: bytes) -> bytes:
    """For UTF-8 that is parsed as bytes. Files that were pasted together have marks within."""
    return _MARKS.sub(b"", record) if record.startswith(codecs.BOM_UTF8) else record


def as_record(text: str) -> bytes:
    """A part of what `text_of` gave, in UTF-8, with any bytes that did not fit as they were."""
    return text.lstrip("\ufeff").encode("utf-8", "surrogateescape")


def as_western(text: str) -> str:
    """With the bytes that did not fit read as Windows-1252, which spreadsheets and tills write.

    Raises `UnicodeError` if they are plainly of another code page. A few product names fit nearly
    every one of those, so the user must name it.
    """
    if text.isascii():
        return text
    if _NOT_WESTERN.search(text):
        raise UnicodeError
    return _STRAY_BYTES.sub(lambda run: as_record(run[0]).decode("cp1252", "replace"), text)
