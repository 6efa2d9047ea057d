"""nextevent predicts the next item of a basket, and explains each answer with a rule."""

from typing import TYPE_CHECKING

from nextevent.core.records import Recommendation
from nextevent.errors import InputError, NexteventError, StateError, import_extra

if TYPE_CHECKING:
    from nextevent.offline import evaluate
    from nextevent.predictor import Predictor
    from nextevent.research.classify.estimators import MaxScoreClassifier as MaxScoreClassifier
    from nextevent.research.classify.estimators import RuleSetClassifier as RuleSetClassifier

# The classifiers are public too, but `import *` must work without scikit-learn.
__all__ = ["InputError", "NexteventError", "Predictor", "Recommendation", "StateError", "evaluate"]


def __getattr__(name: str) -> object:
    # Importing numba takes longer than most commands that do not need it.
    if name == "Predictor":
        from nextevent.predictor import Predictor

        return Predictor
    if name == "evaluate":
        from nextevent.offline import evaluate

        return evaluate
    if name in ("MaxScoreClassifier", "RuleSetClassifier"):
        import_extra("sklearn", "classify", name)
        from nextevent.research.classify import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'nextevent' has no attribute {name!r}")
