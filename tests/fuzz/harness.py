"""Runs a parser on one input, and checks what it raises and what it costs.

Each cost may be a constant and a multiple of the input's size. None is a time, so a case gives the
same verdict on any machine:

- memory is tracemalloc's peak, which does not see inside DuckDB or the workbook's process;
- output is the bytes that the parser hands on;
- work is the calls of functions, and the steps that normalising text takes. The steps inside any
  other C function, such as a regular expression's, are not seen.
"""

import cProfile
import random
import re
import tracemalloc
import unicodedata
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

from nextevent import NexteventError
from tests.fuzz.mutations import mutated_bytes

_MARKS = re.compile("[\u0300-\u036f]+")
# Ordering a run of n marks takes up to n * n / 4 swaps, and a call costs about as much as 25.
_SQUARED_MARKS_PER_CALL = 100


class Cost(NamedTuple):
    memory: int
    output: int
    work: int


FIXED = Cost(memory=2**21, output=2**13, work=50_000)
PER_BYTE = Cost(memory=100, output=30, work=30)


class Target(NamedTuple):
    parse: Callable
    """Takes the input and a folder for files. Returns the bytes of its output, or None."""
    seeds: list[bytes]
    mutate: Callable = mutated_bytes
    per_byte: Cost = PER_BYTE
    quick_cases: int = 60


def case(name, target, number, size):
    """The same input for the same arguments."""
    draw = random.Random(f"{name} {number}")
    return target.mutate(draw.choice(target.seeds), draw, size)


def fault_in(target, data, folder):
    """What is wrong with the parser's handling of the input, or None."""
    try:
        cost = _measured(target.parse, data, folder)
    except Exception as error:
        return f"{type(error).__name__} escaped: {str(error)[:100]}"
    for name, spent, fixed, rate in zip(Cost._fields, cost, FIXED, target.per_byte, strict=True):
        if spent > fixed + rate * len(data):
            return f"{name} out of proportion: {spent:,} for {len(data):,} bytes"
    return None


def _measured(parse, data, folder):
    normalize = unicodedata.normalize
    squared_marks = 0

    def counting_normalize(form, text):
        nonlocal squared_marks
        squared_marks += sum(len(run) ** 2 for run in _MARKS.findall(text))
        return normalize(form, text)

    profile = cProfile.Profile()
    with mock.patch.object(unicodedata, "normalize", counting_normalize):
        tracemalloc.start()
        try:
            output = profile.runcall(parse, data, folder) or 0
        except NexteventError:
            output = 0
        finally:
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
    calls = sum(entry.callcount for entry in profile.getstats())
    return Cost(peak, output, calls + squared_marks // _SQUARED_MARKS_PER_CALL)
