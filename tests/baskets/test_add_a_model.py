"""Follows docs/add-a-model.md on a copy of the package."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scipy.stats import binomtest

import nextevent
from tests.support.commands import NEXTEVENT, read_records, write_events
from tests.support.events import shop_for
from tests.support.server import Client, Servers

PAGE = Path(__file__).parents[2] / "docs/add-a-model.md"


@pytest.mark.thorough
def test_one_file_and_one_line_give_a_model_for_replay_a_shadow_and_the_api(tmp_path):
    source, line = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[-2:]
    package = shutil.copytree(Path(nextevent.__file__).parent, tmp_path / "nextevent")
    (package / "baskets/models/wilson.py").write_text(source)
    registry = package / "settings/registry.py"
    registry.write_text(registry.read_text().replace("\nMODELS = {\n", "\nMODELS = {\n" + line))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    orders = [["salsa", "chips"]] * 8 + [["salsa"]] * 2 + [["milk"]] * 10 + [["salsa", "chips"]]
    events = [e for number, items in enumerate(orders) for e in shop_for(items, str(number))]
    file = write_events(tmp_path / "events.jsonl", events)

    def replay(*flags):
        command = [*NEXTEVENT, "replay", file, "--json", *flags]
        return json.loads(subprocess.check_output(command, env=environment))["accuracy"]

    def wilson(together, support):
        return pytest.approx(binomtest(together, support).proportion_ci(method="wilson").low, 1e-4)

    serving = replay("--model", "wilson", "--out", tmp_path / "out")["main"]
    best = read_records(tmp_path / "out/recommendations.jsonl")[-2]["items"][0]
    assert (best["item"], best["score"], best["because"]["if"]) == (
        "chips",
        wilson(8, 10),
        ["salsa"],
    )
    assert replay("--shadow", "wilson")["wilson"].items() > serving.items()

    with Servers(tmp_path) as servers:
        client = Client(servers.start("--model", "wilson", environment=environment).port)
        client.post(events)
        assert client.recommend(subject="ann", items=["salsa"])["items"][0]["score"] == wilson(
            9, 11
        )
