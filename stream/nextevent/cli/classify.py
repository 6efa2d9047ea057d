"""`nextevent classify`: fit a two-class model to a labelled file, or apply a saved one.

Only the flags and their conflicts are here. The work is in `classifying`, which loads numpy.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.options import AsJson, with_settings
from nextevent.errors import InputError
from nextevent.settings import Settings


class Method(StrEnum):
    RULE_SETS = "rule-sets"
    MAX_SCORE = "max-score"


class Likelihood(StrEnum):
    TWO_PHASE = "two-phase"
    WANG = "wang"


@with_settings(
    also=(
        "k",
        "layout",
        "sheet",
        "encoding",
        "decimal",
        "subject_col",
        "basket_col",
        "item_col",
        "max_unzipped_mb",
    )
)
def classify(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A table of examples, or baskets by item.")],
    label: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    method: Method = Method.RULE_SETS,
    positive: Annotated[str | None, typer.Option(help="Default: the last label in order.")] = None,
    cv: Annotated[int | None, typer.Option(min=2, help="Cross-validate in so many folds.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the model of all rows here.")] = None,
    load: Annotated[Path | None, typer.Option(help="Apply this saved model instead.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write each prediction and its rule, as CSV.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="Leave this column out.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    likelihood: Annotated[Likelihood, typer.Option(help="For rule sets.")] = Likelihood.TWO_PHASE,
    restarts: Annotated[int, typer.Option(min=1, help="For rule sets.")] = 3,
    theta: Annotated[
        int | None, typer.Option(min=1, help="For max-score: the least support, in place of K.")
    ] = None,
    max_left: Annotated[
        int | None, typer.Option(min=1, max=3, help="For max-score. Default: 3, or 2 for baskets.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a readable two-class model to a labelled file, or apply a saved one."""
    from nextevent.cli import classifying
    from nextevent.research.classify.rule_sets import Search

    if load and (cv or save):
        raise InputError("--load applies a model as it is. Leave out --cv and --save.")
    if load:
        classifying.apply(load, file, label, out, settings, as_json)
        return
    if label is None or settings.ranking.k == "auto":
        raise InputError("Give --label COLUMN to fit, with a number for --k; or --load to apply.")
    search = Search(likelihood.value, restarts=restarts, seed=seed)
    how = classifying.Hyperparameters(
        is_rule_set=method is Method.RULE_SETS,
        search=search,
        k=settings.ranking.k,
        theta=theta,
        max_left=max_left,
    )
    asked = classifying.FitOptions(
        label=label,
        positive=positive,
        dropped=drop or [],
        folds=cv,
        save=save,
        out=out,
        as_json=as_json,
    )
    classifying.fit(file, how, asked, settings)
