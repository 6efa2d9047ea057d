"""Splits JSON text into records, in bounded memory: lines, an array's elements, or documents.

Nothing is parsed here, so a record that is broken, deep or huge is refused alone, by the decoder.
"""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import BinaryIO

from nextevent.core.events import Original
from nextevent.core.records import KEPT_BYTES
from nextevent.io.sources import HEAD_BYTES, Source, open_file, skip_line
from nextevent.text import mention_of

_ARRAY = re.compile(rb"\[\s*(\{|\[|\]\s*$)")
_OBJECT = re.compile(rb'\{\s*("[^"]*"\s*:|\}|"?$)')
# A document that holds a whole table can be far longer than any record.
LONGEST_DOCUMENT = 2**26
_PRETTY = re.compile(rb'\{[^\n]*(?<![}\r])\r?\n\s*"')
# Everything up to the next bracket, or up to a string that the block cuts short.
_TOKEN = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?:([\[\]{}])|("))?', re.DOTALL)


def is_json(source: Source) -> bool:
    """By its name or its first lines. Consumes nothing of the stream."""
    name = source.name.lower().removesuffix(".gz")
    if source.file_type != "text" or name.endswith((".csv", ".tsv")):
        return False
    text = source.stream.peek(HEAD_BYTES).decode(source.encoding(), "replace")
    start = text.lstrip("\ufeff \t\r\n").encode(errors="replace")
    # JSON Lines may well begin with a broken line. But {a,b} is a basket.
    has_objects = any(map(_OBJECT.match, start.splitlines()[:20]))
    return name.endswith((".jsonl", ".ndjson", ".json")) or has_objects or bool(_ARRAY.match(start))


def records_in(source: Source, longest: int) -> Iterator[Original]:
    """In UTF-8. Of a record longer than `longest`, only the start is kept."""
    start = source.stream.peek(HEAD_BYTES)
    is_recoded = mention_of(source.encoding()) or (b"\r" in start and b"\n" not in start.lstrip())
    with _recoded(source) if is_recoded else nullcontext(source.stream) as stream:
        start = stream.peek(HEAD_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
        if _ARRAY.match(start) or _PRETTY.match(start):
            yield from _values(stream, source.name, max(longest, KEPT_BYTES), start[:1] == b"[")
        else:
            yield from _lines(stream, source.name, max(longest, KEPT_BYTES))


def reread(source: Source, longest: int = LONGEST_DOCUMENT) -> Iterator[Original]:
    """The records from the start of the source's file."""
    assert source.path
    with open_file(source.path) as file:
        yield from records_in(source._replace(stream=file), longest)


def _recoded(source: Source) -> io.BufferedReader:
    """As UTF-8 with plain line ends. What was not text in the old encoding is none in the new."""
    source.limit_unpacking()
    errors = "surrogatepass" if "16" in (encoding := source.encoding()) else "surrogateescape"
    text = io.TextIOWrapper(source.stream, encoding, errors)
    with (path := source.reading.scratch.new_path()).open("wb") as file:
        try:
            while block := text.read(HEAD_BYTES):
                file.write(block.encode(errors="surrogatepass"))
        except UnicodeError:
            raise EOFError("it ends in the middle of a character") from None
    text.detach()
    return open_file(path)


def _lines(stream: BinaryIO, name: str, longest: int) -> Iterator[Original]:
    most = longest + len(b"\r\n")
    for number, line in enumerate(iter(partial(stream.readline, most), b""), 1):
        if len(line) == most and not line.endswith(b"\n"):
            length = most + skip_line(stream, b"\r\n")
            yield Original(f"{name}:{number}", line[:KEPT_BYTES], length)
        elif not line.isspace():
            line = line.rstrip(b"\r\n")
            yield Original(f"{name}:{number}", line, len(line))


def _values(stream: BinaryIO, name: str, longest: int, in_array: bool) -> Iterator[Original]:
    """Found by their brackets alone, so that one that is broken or deep spoils no other."""
    held = bytearray()
    length = 0
    count = 0
    for piece, is_last in _pieces(stream, int(in_array)):
        length += len(piece)
        held += piece[: max(0, longest - len(held))]
        if is_last:
            value = bytes(held).removeprefix(codecs.BOM_UTF8).strip(b", \t\r\n")
            if value:
                count += 1
                yield Original(f"{name}:value {count}", value, length - len(held) + len(value))
            held = bytearray()
            length = 0


def _pieces(stream: BinaryIO, outer: int) -> Iterator[tuple[bytes, bool]]:
    """The text less the array's own brackets, cut wherever a value may begin or end."""
    depth = 0
    carried = b""
    while block := stream.read(HEAD_BYTES):
        text = carried + block
        start = len(carried)
        carried = b""
        for token in _TOKEN.finditer(text):
            bracket, open_quote = token.groups()
            if open_quote:  # Go on inside the string, and inside its escape if it ends in one.
                backslashes = len(text) - len(text.rstrip(b"\\"))
                carried = b'"\\' if backslashes % 2 else b'"'
                break
            if bracket:
                opens = bracket in b"[{"
                end = token.end()
                level = depth if opens else max(0, depth - 1)
                depth = level + 1 if opens else level
                if level <= outer:
                    cut = end - 1 if opens or level < outer else end
                    yield text[start:cut], True
                    start = end if level < outer else cut
        yield text[start:], False
    yield b"", True
