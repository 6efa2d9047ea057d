"""Accuracy, size and CPU time of the classifiers and their peers, on the same five folds."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import wittgenstein
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import data_folder
from nextevent import MaxScoreClassifier, RuleSetClassifier
from nextevent.research.classify.validation import folds_for

FILES = "tic-tac-toe.csv", "mushroom.csv", "adult.csv.gz"


def size_of_ours(model) -> tuple[int, int]:
    return model._model.size


def size_of_ripper(model) -> tuple[int, int]:
    return len(model.ruleset_.rules), model.ruleset_.count_conds()


def size_of_tree(model) -> tuple[int, int]:
    """Leaves, and the tests on the way to each."""
    depths = model.tree_.compute_node_depths()[model.tree_.children_left < 0] - 1
    return len(depths), depths.sum()


def size_of_boosting(model) -> tuple[int, int]:
    nodes = np.concatenate([tree.nodes for (tree,) in model._predictors])
    return nodes["is_leaf"].sum(), nodes["depth"][nodes["is_leaf"] > 0].sum()


# How to make each, whether it needs one-hot columns, and its rules and conditions.
MODELS: dict[str, tuple[Callable, bool, Callable]] = {
    "rule sets": (lambda: RuleSetClassifier(random_state=0), False, size_of_ours),
    "max-score": (MaxScoreClassifier, False, size_of_ours),
    "RIPPER": (lambda: wittgenstein.RIPPER(random_state=0), False, size_of_ripper),
    "CART": (lambda: DecisionTreeClassifier(ccp_alpha=2e-4, random_state=0), True, size_of_tree),
    "boosting": (lambda: HistGradientBoostingClassifier(random_state=0), True, size_of_boosting),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="with the label in the last column")
    warnings.simplefilter("ignore")
    for path in parser.parse_args().files or [data_folder() / "classify" / name for name in FILES]:
        table = pd.read_csv(path)
        labels = table.pop(table.columns[-1])
        y = (labels == labels.max()).to_numpy(int)
        print(f"{path.name}: means of accuracy, rules, conditions and CPU-seconds a fit")
        for name, (make, is_one_hot, size_of) in MODELS.items():
            rows, results = pd.get_dummies(table) if is_one_hot else table, []
            for train, test in folds_for(y == 1, 5, 0):
                model, started = make(), time.process_time()
                model.fit(
                    rows.iloc[train], y[train], **{"pos_class": 1} if name == "RIPPER" else {}
                )
                seconds = time.process_time() - started
                accuracy = np.mean(np.equal(model.predict(rows.iloc[test]), y[test]))
                results.append((accuracy, *size_of(model), seconds))
            print(
                "| {} | {:.2%} | {:,.1f} | {:,.1f} | {:.2f} |".format(name, *np.mean(results, 0)),
                flush=True,
            )


if __name__ == "__main__":
    main()
