"""Help opens with a handful of flags, and shows only those that mean something for the profile."""

import re
import subprocess
import sys

import pytest

from nextevent.cli import app

CLINICAL = "--profile", "clinical"


def panels(text):
    """The flags of each, by its title."""
    found = {}
    for line in text.splitlines():
        if title := re.match(r"╭─ (.+?) ─", line):
            flags = found[title[1]] = set()
        elif flag := re.match(r"│ [ *]{0,3}(--[\w-]+)", line):
            flags.add(flag[1])
    found.pop("Arguments", None)
    return found


def test_replay_leads_with_the_flags_of_its_profile(nextevent):
    common = {"--out", "--state", "--json", "--profile", "--model", "--help"}
    shop, *_ = panels(nextevent("replay", "--help").out).values()
    assert shop == common | {"--shadow", "--catalogue"}
    clinic, *_ = panels(nextevent("replay", *CLINICAL, "--help").out).values()
    assert clinic == common | {"--horizon", "--predict", "--visits"}


@pytest.mark.parametrize(
    ("flags", "shown", "hidden"),
    [
        ((), {"--arm", "--max-left"}, {"--horizon", "--visits"}),
        (CLINICAL, {"--horizon", "--roll-up"}, {"--arm", "--max-left"}),
        ((*CLINICAL, "--visits"), {"--max-left", "--roll-up"}, {"--arm", "--horizon"}),
    ],
)
def test_flags_that_mean_nothing_are_not_shown(nextevent, flags, shown, hidden):
    listed = set().union(*panels(nextevent("replay", "--help", *flags).out).values())
    assert shown <= listed and not hidden & listed


def test_a_flag_that_is_not_shown_still_gets_its_own_error(nextevent):
    assert "--horizon 9d has no meaning without" in nextevent.refusal("demo", "--horizon", "9d")


def test_the_profile_may_come_from_a_variable_or_the_config_file(nextevent, tmp_path, monkeypatch):
    (config := tmp_path / "clinic.toml").write_text('profile = "clinical"')
    assert "--horizon" in nextevent("serve", "--help", "--config", config).out
    monkeypatch.setenv("NEXTEVENT_PROFILE", "clinical")
    assert "--horizon" in nextevent("serve", "--help").out
    monkeypatch.setenv("NEXTEVENT_PROFILE", "unheard-of")
    assert "--profile" in nextevent("serve", "--help").out


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_every_command_opens_with_a_short_panel(nextevent, command):
    first, *_ = panels(nextevent(command, "--help").out).values()
    assert 2 <= len(first) <= 10


def test_no_help_imports_numba():
    code = """
import sys
from nextevent.cli import run
for flags in [], ["--profile", "clinical"], ["--profile", "clinical", "--visits"]:
    assert run(["replay", "--help", *flags]) == 0
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
