"""One basket a line, with its items separated by commas or spaces."""

from typing import BinaryIO


def read_basket_lines(stream: BinaryIO) -> list[tuple[str, ...]]:
    lines = stream.read().decode("utf-8-sig", errors="replace").splitlines()
    separator = "," if any("," in line for line in lines[:100]) else None
    baskets = (
        tuple(dict.fromkeys(filter(None, map(str.strip, line.split(separator))))) for line in lines
    )
    return [basket for basket in baskets if basket]
