"""Rigged workers that are forked with their imports done, which makes a fault several times
cheaper.

Each is a process of its own, which reads only its own disk and the broker, as any other would.
"""

import multiprocessing
import os
import signal
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.chaos.preloaded"])


def _run(arguments, log, environment):
    from tests.chaos import rigged

    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    sys.argv = ["nextevent", *arguments]
    rigged.run()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, stderr, env):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, stderr.name, env))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("worker", timeout)
        return self.poll()

    def send_signal(self, how):
        if self.poll() is None:
            os.kill(self.pid, how)

    def terminate(self):
        self.send_signal(signal.SIGTERM)
