"""`nextevent experiment`: repeat the comparison of Rudin et al. on a file's baskets.

The seed fixes the trials. A plot's path is checked before they run, so that a mistake costs no
waiting. The work is in `research.studies.experiment`.
"""

from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.options import FILES, AsJson, File, with_settings
from nextevent.cli.outputs import print_json
from nextevent.display.terminal import console, table, tell, tracked
from nextevent.settings import Settings


@with_settings(FILES)
def experiment(
    settings: Settings,
    file: File,
    trials: Annotated[int, typer.Option(min=1, help="How often to draw, learn and predict.")] = 100,
    train: Annotated[int, typer.Option(min=1, help="Baskets to learn from in a trial.")] = 20,
    test: Annotated[int, typer.Option(min=1, help="Baskets to predict in a trial.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the draws.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw box plots in this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the 15 algorithms of Rudin et al. on a file's baskets, as their paper does."""
    import numpy as np

    from nextevent.io.files import InputFile
    from nextevent.research.studies import plots
    from nextevent.research.studies.experiment import ALGORITHMS, outcomes, run_trials

    if plot:
        plots.check_can_plot(plot)
    baskets = InputFile(file, settings.inputs).baskets(_tell_unless_of_order)
    results = np.array([*tracked(run_trials(baskets, trials, train, test, seed), "Trials", trials)])
    if plot:
        plots.plot_trials(results, list(ALGORITHMS), file.name, plot)
    if as_json:
        print_json({"algorithms": outcomes(results)})
        return
    rows = (
        [each.name, f"{each.mean:.4f}", f"{each.sd:.4f}", "*" if each.near_best else ""]
        for each in outcomes(results)
    )
    console().print(table(["algorithm", "AvgCorrect", "sd", ""], rows, numbers=(1, 2)))
    print(f"\n* Not significantly below the best (paired t-test at 5%, {trials} trials).")


def _tell_unless_of_order(note: str) -> None:
    """Every trial shuffles its baskets, so a fixed order in the file flatters nothing."""
    if "--shuffle" not in note:
        tell(note)
