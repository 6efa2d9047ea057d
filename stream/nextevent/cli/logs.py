"""Structured logs on stderr. They hold no subjects, items or secrets."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

import msgspec

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}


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
        level, message = record.levelname.lower(), record.getMessage()
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message}
            return msgspec.json.encode(line | facts, enc_hook=str).decode()
        return " ".join([time, level, message, *(f"{k}={v}" for k, v in facts.items())])


def start_logging(log_format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    as_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Formatter(as_json))
    # A new broker says this while it creates its own topics.
    handler.addFilter(lambda record: "CoordinatorNotAvailable" not in record.getMessage())
    # Libraries stay at warnings or above: below that they print records.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelName(level.upper())),
        handlers=[handler],
        force=True,
    )
    logging.getLogger("nextevent").setLevel(level.upper())
