import json
from fractions import Fraction

import msgspec
import pytest


def plain(records, *left_out):
    """Records as the JSON that users see, less their ids, and the words that no oracle has."""
    left_out = ("id", "text", "model", *left_out)
    return json.loads(
        msgspec.json.encode(records),
        object_hook=lambda each: {k: v for k, v in each.items() if k not in left_out},
    )


def _with_fractions_as(convert, value):
    if isinstance(value, dict):
        return {key: _with_fractions_as(convert, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_fractions_as(convert, each) for each in value]
    return convert(value) if isinstance(value, Fraction) else value


def nearest_floats(value):
    """For scores, which must be the very float nearest to the exact fraction."""
    return _with_fractions_as(float, value)


def close_to(value):
    """For sums of floats."""
    return _with_fractions_as(lambda exact: pytest.approx(float(exact), abs=1e-12), value)
