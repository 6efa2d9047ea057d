"""The `nextevent` command. Each subcommand is the function of its name, in the module of its name.

All of them are imported for `--help`, so each imports what is heavy only when it runs. An expected
failure is one line on stderr, with status 2 for wrong input and 1 for the rest.
"""

import gc
import logging
import os
import signal
import sys
import warnings
from pkgutil import resolve_name
from typing import Annotated

import typer

from nextevent.cli.options import DomainCommand
from nextevent.errors import NexteventError, SettingsWarning, StorageError
from nextevent.temporary import remove_abandoned, remove_own

# By their headings in `--help`.
_COMMANDS = {
    "Try it": ("demo", "replay", "report", "inspect"),
    "Run it": ("serve", "worker", "publish", "tail", "lists"),
    "Look after state": ("backup", "restore", "export", "settings", "reset"),
    "Study": ("rules", "tune", "classify", "experiment", "bound"),
}
FAILED = 1
WRONG_INPUT = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _heading, _names in _COMMANDS.items():
    for _name in _names:
        _function = resolve_name(f"nextevent.cli.{_name}:{_name}")
        app.command(cls=DomainCommand, rich_help_panel=_heading)(_function)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Predict the next item of a basket, and explain each answer with a rule."""
    if version:
        from importlib.metadata import version as version_of

        print(f"nextevent {version_of('nextevent')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        with warnings.catch_warnings(action="default", category=SettingsWarning):
            warnings.showwarning = lambda message, *_, **__: _complain(str(message))
            return app(arguments, prog_name="nextevent", standalone_mode=False) or 0
    except typer.TyperException as error:
        is_command = any(arguments[0] in names for names in _COMMANDS.values())
        command = f"{arguments[0]} " if is_command else ""
        _complain(f"{error.format_message().rstrip('.')}. See nextevent {command}--help.")
        return WRONG_INPUT
    except NexteventError as error:
        _complain(str(error))
        return FAILED if isinstance(error, StorageError) else WRONG_INPUT
    except typer.Abort:
        return FAILED


def _complain(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


def _end_by_signal(number: int, _: object) -> None:
    """Clean up, and then end as the signal would have ended it. State is safe against any crash.

    An exception would not do: DuckDB turns it into an error of its own, and a finaliser drops it.
    """
    remove_own()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process is not ended by that.


def main() -> None:
    # No matrix is large enough to gain from threads, and idle ones spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Processing makes many objects and no cycles, so frequent collections find nothing.
    gc.set_threshold(200_000, 50, 100)
    # The event loop waits this long for a busy thread after each of its many system calls.
    sys.setswitchinterval(0.001)
    # Libraries would print their own account of a failure that gets one clear line here.
    logging.getLogger().addHandler(logging.NullHandler())
    # Windows would write pipes and files in a code page that lacks most items' names, and "→".
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    for number in signal.Signals:
        # One that is ignored, as under nohup, stays so.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _end_by_signal)
    remove_abandoned()
    status = run(sys.argv[1:])
    gc.freeze()  # Spares the exit a last, slow collection.
    sys.exit(status)
