"""The build backend: hatchling, with a hook that puts compiled kernels into the wheel.

Compiling means running the package, so a wheel's build needs all its dependencies. Hatchling's own
`require-runtime-dependencies` would make an editable install fetch them twice, for nothing.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["dependencies"]


class ShipKernels(BuildHookInterface):
    """The wheel still suits any machine: one that cannot use these kernels compiles its own."""

    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            return
        self.app.display_waiting("Compiling the kernels. That takes a minute or two.")
        self._folder = TemporaryDirectory()  # It lasts as long as this hook.
        # An installer's own PYTHONPATH leads to the dependencies.
        path = os.pathsep.join(["stream", *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "scripts/precompile.py", self._folder.name]
        subprocess.run(command, cwd=self.root, env=os.environ | {"PYTHONPATH": path}, check=True)
        build_data["force_include"][self._folder.name] = "nextevent/kernels/shipped"
