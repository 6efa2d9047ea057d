"""The package keeps its shape: shared code knows no model and no profile, and explains itself."""

import ast
import re
from pathlib import Path

import pytest

import nextevent
from nextevent.core.models.registry import MODELS, PRIORS

PACKAGE = Path(nextevent.__file__).parent
SHARED = ["pipeline", "state", "population", "subjects", "evaluation", "kernels", "runtime"]


@pytest.mark.parametrize("folder", SHARED)
def test_shared_code_does_not_ask_which_model_or_profile_is_running(folder):
    names = {*MODELS, *PRIORS, "clinical", "retail"} - {"none", "revenue"}
    asking = re.compile(r"nextevent\.models\.(blend|priors|adjusted|min_support|support)")
    for file in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            assert not (isinstance(node, ast.Constant) and node.value in names), file
            assert getattr(node, "attr", "") not in ("is_timeline", "visits", "prior"), file
            assert not (isinstance(node, ast.ImportFrom) and asking.match(node.module)), file


def test_every_module_opens_with_its_purpose():
    silent = [f for f in PACKAGE.rglob("*.py") if not ast.get_docstring(ast.parse(f.read_text()))]
    assert silent == []
