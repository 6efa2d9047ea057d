"""Lists as the rows of a table, alike for the files of `nextevent lists` and for data frames."""

from collections.abc import Iterable, Iterator

import msgspec

ENTRY_COLUMNS = {
    "rank": int,
    "item": str,
    "name": str,
    "score": float,
    "text": str,
    "list": str,
    "quantity": float,
    "campaign": str,
}
"""Of a table of lists. The subject, or the item that the list is for, comes before them."""


def entry_rows(answers: Iterable[tuple[str, bytes]]) -> Iterator[tuple[object, ...]]:
    """A row for each entry: its owner, and then `ENTRY_COLUMNS`."""
    for owner, encoded in answers:
        answer = msgspec.json.decode(encoded)
        for rank, each in enumerate(answer["items"], 1):
            each |= {"rank": rank, "text": each["because"].get("text"), "list": answer["id"]}
            yield owner, *map(each.get, ENTRY_COLUMNS)
