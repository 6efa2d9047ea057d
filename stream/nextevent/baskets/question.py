"""A shop's request for a list: what it can ask beyond the fields that all requests share."""

from typing import Annotated

from msgspec import Meta

from nextevent.core.catalogue.where import Where
from nextevent.core.questions import Question


class ShopQuestion(Question):
    """Where a list is to stand, and for whom. With no subject, the population answers.

    `where` keeps the items that pass all its tests, and `per_category` caps those of one category.
    """

    where: Where | None = None
    per_category: Annotated[int, Meta(ge=1, le=1000)] | None = None
