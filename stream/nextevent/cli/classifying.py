"""The work of `nextevent classify`, apart from its flags so that `--help` need not load numpy.

The model that is shown and saved is fitted to all the rows. Folds only estimate its accuracy.
"""

from collections import Counter
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, astuple

from nextevent.cli.outputs import print_json, write_csv
from nextevent.display.terminal import printable, progress, tell
from nextevent.errors import InputError
from nextevent.kernels.arrays import Bools
from nextevent.research.classify import decision_list
from nextevent.research.classify.decision_list import DecisionList
from nextevent.research.classify.examples import BasketExamples, Examples, TableExamples
from nextevent.research.classify.labelled import Labelled, Wanted, read_examples
from nextevent.research.classify.max_score import LabelCounts, Scoring
from nextevent.research.classify.rule_sets import Search, fit_rule_set
from nextevent.research.classify.validation import Result, folds_for, result_of
from nextevent.settings import Settings

_SHOWN_RULES = 30
_DELTA = 0.05


class Fit(NamedTuple):
    model: DecisionList
    training: Result
    folds: list[Result]
    bound: float | None
    """The VC bound on the true error, which only a max-score list has."""


def fit(
    examples: Examples,
    is_positive: Bools,
    labels: tuple[str, str],
    how: Search | Scoring,
    max_left: int | None,
    folds: int,
    seed: int,
) -> Fit:
    """A rule set if `how` is a search, and else a max-score list."""
    done = count(1)
    runs_per_fit = how.restarts if isinstance(how, Search) else 1

    def learn(some: Examples, answers: Bools) -> tuple[DecisionList, LabelCounts | None]:
        if isinstance(how, Search):
            return fit_rule_set(some, answers, labels, how, lambda: advance(next(done))), None
        counts = LabelCounts(max_left or (2 if isinstance(some, BasketExamples) else 3))
        counts.learn(some, answers)
        advance(next(done))
        return counts.decision_list(labels, how), counts

    results = []
    with progress("Fitting", (1 + folds) * runs_per_fit) as advance:
        for train, test in folds_for(is_positive, folds, seed):
            model = learn(examples.take(train), is_positive[train])[0]
            results.append(result_of(model, examples.take(test), is_positive[test]))
        model, counts = learn(examples, is_positive)
    training = result_of(model, examples, is_positive)
    bound = counts.vc_bound(1 - training.accuracy, _DELTA) if counts else None
    return Fit(model, training, results, bound)


def show(fit: Fit, rows: int, as_json: bool) -> None:
    model, training, folds, bound = fit
    fair = Result(*np.mean(list(map(astuple, folds)), axis=0).tolist()) if folds else None
    if as_json:
        facts = {"rows": rows, "positive": model.labels[1], "training_accuracy": training.accuracy}
        details = {"folds": folds, "vc_bound": bound, "model": _lines(model)}
        print_json(asdict(fair or training) | facts | details)
        return
    print(*map(printable, _lines(model)), sep="\n", end="\n\n")
    print(f"On its {rows:,} training rows: {_in_words(training)}")
    if fair:
        print(f"Mean of {len(folds)} held-out folds: {_in_words(fair)}")
    else:
        print("Pass --cv 5 for a fair figure.")
    if bound is not None:
        remark = " (vacuous)" if bound >= 1 else ""
        print(f"VC bound on the true error, at 95%: {bound:.3f}{remark}")


def apply(
    saved: Path, file: Path, label: str | None, out: Path | None, settings: Settings, as_json: bool
) -> None:
    """Predict with a saved model. Given a label, report the accuracy too."""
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
        write_predictions(model, found, out)
    if as_json:
        rules, conditions = model.size
        result = {"accuracy": accuracy, "rules": rules, "conditions": conditions}
        print_json(result | {"rows": len(predicted), "predicted": Counter(predicted)})
    elif accuracy is not None:
        print(f"On {len(predicted):,} rows: {_in_words(Result(accuracy, *model.size))}")


def write_predictions(model: DecisionList, found: Labelled, out: Path | None) -> None:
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
