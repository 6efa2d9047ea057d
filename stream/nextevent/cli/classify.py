"""`nextevent classify`: fit a two-class model to a labelled file, or apply a saved one.

Only the flags and their conflicts are here. The work is in `classifying`, which loads numpy.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nextevent.cli.options import AsJson, more, with_settings
from nextevent.cli.outputs import require_apart
from nextevent.display.terminal import tell
from nextevent.errors import InputError
from nextevent.settings import Settings
from nextevent.settings.registry import PAPERS_MODEL

_COLUMNS = {"subject_col", "basket_col", "item_col"}
Method = Literal["rule-sets", "max-score"]


@with_settings(_COLUMNS | {"k", "layout", "sheet", "encoding", "decimal", "max_unzipped_mb"})
def classify(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A table of examples, or baskets by item.")],
    label: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    method: Annotated[Method, typer.Option(help="A few rules, or every one.")] = "rule-sets",
    cv: Annotated[int | None, typer.Option(min=2, help="Cross-validate in so many folds.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the model of all rows here.")] = None,
    load: Annotated[Path | None, typer.Option(help="Apply this saved model instead.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write predictions and rules, as CSV.")] = None,
    positive: Annotated[str | None, more("Default: the last label in order.")] = None,
    drop: Annotated[list[str] | None, more("Leave this column out.")] = None,
    seed: Annotated[int, more("Fixes the search and the folds.", min=0)] = 0,
    likelihood: Annotated[Literal["two-phase", "wang"], more("For rule sets.")] = "two-phase",
    restarts: Annotated[int, more("For rule sets.", min=1)] = 3,
    theta: Annotated[int | None, more("For max-score: the least support, not K.", min=1)] = None,
    max_left: Annotated[
        int | None, more("For max-score. Default: 3, or 2 for baskets.", min=1, max=3)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a readable two-class model to a labelled file, or apply a saved one."""
    from nextevent.cli import classifying
    from nextevent.research.classify.labelled import Wanted, read_examples, two_labels
    from nextevent.research.classify.max_score import Scoring
    from nextevent.research.classify.rule_sets import Search

    if load and (cv or save):
        raise InputError("--load applies a model as it is. Leave out --cv and --save.")
    for written in (save, out):
        require_apart(written, [file, load])
    if load:
        classifying.apply(load, file, label, out, settings, as_json)
        return
    ranking = settings.changed(model=PAPERS_MODEL).ranking
    k = ranking.fixed_k
    if label is None or ranking.k == "auto":
        raise InputError("Give --label COLUMN to fit, with a number for --k; or --load to apply.")
    as_baskets = {"rows": True, "attributes": False}.get(settings.files.layout)
    found = read_examples(file, Wanted(label, drop or (), as_baskets), settings.inputs, tell)
    labels, is_positive = two_labels(found.labels, positive, label)
    search = Search(likelihood, restarts=restarts, seed=seed)
    how = search if method == "rule-sets" else Scoring(k, theta)
    fit = classifying.fit(found.examples, is_positive, labels, how, max_left, cv or 0, seed)
    if save:
        fit.model.save(save)
    if out:
        classifying.write_predictions(fit.model, found, out)
    classifying.show(fit, len(found.examples), as_json)
