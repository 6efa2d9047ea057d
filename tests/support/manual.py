"""Runs the commands of docs/operations.md and docs/backups.md, as written, against a broker."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.cluster import WorkerProcess
from tests.support.commands import NEXTEVENT, eventually

PAGES = [Path(__file__).parents[2] / f"docs/{name}.md" for name in ("operations", "backups")]


class Manual:
    """Only the broker's address and the prefix are replaced."""

    def __init__(self, cluster):
        self._cluster = cluster
        sections = re.split(r"^## ", "".join(map(Path.read_text, PAGES)), flags=re.MULTILINE)
        self.unrun = {
            section.partition("\n")[0]: commands
            for section in sections
            if (commands := re.findall(r"^nextevent (.*)", section, re.MULTILINE))
        }

    def step(self, heading):
        """Run the procedure's next command. A server is returned when it is ready."""
        line = self.unrun[heading].pop(0)
        if not self.unrun[heading]:
            del self.unrun[heading]
        cluster = self._cluster
        line = line.replace("kafka:9092", cluster.broker.address).replace("shop", cluster.prefix)
        arguments = shlex.split(line)
        if arguments[0] not in ("serve", "worker"):
            done = subprocess.run([*NEXTEVENT, *arguments], cwd=cluster.folder, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            return None
        command, _flag, state, *flags = arguments
        server = WorkerProcess(
            [*NEXTEVENT, command, *flags], cluster.folder / state, launch=cluster.launch
        )
        cluster.workers.append(server)
        eventually(server.is_ready)
        return server

    def follow(self, heading):
        """Run the rest of the procedure. Returns what its last command did."""
        while True:
            result = self.step(heading)
            if heading not in self.unrun:
                return result
