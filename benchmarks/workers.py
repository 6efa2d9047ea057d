"""Workers beside release 1 and other stream processors, on one broker with four partitions.

Eight workers get eight. To give each of four the traffic of one, add `--times 4`.

The parts are `live` (send 100 events, await their committed lists, repeat), `backlog` and
`latency`. CPU time is that of the contender's own processes, after a warm-up.

To try a change, keep `make kafka` running, and pass:
    --broker 127.0.0.1:9092 --quick --only live --of nextevent
To see where the time goes, add `--profile FOLDER`. py-spy then samples each measured part.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

from benchmarks.common import default_file, some_of
from benchmarks.streaming import traffic
from benchmarks.streaming.contenders import CONTENDERS, Workers
from benchmarks.streaming.load import STEP_EVENTS
from benchmarks.streaming.report import print_tables
from benchmarks.streaming.trial import BACKLOG, Plan, idle_faust_microseconds, trial
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster

PARTS = "live", "backlog", "latency"
SEVERAL_WORKERS = {"four-workers": 4, "eight-workers": 8}
IDLE_FAUST = "idle-faust"
NAMES = (*CONTENDERS, *SEVERAL_WORKERS, IDLE_FAUST)
# The others would only make the run longer: latency has a target for these alone.
LATENCY_OF = "nextevent", "release-1", "echo"


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags go to this checkout's workers.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--only", type=some_of(PARTS), default=PARTS, help=",".join(PARTS))
    parser.add_argument("--of", type=some_of(NAMES), help=",".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="fewer events, in one round")
    parser.add_argument("--rounds", type=int, help="default: 3")
    parser.add_argument("--rate", type=int, default=2000, help="events a second, for latency")
    parser.add_argument("--times", type=int, default=1, help="so many times the carts and events")
    parser.add_argument("--file", type=Path, default=default_file())
    parser.add_argument("--broker", help="HOST:PORT of a running broker; topics are left on it")
    parser.add_argument("--profile", type=Path, metavar="FOLDER")
    return parser.parse_known_args()


def measure(
    name: str, parts: set[str], flags: list[str], plan: Plan, cluster: Cluster
) -> Iterator[tuple[str, float]]:
    if name == IDLE_FAUST:
        if "backlog" in parts:
            yield BACKLOG, idle_faust_microseconds(plan.stretches["backlog"], cluster)
    elif parts:
        contender = CONTENDERS.get(name) or Workers(count=SEVERAL_WORKERS[name])
        if isinstance(contender, Workers) and not contender.is_release:
            contender = contender._replace(flags=(*contender.flags, *flags))
        yield from trial(name, contender, parts, plan, cluster)


def run_round(
    arguments: argparse.Namespace, flags: list[str], plan: Plan, broker: Broker, folder: Path
) -> Iterator[tuple[str, str, float]]:
    """Contenders take turns, so that a slow spell of the machine does not fall on one alone."""
    for name in arguments.of or NAMES:
        parts = set(arguments.only)
        if not arguments.of and name not in LATENCY_OF:
            parts.discard("latency")
        with Cluster(broker, folder, max(4, SEVERAL_WORKERS.get(name, 1))) as cluster:
            try:
                for figure, value in measure(name, parts, flags, plan, cluster):
                    yield name, figure, value
            except RuntimeError:
                for worker in cluster.workers:
                    print(worker.log.read_text()[-3000:], file=sys.stderr)
                raise


def main() -> None:
    arguments, flags = parse_arguments()
    sizes = traffic.QUICK if arguments.quick else traffic.FULL
    times = arguments.times
    sizes = {part: times * size for part, size in sizes.items()}
    stretches = traffic.stretches_of(arguments.file, sizes, times * traffic.OPEN_CARTS)
    plan = Plan(stretches, arguments.rate, arguments.profile, times * STEP_EVENTS)
    measured = ", ".join(f"{part} {sizes[part]:,}" for part in arguments.only)
    print(
        f"{arguments.file.name}, {times * traffic.OPEN_CARTS} carts. Events: {measured}", flush=True
    )
    results = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        given = nullcontext(SimpleNamespace(address=arguments.broker))
        with given if arguments.broker else Broker(folder / "broker") as broker:
            for _ in range(arguments.rounds or (1 if arguments.quick else 3)):
                for name, figure, value in run_round(arguments, flags, plan, broker, folder):
                    print(f"  {name:14}{figure:32}{value:8.1f}", flush=True)
                    results[figure][name].append(value)
    print_tables(results)


if __name__ == "__main__":
    main()
