"""A command line written against a release keeps working. flags.json lists what was released."""

import json
from pathlib import Path

import pytest
import typer

from nextevent.cli import app

RELEASED = json.loads(Path(__file__).with_name("flags.json").read_text())


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_flag_is_still_taken(command):
    parameters = typer.main.get_command(app).commands[command].params
    taken = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
    assert set(RELEASED[command].split()) <= taken
