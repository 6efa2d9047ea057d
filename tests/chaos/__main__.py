"""`make chaos`: the long schedule of faults."""

import argparse
import shutil
import tempfile
from pathlib import Path

from deploy.kafka.broker import Broker
from tests.chaos.harness import schedule, survive
from tests.support.brokers import QUICK_CLEANER, ThreeBrokers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=300)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--brokers", type=int, choices=[1, 3], default=1)
parser.add_argument("--pause", type=float, default=0.1, help="seconds between bursts of 40 events")
parser.add_argument("--only", help="run only the faults whose names contain this")
parser.add_argument("--unfenced", action="store_true", help="switch fencing off, to see it fail")
parser.add_argument("settings", nargs="*", help="such as prior=none")
arguments = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="nextevent-chaos-"))
print(f"Logs are in {folder}, which is kept if anything goes wrong.", flush=True)
brokers = ThreeBrokers if arguments.brokers == 3 else Broker
with brokers(folder / "broker", properties=QUICK_CLEANER) as broker:
    found = survive(
        broker,
        folder,
        schedule(arguments.seed, arguments.faults, arguments.only or ""),
        dict(setting.split("=") for setting in arguments.settings),
        arguments.seed,
        fenced=not arguments.unfenced,
        pause=arguments.pause,
        tell=lambda words: print(words, flush=True),
    )
if found:
    raise SystemExit("\n".join(found))
shutil.rmtree(folder)
print(f"{arguments.faults} faults: no output lost, doubled or changed, and no count wrong.")
