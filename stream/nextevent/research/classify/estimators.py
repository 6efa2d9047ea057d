"""Both classifiers as scikit-learn estimators.

This file only converts arrays, data frames and labels, and checks parameters. As scikit-learn
requires, a constructor stores its arguments untouched, which is what a dataclass's does, and `fit`
checks them.
"""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from nextevent.core.events import tidy
from nextevent.errors import InputError, SettingsError
from nextevent.kernels.arrays import Bools, Floats
from nextevent.research.classify import decision_list
from nextevent.research.classify.decision_list import DecisionList, Label
from nextevent.research.classify.examples import (
    BasketExamples,
    Examples,
    TableExamples,
    column_of,
    text_column,
)
from nextevent.research.classify.max_score import LabelCounts, Scoring
from nextevent.research.classify.posterior import Priors
from nextevent.research.classify.rule_sets import Likelihood, Search, fit_rule_set

# In bytes. Composing accents takes quadratic time, and no real item has so long a name.
_LONGEST_COMPOSED = 1024


# Equality, hashing and repr stay those of scikit-learn.
@dataclass(kw_only=True, eq=False, repr=False)
class _DecisionListClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    _method: ClassVar[str]
    if TYPE_CHECKING:  # No field: it is there only after a fit.
        _model: DecisionList = field(init=False)

    positive: Label | None = None
    baskets: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __str__(self) -> str:
        return str(self._model) if hasattr(self, "_model") else repr(self)

    def predict(self, X: Any) -> NDArray[Any]:
        examples = self._examples(X, is_first=False)
        negative, positive = (self.classes_.tolist().index(each) for each in self._model.labels)
        places = np.where(self._model.is_positive(examples), positive, negative)
        return np.asarray(self.classes_[places])

    def predict_proba(self, X: Any) -> Floats:
        examples = self._examples(X, is_first=False)
        model = self._model
        chances = np.array([rule.chance for rule in model.rules])[model.fired(examples)]
        is_positive = self.classes_ == model.labels[1]
        return np.where(is_positive, chances[:, None], 1 - chances[:, None])

    def explain(self, X: Any) -> list[str]:
        """The rule behind each prediction."""
        examples = self._examples(X, is_first=False)
        return list(map(self._model.words, self._model.fired(examples).tolist()))

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self._model.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A saved model, ready to predict. The parameters that made it are not saved."""
        model = decision_list.load(Path(path))
        if model.method != cls._method:
            raise InputError(f"{path} holds a {model.method} model. Load it with the other class.")
        loaded = cls(baskets=model.features is None, positive=model.labels[1])
        loaded._model = model
        loaded.classes_ = np.unique(model.labels)
        if model.features is not None:
            loaded.n_features_in_ = len(model.features)
            if model.features != _numbered(len(model.features)):
                loaded.feature_names_in_ = np.array(model.features, object)
        return loaded

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _examples(self, X: Any, is_first: bool) -> Examples:
        """`is_first` records the columns' names and number, which later calls must match."""
        if not is_first:
            check_is_fitted(self)
        if self.baskets:
            if hasattr(X, "columns") or any(isinstance(each, str) for each in X):
                raise InputError("With baskets=True, give a list of lists of items.")
            return BasketExamples(
                [tidy(str(item), _LONGEST_COMPOSED) for item in basket] for basket in X
            )
        if hasattr(X, "iloc") and np.ndim(X) == 2 and X.size:
            columns = [_from_series(X.iloc[:, n]) for n in range(X.shape[1])]
        else:
            given = np.array(X, object) if isinstance(X, list) else X
            array = check_array(given, dtype=None, ensure_all_finite=False, estimator=self)
            columns = [column_of(column.tolist()) for column in array.T]
        validate_data(self, X, reset=is_first, skip_check_array=True)
        names = getattr(self, "feature_names_in_", _numbered(len(columns)))
        return TableExamples(dict(zip(names, columns, strict=True)), len(columns[0]))

    def _labels(
        self, y: Any, examples: Examples, classes: Any = None
    ) -> tuple[tuple[Label, Label], Bools]:
        """The negative and the positive label, and which rows are positive."""
        if y is None:
            raise InputError("This classifier requires y to be passed, but the target y is None.")
        y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
        check_classification_targets(y)
        check_consistent_length(range(len(examples)), y)
        known = np.unique(y if classes is None else classes)
        if len(known) > 2 or not np.isin(y, known).all():
            found = np.union1d(known, y)[:5].tolist()
            raise InputError(
                f"Only binary classification is supported. The labels include {found}."
            )
        names = known.tolist()
        if self.positive is not None and self.positive not in names:
            raise InputError(f"positive is {self.positive!r}. Give one of {names}.")
        # The positive label goes last, which is also its place by default.
        names.sort(key=lambda name: name == self.positive)
        self.classes_ = known
        return (names[0], names[-1]), y == names[-1]


@dataclass(kw_only=True, eq=False, repr=False)
class RuleSetClassifier(_DecisionListClassifier):
    """Multi-value rule sets, found by simulated annealing. docs/classify.md has the parameters."""

    _method = "rule-sets"

    likelihood: Likelihood = "two-phase"
    priors: dict[str, float] | None = None
    theta: float | Sequence[float] = 1.0
    steps: int = Search().steps
    restarts: int = Search().restarts
    random_state: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        is_known = self.likelihood in get_args(Likelihood)
        if not (is_known and _are_counts(self.steps, self.restarts)):
            raise SettingsError("Give 'two-phase' or 'wang', and steps and restarts of 1 or more.")
        if unknown := set(self.priors or ()) - vars(Priors()).keys():
            raise SettingsError(f"There is no prior {min(unknown)!r}. Use {list(vars(Priors()))}.")
        examples = self._examples(X, is_first=True)
        labels, is_positive = self._labels(y, examples)
        state = self.random_state
        seed = state if isinstance(state, int) else int(check_random_state(state).randint(2**31))
        priors = Priors(**self.priors or {})
        search = Search(self.likelihood, priors, self.theta, self.steps, self.restarts, seed)
        self._model = fit_rule_set(examples, is_positive, labels, search)
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class MaxScoreClassifier(_DecisionListClassifier):
    """A decision list of every rule, by adjusted confidence or, given `theta`, minimum support."""

    _method = "max-score"

    k: float = 5.0
    theta: int | None = None
    max_left: int = 3

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, classes=None, counts=None)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Count more rows. The first call takes `classes`, if its rows may lack one of them."""
        if not hasattr(self, "_model"):
            return self._learn(X, y, classes, counts=None)
        return self._learn(X, y, self.classes_, self._held_counts())

    def vc_bound(self, X: Any, y: Any, delta: float = 0.05) -> float:
        """Given the training rows: with chance 1 - delta, the true error is at most this."""
        return self._held_counts().vc_bound(1 - float(self.score(X, y)), delta)

    def _held_counts(self) -> LabelCounts:
        check_is_fitted(self)
        if not hasattr(self, "_counts"):
            raise InputError("A saved model holds its rules, and not all the counts. Fit it again.")
        return self._counts

    def _learn(self, X: Any, y: Any, classes: Any, counts: LabelCounts | None) -> Self:
        is_theta_usable = self.theta is None or _are_counts(self.theta)
        if not (self.k >= 0 and self.max_left in (1, 2, 3) and is_theta_usable):
            raise SettingsError("Give k of 0 or more, theta of 1 or more, and max_left up to 3.")
        examples = self._examples(X, is_first=counts is None)
        labels, is_positive = self._labels(y, examples, classes)
        self._counts: LabelCounts = counts or LabelCounts(self.max_left)
        self._counts.learn(examples, is_positive)
        self._model = self._counts.decision_list(labels, Scoring(self.k, self.theta))
        return self


def _are_counts(*values: object) -> bool:
    return all(isinstance(value, numbers.Integral) and int(value) > 0 for value in values)


def _numbered(count: int) -> tuple[str, ...]:
    """scikit-learn's names for columns that have none."""
    return tuple(f"x{number}" for number in range(count))


def _from_series(series: Any) -> NDArray[Any]:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    if series.dtype.name == "category":
        return text_column(series.tolist())
    return column_of(series.tolist())
