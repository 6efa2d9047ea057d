"""The lists of another recommender, as a model, so that they are scored on the same baskets.

A list is for a step of a basket, for a basket, for an item in the cart, for a subject, or for
everyone. At each step the first of those that exists is used, less what the cart already holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from nextevent.core.events import tidy
from nextevent.core.models.model import Environment, Model, Query, Ranking
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.errors import InputError
from nextevent.io.tables.columns import by_usual_names, listed
from nextevent.io.tables.small import open_small_table
from nextevent.settings import InputSettings, ModelSettings
from nextevent.text import text_of

NAME = "lists"
_USUAL_NAMES = {
    "subject": "subject customer customerid user userid patient patientid household householdid",
    "basket": "basket basketid order orderid invoice invoiceno cart cartid",
    "step": "step",
    "for": "for if foritem anchor source",
    "item": "item itemid recommendation recommended then product productid sku stockcode",
    "rank": "rank position",
}


class Owner(NamedTuple):
    """What a list is for. What is not given is blank."""

    subject: str = ""
    basket: str = ""
    step: str = ""
    item: str = ""


class _Entry(Struct):
    item: str | int


class _Line(Struct):
    items: list[str | int | _Entry]
    subject: str | int = ""
    basket: str | int = ""
    step: int | str = ""
    item: str | int = field(name="for", default="")


def read_lists(path: Path, settings: InputSettings) -> dict[Owner, list[str]]:
    """From JSON Lines with `items`, or from a table with a row for each listed item."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return dict(_lines_in(path))
    ranked: dict[Owner, list[tuple[float, str]]] = defaultdict(list)
    with open_small_table(path, settings) as (name, header, rows, *_):
        columns = by_usual_names(header, _USUAL_NAMES)
        if "item" not in columns:
            raise InputError(f"{name}: found no item column among {listed(header)}. Call it item.")
        if len(columns.keys() - {"rank"}) == 1 and len(header) > len(columns):
            raise InputError(
                f"{name}: none of {listed(header)} says whom a list is for. "
                "Call that column subject, basket or for."
            )
        for number, row in rows:
            cells = {role: tidy(row[at]) for role, at in columns.items()}
            owner = Owner(*(cells.get(role, "") for role in ("subject", "basket", "step", "for")))
            try:
                ranked[owner].append((float(cells.get("rank", number)), cells["item"]))
            except ValueError:
                raise InputError(f"{name}:{number}: the rank is no number. Mend the row.") from None
    return {owner: [item for _, item in sorted(own)] for owner, own in ranked.items()}


def _lines_in(path: Path) -> Iterator[tuple[Owner, list[str]]]:
    number = 0
    try:
        with text_of(path.open("rb"), errors="strict") as file:
            for number, text in enumerate(file, 1):  # noqa: B007
                if text.strip():
                    line = msgspec.json.decode(text, type=_Line)
                    parts = line.subject, line.basket, line.step, line.item
                    items = (e.item if isinstance(e, _Entry) else e for e in line.items)
                    yield Owner(*(tidy(str(p)) for p in parts)), [tidy(str(i)) for i in items]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check --lists.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path}:{number}: {error}. Give each line a list of `items`.") from None


def has_opening_list(owners: Iterable[Owner]) -> bool:
    """Whether any list is for an empty cart. If none is, every basket's first step is a miss."""
    return any(not owner.item and owner.step in ("", "0") for owner in owners)


class GivenLists(Model[Query]):
    """It explains nothing, so it can be scored but not served."""

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self.lists: dict[Owner, list[str]] = {}
        self.has_answered = False
        self._vocabulary = environment.toolkit.vocabulary

    def rank(self, query: Query, lists: int) -> Ranking:
        names = self._vocabulary.names_of
        basket = names(query.basket)
        excluded = set(names(query.excluded))
        steps = range(query.first_ranked, len(basket))
        *before, last = (self._list_for(query, basket[:n], excluded) for n in (*steps, len(basket)))
        ranks = [
            listed.index(basket[n]) + 1 if basket[n] in listed else UNLISTED
            for n, listed in zip(steps, before, strict=True)
        ]
        repeats = query.has_had(query.basket[query.first_ranked :])
        return Ranking(ranks, repeats, self._vocabulary.numbers(last).tolist())

    def _list_for(self, query: Query, cart: tuple[str, ...], excluded: set[str]) -> list[str]:
        subject = query.subject
        owners = [
            *(
                Owner(whose, query.basket_id, step)
                for step in (str(len(cart)), "")
                for whose in (subject, "")
                if query.basket_id
            ),
            *(Owner(item=item) for item in query.latest_first(cart)),
            Owner(subject),
            Owner(),
        ]
        found = next(filter(None, map(self.lists.get, owners)), [])
        self.has_answered |= bool(found)
        unwanted = excluded.union(cart)
        return [item for item in dict.fromkeys(found) if item not in unwanted][: query.top]
