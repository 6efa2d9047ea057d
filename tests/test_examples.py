import subprocess
import sys
from pathlib import Path


def run(name, *arguments):
    example = Path(__file__).parents[1] / "examples" / name
    return subprocess.check_output([sys.executable, example, *arguments], text=True)


def test_the_kafka_client(cluster):
    cluster.start_ready("a")
    assert run("kafka_client.py", cluster.broker.address, cluster.prefix) == "['chips']\n"


def test_the_dataframe():
    rows = [line.split()[-3] for line in run("dataframe.py").splitlines()[1:]]
    assert rows == ["chips", "lime", "chips"]
