"""A user's own model: plain Python from outside the package, as a `Model`.

It is any object with `score(cart, history, population)`. Everything else is done here, so it is
filtered, explained, served and scored like ours. Its code is imported only if this process's own
settings name it, and never because a state, a backup or a topic does.

In a server, a failure of that code costs the list, and is logged. Anywhere else it is an error.
"""

import logging
import math
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from nextevent.baskets.models.in_order import SCORED, InOrder
from nextevent.baskets.models.own_population import Population
from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.models.without_rules import ModelWithoutRules
from nextevent.baskets.placements.placement import ranks_in
from nextevent.baskets.purchase_index import NO_PURCHASES
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import TOGETHER
from nextevent.core.catalogue.filters import traits_for
from nextevent.core.models.model import Environment, Ranking
from nextevent.errors import InputError, SettingsError
from nextevent.settings import ModelSettings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOGS = 10
_MOST_NAME_CHARACTERS = 256
_WANTED = "Return a dictionary of items and finite numbers."

Scored = tuple[str, float]


class _NonsenseError(Exception):
    """Its message quotes nothing that the model returned, so it may be logged."""


class OwnModel(ModelWithoutRules):
    """`around` makes a subclass for each of a process's own models."""

    name: ClassVar[str]
    scorer: ClassVar[Any]
    is_serving: ClassVar[bool]
    logged_at: ClassVar[float] = -math.inf

    @classmethod
    def around(cls, name: str, given: object | None, is_serving: bool) -> type:
        """A subclass for the user's model.

        `given` is the object or its class. Without one, `name` says where to import it from.
        """
        try:
            found = _imported(name) if given is None else given
            scorer = found() if isinstance(found, type) else found
        except (Exception, SystemExit) as error:
            raise SettingsError(
                f"The model {name} cannot be loaded: {_described(error)}. Write it as "
                "package.module:Name, in this folder or on PYTHONPATH."
            ) from error
        if not callable(getattr(scorer, "score", None)):
            raise SettingsError(f"The model {name} has no method score(cart, history, population).")
        return type(
            cls.__name__, (cls,), {"name": name, "scorer": scorer, "is_serving": is_serving}
        )

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self.statistics = (TOGETHER,) if settings.prior == "collaborative" else ()
        self._toolkit = environment.toolkit
        self._ranker = PrefixRanker(environment.toolkit)
        self._least_score = settings.min_score or -math.inf

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        vocabulary = self._toolkit.vocabulary
        basket = vocabulary.names_of(query.basket)
        history = tuple(each.items for each in query.history)
        population = Population(query.population, vocabulary)
        bought = Counter(item for items in history for item in items)
        ranks = []
        ranking = Ranking([], [], [])
        for length in range(query.first_ranked, len(basket) + 1):
            scores = self._scores(basket[:length], history, population)
            listable = self._listable(scores, basket[:length], query)
            # The controls may raise any of them.
            listed = listable if query.arrangement.is_needed else islice(listable, query.top)
            rows = [(vocabulary.number_of[item], score, bought[item]) for item, score in listed]
            scorer = InOrder(np.array(rows, SCORED), NO_PURCHASES, len(history))
            prefix = replace(query, basket=query.basket[:length], first_ranked=length)
            ranking = self._ranker.rank(scorer, prefix, int(length > len(basket) - lists))
            ranks += ranks_in(ranking.items, query.basket[length : length + 1].tolist())
        repeats = [item in bought for item in basket[query.first_ranked :]]
        return Ranking(ranks, repeats, ranking.items)

    def _scores(
        self, cart: Sequence[str], history: Sequence[Sequence[str]], population: Population
    ) -> list[Scored]:
        """The best first. Ties go to the name that sorts first."""
        try:
            scores = _checked(self.scorer.score(cart, history, population))
        except (Exception, SystemExit) as error:
            self._fail(error)
            return []
        return sorted(scores.items(), key=lambda each: (-each[1], each[0]))

    def _listable(
        self, scores: list[Scored], cart: Sequence[str], query: CartQuery
    ) -> Iterator[Scored]:
        vocabulary = self._toolkit.vocabulary
        unwanted = {*cart, *vocabulary.names_of(query.excluded)}
        for item, score in scores:
            if score < self._least_score:
                return
            # A request's own filter was made before this item was known, so it cannot vouch for it.
            if item in unwanted or (query.blocked is not None and item not in vocabulary.number_of):
                continue
            (number,) = vocabulary.numbers([item])
            if not traits_for(query, self._toolkit.catalogue).blocked[number]:
                yield item, score

    @classmethod
    def _fail(cls, error: BaseException) -> None:
        is_nonsense = isinstance(error, _NonsenseError)
        if not cls.is_serving:
            cause = str(error) if is_nonsense else f"It raised {_described(error)}. Mend it."
            raise InputError(f"The model {cls.name} failed. {cause}") from error
        if time.monotonic() - cls.logged_at > _SECONDS_BETWEEN_LOGS:
            cls.logged_at = time.monotonic()
            facts = {"model": cls.name, "cause": str(error) if is_nonsense else None}
            log.error("a model failed, so its list is empty", exc_info=error, extra=facts)


def _imported(name: str) -> object:
    # As `python -m` would, but last, so that no file here can take the place of a library.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return resolve_name(name)


def _checked(scores: Any) -> dict[str, float]:
    """A pandas Series will do too."""
    if not isinstance(scores, Mapping) and not hasattr(scores, "to_dict"):
        raise _NonsenseError(f"It returned a {type(scores).__name__}. {_WANTED}")
    checked = {}
    for item, score in scores.items():
        if not isinstance(item, str | Integral) or not 0 < len(str(item)) <= _MOST_NAME_CHARACTERS:
            raise _NonsenseError(f"It returned a {type(item).__name__} that is no item. {_WANTED}")
        if not isinstance(score, Real) or not math.isfinite(score):
            raise _NonsenseError(f"It returned a score that is no finite number. {_WANTED}")
        # This refuses half a surrogate pair, which no record could hold.
        checked[str(item).encode().decode()] = float(score)
    return checked


def _described(error: BaseException) -> str:
    """With the line of the user's code at which it was raised, if it was."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if each.filename != __file__ and each.filename[0] != "<"]
    is_own = own and not isinstance(error, ImportError | AttributeError | SyntaxError)
    place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if is_own else ""
    return f"{type(error).__name__}{place} ({str(error)[:200]})"
