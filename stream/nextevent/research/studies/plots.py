"""The two figures of Rudin et al.: accuracy by algorithm, and support by a rule's rank.

Matplotlib is an extra, imported only when a figure is asked for. Figures are drawn without pyplot,
so they need no display.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nextevent.errors import InputError, import_extra
from nextevent.kernels.arrays import Floats
from nextevent.state.backup import whole_file


def check_can_plot(path: Path) -> None:
    """Call before slow work."""
    import_extra("matplotlib", "plots", "--plot")
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(
            f"--plot cannot be {path}. Name a .png, .svg or .pdf in an existing folder."
        )


@contextmanager
def _figure(path: Path, title: str, panels: int = 1) -> Iterator[Any]:
    """Yields the axes, and saves the figure when the block ends."""
    figure = import_extra("matplotlib.figure", "plots", "--plot").Figure((10, 4.5), layout="tight")
    # The title is a file's name, in which $ must stay text.
    figure.suptitle(title, parse_math=False)
    yield figure.subplots(1, panels, sharey=True)
    with whole_file(path, replace=True) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def plot_trials(results: Floats, names: Sequence[str], title: str, path: Path) -> None:
    """A box for each algorithm. `results` is by trial, then by algorithm."""
    with _figure(path, title) as axes:
        axes.boxplot(results, tick_labels=names, showmeans=True)
        axes.set_ylabel("AvgCorrect")
        axes.tick_params(axis="x", labelrotation=45)


def plot_support_by_rank(supports: Mapping[float, Sequence[int]], title: str, path: Path) -> None:
    """A panel for each K, of the supports of its rules in order of rank."""
    with _figure(path, title, len(supports)) as panels:
        for axes, (k, counts) in zip(panels, supports.items(), strict=True):
            axes.scatter(range(1, len(counts) + 1), counts, s=5)
            axes.set(title=f"K = {k:g}", xlabel="rank by adjusted confidence")
        panels[0].set_ylabel("baskets that hold the whole rule")
