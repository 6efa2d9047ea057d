"""A kernel on disk is used exactly when compiling again would give the same code."""

import importlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numba.core import config, event
from numba.core.codegen import JITCPUCodegen

from nextevent.kernels import cache
from nextevent.kernels.cpu import PORTABLE_CPU

# Only the last file has anything to do with numpy or kernels at first sight.
SOURCES = {
    "toy_rates": "BONUS = 100\nUNUSED = 1\n",
    "toy_tariff": """
from typing import NamedTuple

class Tariff(NamedTuple):
    rate: int

    def toy_price(self, count):
        return self.rate * count
""",
    "toy_till": '''
import numpy as np
import toy_rates
from toy_rates import BONUS
from toy_tariff import Tariff
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import compiled_method, reference

FEES = np.array([1000, 2000])
ROW = np.dtype([("count", "i4"), ("other", "i4")])

@compiled_method
def toy_price(self, count): ...

@compiled
def extras(fee=1):
    """The words of a docstring."""
    return BONUS + FEES[fee]

@kernel
def total(tariff, rows):
    return reference(tariff).toy_price(rows[0].count) + extras()

def run():
    return Pinned(total).call(Tariff(2), np.array([(3, 4)], ROW))
''',
}
TOTAL = 2 * 3 + 100 + 2000


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def start(shared_folder, tmp_path_factory, monkeypatch):
    """Imports the toy afresh from a new place, with one edit, and gives its module."""
    monkeypatch.setattr(config, "CACHE_DIR", str(shared_folder))

    def start(old="", new=""):
        checkout = tmp_path_factory.mktemp("checkout")
        assert any(old in source for source in SOURCES.values())
        for name, source in SOURCES.items():
            (checkout / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(checkout)
        return importlib.import_module("toy_till")

    assert start().run() == TOTAL
    return start


def result_and_whether_compiled(toy):
    with event.install_recorder("numba:compile") as recorder:
        return toy.run(), bool(recorder.buffer)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("BONUS = 100", "BONUS = 300", TOTAL + 200),
        ("1000, 2000", "1000, 5000", TOTAL + 3000),
        ("fee=1", "fee=0", TOTAL - 1000),
        ("BONUS + FEES", "BONUS - FEES", TOTAL - 4000),
        ("self.rate * count", "self.rate + count", TOTAL - 1),
        ('("count", "i4"), ("other", "i4")', '("other", "i4"), ("count", "i4")', TOTAL + 2),
    ],
    ids=["constant", "array", "default", "helper", "method", "dtype"],
)
def test_an_edit_that_matters_changes_the_result(start, old, new, expected):
    assert start(old, new).run() == expected


def test_so_does_a_constant_that_is_read_through_its_module(start):
    for bonus in (500, 700):
        toy = start("return BONUS", "return toy_rates.BONUS")
        toy.toy_rates.BONUS = bonus
        assert toy.run() == TOTAL - 100 + bonus


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("@kernel", "# A comment.\n\n\n@kernel"),
        ("The words of a docstring", "Other words"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("    rate: int\n", "    rate: int\n\n    def label(self):\n        return 'a'\n"),
    ],
    ids=["place", "comment", "docstring", "other constant", "other method"],
)
def test_any_other_edit_compiles_nothing(start, old, new):
    assert result_and_whether_compiled(start(old, new)) == (TOTAL, False)


def test_a_constant_that_was_patched_for_a_while_leaves_nothing_stale(start):
    toy = start("BONUS = 100", "BONUS = 0")
    toy.BONUS = 50
    toy.run()
    toy.BONUS = 0
    other_rows = np.array([(3,)], [("count", "i8")])
    toy.total(toy.Tariff(2), other_rows)  # Numba still has the helper that adds 50.

    toy = start("BONUS = 100", "BONUS = 0")
    assert toy.total(toy.Tariff(2), other_rows) == TOTAL - 100


def test_a_damaged_file_is_compiled_again(start, shared_folder, tmp_path, monkeypatch):
    shutil.copytree(shared_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    for file in tmp_path.rglob("*.kernel"):
        os.truncate(file, file.stat().st_size // 2)
    assert result_and_whether_compiled(start()) == (TOTAL, True)
    assert result_and_whether_compiled(start()) == (TOTAL, False)


def test_a_folder_that_cannot_be_written_costs_only_time(start, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "file"))
    assert result_and_whether_compiled(start()) == (TOTAL, True)


# Some of what LLVM reports of each, as in the x86-64 psABI's table of levels.
IVY_BRIDGE = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,+avx,+f16c,+xsave"
HASWELL = f"{IVY_BRIDGE},+avx2,+bmi,+bmi2,+fma,+lzcnt,+movbe"


@pytest.mark.parametrize(
    ("made_for", "running_on", "is_loaded"),
    [
        ((PORTABLE_CPU, ""), ("haswell", HASWELL), True),
        ((PORTABLE_CPU, ""), ("ivybridge", f"{IVY_BRIDGE},-avx2"), False),
        ((PORTABLE_CPU, ""), ("haswell", HASWELL.replace("+fma", "-fma")), False),
        (("haswell", HASWELL), ("ivybridge", IVY_BRIDGE), False),
    ],
)
def test_code_is_loaded_only_by_a_cpu_that_can_run_it(
    start, tmp_path, monkeypatch, made_for, running_on, is_loaded
):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("a-system", *made_for))
    start().run()
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("a-system", *running_on))
    assert result_and_whether_compiled(start()) == (TOTAL, not is_loaded)


def test_another_process_shares_the_folder_unless_its_bounds_checks_differ(start, shared_folder):
    checkout = start().__file__.removesuffix("toy_till.py")

    def files_after_a_run(**variables):
        variables |= {"NUMBA_CACHE_DIR": str(shared_folder), "PYTHONHASHSEED": "random"}
        command = [sys.executable, "-c", "import toy_till; toy_till.run()"]
        subprocess.run(command, cwd=checkout, env=os.environ | variables, check=True)
        return len(list(shared_folder.rglob("*.kernel")))

    before = len(list(shared_folder.rglob("*.kernel")))
    assert files_after_a_run() == before
    assert files_after_a_run(NUMBA_BOUNDSCHECK="0" if config.BOUNDSCHECK else "1") == before + 1


@pytest.mark.parametrize(("is_terminal", "times"), [(True, 1), (False, 0)])
def test_only_a_terminal_is_told_of_compiling_and_only_once(
    start, tmp_path, capsys, monkeypatch, is_terminal, times
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    cache._tell_of_compiling.cache_clear()
    start().run()
    assert capsys.readouterr().err == ""

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    start().run()
    start("BONUS = 100", "BONUS = 0").run()
    assert capsys.readouterr().err.count("Compiling") == times
