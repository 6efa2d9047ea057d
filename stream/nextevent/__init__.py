"""nextevent predicts the next item of a basket, and explains each answer with a rule."""

from typing import TYPE_CHECKING

from nextevent.errors import InputError, NexteventError, StateError
from nextevent.records import Recommendation

if TYPE_CHECKING:
    from nextevent.predictor import Predictor

__all__ = ["InputError", "NexteventError", "Predictor", "Recommendation", "StateError"]


def __getattr__(name: str) -> object:
    # Importing numba takes longer than most commands that do not need it.
    if name == "Predictor":
        from nextevent.predictor import Predictor

        return Predictor
    raise AttributeError(f"module 'nextevent' has no attribute {name!r}")
