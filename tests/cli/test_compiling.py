import sys

import numba
import pytest

from nextevent.cli.compiling import telling_of_compiling


@pytest.mark.parametrize(("is_terminal", "times"), [(True, 1), (False, 0)])
def test_only_a_terminal_is_told_of_compiling_and_only_once(
    capsys, monkeypatch, is_terminal, times
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    double = numba.njit(lambda n: 2 * n)
    with telling_of_compiling():
        double(1)
        double(1.5)
    assert capsys.readouterr().err.count("Compiling") == times

    with telling_of_compiling():
        double(2)
    assert capsys.readouterr().err == ""
