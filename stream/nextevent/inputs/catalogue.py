"""A catalogue file: one row per item."""

import csv
from pathlib import Path

import msgspec

from nextevent.errors import InputError
from nextevent.events import Listing
from nextevent.settings import Settings


def read_catalogue(path: Path, settings: Settings) -> dict[str, Listing]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [
                {key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)
            ]
        return {each.item: each for each in msgspec.convert(rows, list[Listing], strict=False)}
    except (OSError, UnicodeDecodeError, csv.Error, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}. Check --catalogue.") from None
