"""Lets other requests run during one request's long work. All of them share one event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")
# A request takes about ten turns of the loop, and may wait this long in each.
_TURN_SECONDS = 0.004


async def paced(values: Iterable[T]) -> AsyncIterator[T]:
    """The values, with a pause whenever making and using them has taken a whole turn."""
    turn_ends = time.monotonic() + _TURN_SECONDS
    for value in values:
        yield value
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN_SECONDS
