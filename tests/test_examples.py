import os
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat

from tests.support.commands import eventually
from tests.support.events import shop_for

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], text=True)


def test_the_kafka_client_and_the_faust_app(cluster, tmp_path):
    cluster.start_ready("a")
    assert run("kafka_client.py", cluster.broker.address, cluster.prefix) == "['chips']\n"

    cluster.send(shop_for(["tea", "jam"], "first") + shop_for(["tea", "jam"], "second"))
    command = [sys.executable, EXAMPLES / "faust_app.py", "worker", "--without-web"]
    environment = os.environ | {"BROKER": cluster.broker.address, "PREFIX": cluster.prefix}
    with (log := tmp_path / "faust.log").open("w") as file:
        app = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=tmp_path)
    try:
        # Jam is the only item that ann's first basket can foretell.
        for line in ("Offer jam to ann", "Foretold 100% of ann's basket"):
            eventually(lambda: line in log.read_text() or app.poll() is not None, 60)
            assert line in log.read_text()
    finally:
        app.kill()
        app.wait()


def test_the_notebook():
    notebook = nbformat.read(EXAMPLES / "orders.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute()
    scores = notebook.cells[-1].outputs[-1]["data"]["text/plain"]
    assert all(model in scores for model in ("basket", "LastOrder", "buy again"))
