"""The bias of the risks and the coverage of their intervals, over simulated cohorts."""

import argparse
from multiprocessing import Pool
from statistics import fmean

from tests.support.cohorts import SCENARIOS, answer_for


def figures(name: str, seed: int) -> tuple[float | None, float | None, float | None]:
    answer = answer_for(SCENARIOS[name], f"{name} {seed}")
    return answer.risk, answer.risk_low, answer.risk_high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SCENARIOS), help="default: all")
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    print(f"{'':40} true  numbers   mean  ranges  covered")
    with Pool(arguments.processes) as pool:
        for name in arguments.names:
            truth = SCENARIOS[name].truth
            found = pool.starmap(figures, [(name, seed) for seed in range(arguments.cohorts)])
            risks = [risk for risk, _, _ in found if risk is not None]
            covers = [low <= truth <= high for _, low, high in found if low is not None]
            mean = f"{fmean(risks):6.1%}" if risks else " " * 6
            covered = f"{fmean(covers):8.1%}" if covers else ""
            counts = f"{len(risks):8} {mean} {len(covers) - len(risks):7}"
            print(f"{name:39}{truth:6.1%} {counts} {covered}", flush=True)


if __name__ == "__main__":
    main()
