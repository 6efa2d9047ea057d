"""Splits JSON text into records, in bounded memory: lines, an array's elements, or documents.

Nothing is parsed here, so a record that is broken, deep or huge is refused alone, by the decoder.
The parsers of msgspec and DuckDB cannot do that: each gives up an array at its first bad element.
"""

import re
from collections.abc import Iterator
from typing import TextIO

from nextevent.core.events import Original
from nextevent.core.records import KEPT_BYTES
from nextevent.io.contents import HEAD_BYTES, Content, lines_in, open_file
from nextevent.text import as_record

LONGEST_DOCUMENT = 2**26
"""A document that holds a whole table can be far longer than any record."""
_ARRAY = re.compile(r"\[\s*(\{|\[|\]\s*$)")
_OBJECT = re.compile(r'\{\s*("[^"]*"\s*:|\}|"?$)')
_PRETTY = re.compile(r'\{[^\n]*(?<!\})\n\s*"')
# Everything up to the next bracket, or up to a string that the block cuts short.
_TOKEN = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?:([\[\]{}])|("))?', re.DOTALL)


def is_json(content: Content) -> bool:
    """By its name or its first lines. Consumes nothing of the stream."""
    name = content.name.lower().removesuffix(".gz")
    if content.file_type != "text" or name.endswith((".csv", ".tsv")):
        return False
    start = content.start().lstrip()
    # JSON Lines may well begin with a broken line. But {a,b} is a basket.
    has_objects = any(map(_OBJECT.match, start.splitlines()[:20]))
    return name.endswith((".jsonl", ".ndjson", ".json")) or has_objects or bool(_ARRAY.match(start))


def records_in(content: Content, longest: int) -> Iterator[Original]:
    """In UTF-8. Of a record longer than `longest`, only the start may be kept."""
    start = content.start().lstrip()
    longest = max(longest, KEPT_BYTES)
    with content.text() as text:
        if _ARRAY.match(start) or _PRETTY.match(start):
            yield from _values(text, content.name, longest, in_array=start[0] == "[")
        else:
            yield from lines_in(text, content.name, longest)


def reread(content: Content, longest: int = LONGEST_DOCUMENT) -> Iterator[Original]:
    """The records from the start of the content's file."""
    assert content.path
    with open_file(content.path) as file:
        yield from records_in(content._replace(stream=file), longest)


def _values(text: TextIO, name: str, longest: int, in_array: bool) -> Iterator[Original]:
    """Found by their brackets alone, so that one that is broken or deep spoils no other."""
    held = bytearray()
    length = count = 0
    for piece, is_last in _pieces(text, int(in_array)):
        length += len(data := as_record(piece))
        held += data[: max(0, longest - len(held))]
        if is_last:
            if value := bytes(held).strip(b", \t\n"):
                count += 1
                yield Original(f"{name}:value {count}", value, length - len(held) + len(value))
            held.clear()
            length = 0


def _pieces(stream: TextIO, outer: int) -> Iterator[tuple[str, bool]]:
    """The text less the array's own brackets, cut wherever a value may begin or end.

    Each piece comes with whether it ends at such a place. `outer` is the depth of the values.
    """
    depth = 0
    carried = ""
    while block := stream.read(HEAD_BYTES):
        text = carried + block
        start = len(carried)
        carried = ""
        for token in _TOKEN.finditer(text):
            bracket, open_quote = token.groups()
            if open_quote:  # Go on inside the string, and inside its escape if it ends in one.
                backslashes = len(text) - len(text.rstrip("\\"))
                carried = '"\\' if backslashes % 2 else '"'
                break
            if bracket:
                opens = bracket in "[{"
                end = token.end()
                level = depth if opens else max(0, depth - 1)
                depth = level + 1 if opens else level
                if level <= outer:
                    cut = end - 1 if opens or level < outer else end
                    yield text[start:cut], True
                    start = end if level < outer else cut
        yield text[start:], False
    yield "", True
