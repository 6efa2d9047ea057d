"""Structured logs on stderr, for the commands that keep running.

They hold no subjects, items or secrets. So an exception is logged by its type and stack alone, and
libraries may log only warnings and errors.
"""

import logging
import signal
import sys
import traceback
from collections.abc import Callable, Coroutine, Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import typer

from nextevent.errors import NexteventError
from nextevent.settings import LogSettings

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
_REPEAT_SECONDS = 30


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        facts = {k: v for k, v in vars(record).items() if k not in _STANDARD and v is not None}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text can quote an event, so only its type and place are logged.
            frames = traceback.extract_tb(error.__traceback__)
            facts["error"] = type(error).__name__
            facts["stack"] = [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames]
        level = record.levelname.lower()
        message = record.getMessage()
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message}
            return msgspec.json.encode(line | facts, enc_hook=str).decode()
        return " ".join([time, level, message, *(f"{k}={v}" for k, v in facts.items())])


class _Unrepeated(logging.Filter):
    """While a broker is away, aiokafka says so a hundred times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("nextevent"):
            return True
        place = record.pathname, record.lineno
        if is_news := record.created - self._said_at.get(place, 0) > _REPEAT_SECONDS:
            self._said_at[place] = record.created
        return is_news


def start_logging(logs: LogSettings) -> None:
    """Replace any earlier handlers, so it is safe to call twice."""
    level = logs.log_level.upper()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=not sys.stderr.isatty()))
    # A new broker says this while it creates its own topics.
    handler.addFilter(lambda record: "CoordinatorNotAvailable" not in record.getMessage())
    handler.addFilter(_Unrepeated())
    # Libraries stay at warnings or above: below that they print records.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelName(level)),
        handlers=[handler],
        force=True,
    )
    logging.getLogger("nextevent").setLevel(level)


def log_changes(changes: Iterable[str]) -> None:
    """Of the stored settings. They quote the operator's own flags, which may name items."""
    for change in changes:
        logging.getLogger(__name__).warning(
            "a stored setting has changed", extra={"change": change}
        )


def run_service(main: Callable[[], Coroutine[None, None, None]], logs: LogSettings) -> None:
    """Run a worker or a server. A bug ends it with a log line: a traceback can quote events."""
    try:
        from uvloop import run
    except ImportError:  # There is none for Windows.
        from asyncio import run  # type: ignore[assignment]

    # Nothing has been taken on yet, so a stop this early is a clean one too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        run(main())
    except NexteventError:
        raise
    except Exception:
        start_logging(logs)
        logging.getLogger(__name__).exception(
            "stopped by an unexpected error, before committing it"
        )
        raise typer.Exit(1) from None
