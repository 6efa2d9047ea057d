"""`nextevent bound`: generalisation bounds, from numbers or from a file's baskets."""

from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer
from msgspec.structs import astuple, replace

from nextevent.cli.display import LOSS_NAMES, console, print_json, progress, table, tell
from nextevent.cli.options import AsJson, with_settings
from nextevent.errors import InputError
from nextevent.settings import (
    FileSettings,
    Settings,
)


class Theorem(StrEnum):
    VC = "vc"
    LARGE_SAMPLE = "large-sample"
    MIN_SUPPORT = "min-support"
    CLASSIFICATION = "classification"
    SEQUENCES = "sequences"


@with_settings(FileSettings, also=("k", "theta", "reference_k", "gamma"))
def bound(
    settings: Settings,
    file: Annotated[
        Path | None, typer.Argument(help="Baskets to take m, |A|, p and the loss from.")
    ] = None,
    theorem: Annotated[list[Theorem] | None, typer.Option(help="Default: all that apply.")] = None,
    m: Annotated[int | None, typer.Option(min=1, max=10**9, help="Training baskets.")] = None,
    left_sides: Annotated[int | None, typer.Option(min=1, help="|A|, with the empty one.")] = None,
    p: Annotated[float | None, typer.Option(help="The least probability of an item.")] = None,
    error: Annotated[float, typer.Option(help="The training error or loss.")] = 0.0,
    delta: Annotated[float, typer.Option(help="The chance that a bound fails.")] = 0.05,
    as_json: AsJson = False,
) -> None:
    """Work out generalisation bounds, from numbers or from a file's baskets."""
    from nextevent.baskets.margin_loss import MarginLoss
    from nextevent.core.models.registry import MODELS
    from nextevent.io.files import InputFile
    from nextevent.research.studies.bounds import THEOREMS, BoundInputs
    from nextevent.research.studies.sample import Sample

    if (
        not (0 < delta < 1 and 0 <= error <= 1 and (p is None or 0 < p <= 1))
        or settings.ranking.k == "auto"
    ):
        raise InputError(
            "Give --delta inside 0 to 1, --error and --p up to 1, and a number for --k."
        )
    sample = Sample(InputFile(file, settings.inputs).baskets(tell)) if file else None
    is_estimate, losses = sample is not None and p is None, {}
    if sample:
        m, left_sides = m or len(sample.baskets), left_sides or len(sample.items) + 1
        p = p or sample.rarest_share()
        for name in ("adjusted-confidence", "min-support"):
            rule = resolve_name(MODELS[name]).rule_for(settings.ranking)
            loss = MarginLoss(settings.evaluation.reference_k, settings.evaluation.gamma)
            with progress(name, len(sample.baskets)) as advance:
                losses[name] = sample.empirical_losses(rule, loss, lambda n: advance(n, ""))
    if m is None:
        raise InputError("Give a file of baskets, or --m with --left-sides and --p.")
    lacks = {
        Theorem.VC: "--left-sides, and no file" if sample or not left_sides else None,
        Theorem.LARGE_SAMPLE: None if left_sides and p and m > 1 else "--left-sides, --p and m > 1",
        Theorem.MIN_SUPPORT: None if settings.ranking.theta < m else "--theta below m",
        Theorem.CLASSIFICATION: "--p, K > 0 and no file"
        if sample or not (p and settings.ranking.k)
        else None,
        Theorem.SEQUENCES: None if p and settings.ranking.k else "--p and K > 0",
    }
    problem = BoundInputs(
        m=m, left_sides=left_sides or 1, p=p or 1, k=settings.ranking.k, delta=delta
    )
    problem = replace(
        problem,
        theta=settings.ranking.theta,
        reference_k=settings.evaluation.reference_k,
        gamma=settings.evaluation.gamma,
    )
    bounds = []
    for each in theorem or [each for each in Theorem if not lacks[each]]:
        if lacks[each]:
            raise InputError(f"--theorem {each} needs {lacks[each]}.")
        if losses:
            measured = losses[
                "min-support" if each is Theorem.MIN_SUPPORT else "adjusted-confidence"
            ]
            error = measured.new_gamma if each is Theorem.SEQUENCES else measured.gamma
        bounds += THEOREMS[each](replace(problem, error=error))
    if as_json:
        print_json({"bounds": bounds, "losses": losses, "estimated": is_estimate})
        return
    for name, measured in losses.items():
        named = zip(LOSS_NAMES, astuple(measured), strict=True)
        print(f"Training losses of {name}: {', '.join(f'{n} {loss:.4f}' for n, loss in named)}")
    shown = table("result", "beta", "slack", "bound", "", numbers=(1, 2, 3))
    for found in bounds:
        figures = ("" if n is None else f"{n:.5g}" for n in (found.beta, found.slack, found.bound))
        marks = ["vacuous"] * found.vacuous + ["no guarantee"] * (not found.guarantee)
        shown.add_row(found.name, *figures, ", ".join(marks))
    console().print(shown, "", *(f"{each.name}: {each.note}" for each in bounds), sep="\n")
    if is_estimate:
        print(f"These are estimates: p = {p:.3g} is a sample frequency, not a probability.")
    if any(found.vacuous for found in bounds):
        print("A bound of 1 or more says nothing. Choose K with `nextevent tune` instead.")
