"""The settings that a trial recommends, as a file for `--config`.

It holds what the trial ran with, so that a server does what was measured. It always names the
model, whose default may change. Brokers, logins and tokens are no part of a trial, so it never
holds them, even if the report's own `--config` did.

Its first line has a checksum of the rest. So a later report can tell a file that it may replace
from one that somebody has added to.
"""

import zlib
from pathlib import Path

import tomli_w

from nextevent.errors import InputError
from nextevent.settings import EvaluationSettings, FileSettings, Settings
from nextevent.settings.stored import OF_STATE, StoredSettings, to_store

# The shadows are the trial's own. `format` is left out with all that a state does not remember:
# that of some old files would make a server refuse live events of any other.
_SAVED = (
    *(name for name in OF_STATE if name not in EvaluationSettings.__struct_fields__),
    "cache_mb",
    *FileSettings.__struct_fields__,
)
_MOST_BYTES = 2**24
"""Of an earlier file. One that is cut short here fails its checksum."""


def config_of(settings: Settings) -> bytes:
    """Paths in it are absolute, so it works from any folder."""
    body = tomli_w.dumps(to_store(settings, StoredSettings(), _SAVED).values).encode()
    return _heading_for(body) + body


def require_replaceable(path: Path) -> None:
    """Refuses a file that holds anything, unless it is just as a report wrote it."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as earlier:
                heading, body = earlier.readline(_MOST_BYTES), earlier.read(_MOST_BYTES)
            if heading != _heading_for(body):
                raise InputError(
                    f"{path} holds something that no report wrote. Give --save-config another name."
                )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --save-config another name.") from None


def _heading_for(body: bytes) -> bytes:
    return b"# Recommended by nextevent report (%08x). Give it to --config.\n" % zlib.crc32(body)
