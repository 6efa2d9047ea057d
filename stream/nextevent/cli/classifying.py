"""The work of `nextevent classify`, apart from its flags so that `--help` need not load numpy.

The model that is shown and saved is fitted to all the rows. Folds only estimate its accuracy. No
output may overwrite the file that is read.
"""

from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, astuple

from nextevent.cli.display import print_json, printable, progress, tell, write_csv
from nextevent.errors import InputError
from nextevent.kernels.arrays import Bools
from nextevent.research.classify import decision_list
from nextevent.research.classify.decision_list import DecisionList
from nextevent.research.classify.examples import BasketExamples, Examples, TableExamples
from nextevent.research.classify.labelled import Labelled, Wanted, read_examples, two_labels
from nextevent.research.classify.max_score import LabelCounts, Scoring, vc_slack
from nextevent.research.classify.rule_sets import Search, fit_rule_set
from nextevent.research.classify.validation import Result, cross_validate, result_of
from nextevent.settings import Settings

_SHOWN_RULES = 30
_DELTA = 0.05
_AS_BASKETS = {"rows": True, "attributes": False}


class Hyperparameters(NamedTuple):
    is_rule_set: bool
    search: Search
    k: float
    theta: int | None
    max_left: int | None


class FitOptions(NamedTuple):
    """What to predict, and what to report and write."""

    label: str
    positive: str | None
    dropped: list[str]
    folds: int | None
    save: Path | None
    out: Path | None
    as_json: bool


class _Fitter:
    """Fits by either method. It keeps the last fit's |A|, which the VC bound needs."""

    def __init__(
        self, how: Hyperparameters, labels: tuple[str, str], report: Callable[[], None]
    ) -> None:
        self.left_sides = 0
        self._how = how
        self._labels = labels
        self._report = report

    def __call__(self, examples: Examples, is_positive: Bools) -> DecisionList:
        how = self._how
        if how.is_rule_set:
            return fit_rule_set(examples, is_positive, self._labels, how.search, self._report)
        counts = LabelCounts(how.max_left or (2 if isinstance(examples, BasketExamples) else 3))
        counts.learn(examples, is_positive)
        self.left_sides = counts.left_sides()
        self._report()
        return counts.decision_list(self._labels, Scoring(how.k, how.theta))


def fit(file: Path, how: Hyperparameters, asked: FitOptions, settings: Settings) -> None:
    _check_apart(file, asked.save, asked.out)
    wanted = Wanted(asked.label, asked.dropped, _AS_BASKETS.get(settings.files.layout))
    found = read_examples(file, wanted, settings.inputs, tell)
    labels, is_positive = two_labels(found.labels, asked.positive, asked.label)
    examples = found.examples
    runs_per_fit = how.search.restarts if how.is_rule_set else 1
    fits = 1 + (asked.folds or 0)
    done = count(1)
    with progress("Fitting", fits * runs_per_fit) as advance:
        fitter = _Fitter(how, labels, lambda: advance(next(done), ""))
        folds = (
            cross_validate(fitter, examples, is_positive, asked.folds, how.search.seed)
            if asked.folds
            else []
        )
        model = fitter(examples, is_positive)
    own = result_of(model, examples, is_positive)
    error = 1 - own.accuracy
    bound = (
        None
        if how.is_rule_set
        else error + vc_slack(len(examples), fitter.left_sides, error, _DELTA)
    )
    if asked.save:
        model.save(asked.save)
    if asked.out:
        _write_predictions(model, found, asked.out)
    if asked.as_json:
        facts = {"rows": len(examples), "positive": labels[1], "training_accuracy": own.accuracy}
        details = {"folds": folds, "vc_bound": bound, "model": _lines(model)}
        print_json(asdict(_mean(folds) if folds else own) | facts | details)
    else:
        _show_fit(model, len(examples), own, folds, bound)


def _mean(folds: list[Result]) -> Result:
    return Result(*np.mean(list(map(astuple, folds)), axis=0).tolist())


def _show_fit(
    model: DecisionList, rows: int, training: Result, folds: list[Result], bound: float | None
) -> None:
    print(*map(printable, _lines(model)), sep="\n", end="\n\n")
    print(f"On its {rows:,} training rows: {_in_words(training)}")
    if folds:
        print(f"Mean of {len(folds)} held-out folds: {_in_words(_mean(folds))}")
    else:
        print("Pass --cv 5 for a fair figure.")
    if bound is not None:
        remark = " (vacuous)" if bound >= 1 else ""
        print(f"VC bound on the true error, at 95%: {bound:.3f}{remark}")


def apply(
    saved: Path, file: Path, label: str | None, out: Path | None, settings: Settings, as_json: bool
) -> None:
    """Predict with a saved model. Given a label, report the accuracy too."""
    _check_apart(file, out)
    _check_apart(saved, out)
    model = decision_list.load(saved)
    wanted = Wanted(label, as_baskets=model.features is None, as_text=True)
    found = read_examples(file, wanted, settings.inputs, tell)
    if isinstance(table := found.examples, TableExamples):
        used = {condition.feature for rule in model.rules for condition in rule.conditions}
        if missing := used - table.columns.keys():
            raise InputError(
                f"{file} has no column {min(missing)!r}, which the model reads. Add it."
            )
    predicted = [str(model.label_of(number)) for number in model.fired(found.examples).tolist()]
    if unknown := set(found.labels) - set(map(str, model.labels)):
        raise InputError(f"{file}: the model knows no label {min(unknown)!r}. Check --label.")
    accuracy = float(np.mean(np.equal(predicted, found.labels))) if label else None
    if out or not (as_json or label):
        _write_predictions(model, found, out)
    if as_json:
        rules, conditions = model.size
        result = {"accuracy": accuracy, "rules": rules, "conditions": conditions}
        print_json(result | {"rows": len(predicted), "predicted": Counter(predicted)})
    elif accuracy is not None:
        print(f"On {len(predicted):,} rows: {_in_words(Result(accuracy, *model.size))}")


def _check_apart(read: Path, *written: Path | None) -> None:
    if any(path and path.resolve() == read.resolve() for path in written):
        raise InputError(f"{read} would be overwritten. Write to another file.")


def _write_predictions(model: DecisionList, found: Labelled, out: Path | None) -> None:
    fired = model.fired(found.examples).tolist()
    rows = (
        (name, model.label_of(n), model.words(n)) for name, n in zip(found.ids, fired, strict=True)
    )
    write_csv(out, ("row" if model.features else "basket", "prediction", "rule"), rows)


def _lines(model: DecisionList) -> list[str]:
    """The first rules, and the default."""
    last = len(model.rules) - 1
    lines = [model.line(number) for number in range(min(last, _SHOWN_RULES))]
    if last > _SHOWN_RULES:
        lines.append(f"... and {last - _SHOWN_RULES:,} more, which --save keeps")
    return [*lines, model.line(last)]


def _in_words(result: Result) -> str:
    accuracy, rules, conditions = astuple(result)
    return f"accuracy {accuracy:.2%}, {rules:,g} rules, {conditions:,g} conditions"
