"""`nextevent bound`: generalisation bounds, from numbers or from a file's baskets."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from nextevent.cli.options import FILES, AsJson, with_settings
from nextevent.cli.outputs import print_json
from nextevent.display.accuracy import losses_by_name
from nextevent.display.terminal import console, table, tell, tracked
from nextevent.errors import InputError
from nextevent.settings import Settings
from nextevent.settings.registry import PAPERS_MODEL


class Theorem(StrEnum):
    VC = "vc"
    LARGE_SAMPLE = "large-sample"
    MIN_SUPPORT = "min-support"
    CLASSIFICATION = "classification"
    SEQUENCES = "sequences"


@with_settings(FILES | {"k", "theta", "reference_k", "gamma"}, first=("k",))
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
    from nextevent.baskets.models.adjusted_confidence import AdjustedConfidence
    from nextevent.baskets.models.min_support import MinSupport
    from nextevent.io.files import InputFile
    from nextevent.research.studies.bounds import THEOREMS, BoundInputs
    from nextevent.research.studies.sample import Sample, mean_of

    ranking = settings.changed(model=PAPERS_MODEL).ranking
    k, theta = ranking.fixed_k, ranking.theta
    reference_k, gamma = settings.evaluation.reference_k, settings.evaluation.gamma
    if not (0 < delta < 1 and 0 <= error <= 1 and (p is None or 0 < p <= 1)) or ranking.k == "auto":
        raise InputError(
            "Give --delta inside 0 to 1, --error and --p up to 1, and a number for --k."
        )
    is_estimate = file is not None and p is None
    losses = {}
    if file:
        sample = Sample(InputFile(file, settings.inputs).baskets(tell))
        m = m or len(sample.baskets)
        left_sides = left_sides or len(sample.items) + 1
        p = p or sample.rarest_share()
        loss = MarginLoss(reference_k, gamma)
        for name, model in ("adjusted-confidence", AdjustedConfidence), ("min-support", MinSupport):
            rule = model.rule_for(ranking)
            baskets = tracked(sample.baskets, name, len(sample.baskets))
            losses[name] = mean_of(sample.losses_of(each, rule, loss) for each in baskets)
    if m is None:
        raise InputError("Give a file of baskets, or --m with --left-sides and --p.")
    # Whether each theorem applies, and what it needs to.
    conditions = {
        Theorem.VC: (left_sides and not file, "--left-sides, and no file"),
        Theorem.LARGE_SAMPLE: (left_sides and p and m > 1, "--left-sides, --p and m > 1"),
        Theorem.MIN_SUPPORT: (theta < m, "--theta below m"),
        Theorem.CLASSIFICATION: (p and k and not file, "--p, K > 0 and no file"),
        Theorem.SEQUENCES: (p and k, "--p and K > 0"),
    }
    problem = BoundInputs(m, left_sides or 1, p or 1, k, reference_k, theta, gamma, delta)
    bounds = []
    for each in theorem or [each for each, (applies, _) in conditions.items() if applies]:
        applies, needs = conditions[each]
        if not applies:
            raise InputError(f"--theorem {each} needs {needs}.")
        if losses:
            measured = losses.get(each, losses["adjusted-confidence"])
            error = measured.new_gamma if each is Theorem.SEQUENCES else measured.gamma
        bounds += THEOREMS[each](replace(problem, error=error))
    if as_json:
        print_json({"bounds": bounds, "losses": losses, "estimated": is_estimate})
        return
    for name, measured in losses.items():
        named = ", ".join(map(" ".join, losses_by_name(measured).items()))
        print(f"Training losses of {name}: {named}")
    rows = []
    for found in bounds:
        figures = ("" if n is None else f"{n:.5g}" for n in (found.beta, found.slack, found.bound))
        marks = ["vacuous"] * found.vacuous + ["no guarantee"] * (not found.guarantee)
        rows.append([found.name, *figures, ", ".join(marks)])
    shown = table(["result", "beta", "slack", "bound", ""], rows, numbers=(1, 2, 3))
    console().print(shown, "", *(f"{each.name}: {each.note}" for each in bounds), sep="\n")
    if is_estimate:
        print(f"These are estimates: p = {p:.3g} is a sample frequency, not a probability.")
    if any(found.vacuous for found in bounds):
        print("A bound of 1 or more says nothing. Choose K with `nextevent tune` instead.")
