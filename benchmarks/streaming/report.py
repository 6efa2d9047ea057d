"""Prints each figure as a table: the median over the rounds, and its ratios to the yardsticks."""

from statistics import median

from benchmarks.streaming.trial import FIGURES

_YARDSTICKS = "nextevent", "release-1", "streams", "quix", "echo"


def print_tables(results: dict[str, dict[str, list[float]]]) -> None:
    """`results` holds each round's value, by figure and then by contender."""
    for figure in filter(results.__contains__, FIGURES):
        medians = {name: median(values) for name, values in results[figure].items()}
        yardsticks = [name for name in _YARDSTICKS if name in medians]
        heads = "".join(f"{'× ' + name:>13}" for name in yardsticks)
        print(f"\n{figure:32}{'median':>8}{'range':>16}{heads}")
        for name, values in results[figure].items():
            spread = f"{min(values):.1f}-{max(values):.1f}"
            ratios = "".join(f"{medians[name] / medians[other]:13.2f}" for other in yardsticks)
            print(f"  {name:30}{medians[name]:8.1f}{spread:>16}{ratios}")
