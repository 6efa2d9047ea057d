"""Starts `python -m MODULE` by forking a process with the imports done: they are most of a start.

Each is a process of its own, which reads only its own disk and the broker, as any other would. It
skips the interpreter's own start and exit, so a test of those, or of another PYTHONPATH, needs
`subprocess`.
"""

import contextlib
import faulthandler
import importlib
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import subprocess
import sys
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])
_ENTRY_POINTS = {
    "nextevent": ("nextevent.cli", "main"),
    "tests.chaos.rigged": ("tests.chaos.rigged", "run"),
    "tests.support.clocked": ("tests.support.clocked", "run"),
}


def fork(command, stderr, env=None):
    """Stands in for `subprocess.Popen`, and leaves any other program to it."""
    python, flag, module, *arguments = command
    if (python, flag) != (sys.executable, "-m") or module not in _ENTRY_POINTS:
        return subprocess.Popen(command, stderr=stderr, env=env)
    with contextlib.chdir(_ROOT):  # The server finds `tests` by its working folder.
        multiprocessing.forkserver.ensure_running()
    return _Forked(module, arguments, stderr.name, dict(os.environ if env is None else env))


def _run(module, arguments, log, environment):
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    faulthandler.enable()
    sys.argv = ["nextevent", *arguments]
    home, function = _ENTRY_POINTS[module]
    getattr(importlib.import_module(home), function)()


class _Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, *what):
        self._process = _CONTEXT.Process(target=_run, args=what)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("nextevent", timeout)
        return self.poll()

    def send_signal(self, how):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):  # It may have ended since.
                os.kill(self.pid, how)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
