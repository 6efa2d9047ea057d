import os
import shutil

import pytest


def need(present, cure):
    """Skip when something outside the project is missing, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(cure)


def need_program(name, package):
    need(shutil.which(name), f"Install {name}, such as with `apt-get install {package}`.")
