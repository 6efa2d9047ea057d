"""When a model served or an experiment ran. These go by the wall clock, in whole seconds."""

import time
from datetime import UTC, datetime


def now() -> int:
    return int(time.time())


def as_date(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
