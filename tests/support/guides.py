"""Types the commands of a guide into one shell, as they are written. Only the port differs."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from deploy.kafka.broker import free_port
from tests.support.commands import eventually
from tests.support.http import request
from tests.support.needs import need_program

ROOT = Path(__file__).parents[2]
# tests/web/test_storefront.py starts the storefront.
NOT_RUN = "python examples/storefront/app.py"
NIGHTLY = "nextevent lists"


def follow_guide(page, folder, site):
    """With the package that is installed in `site`. Returns the shell's stdout."""
    for program in ("curl", "jq", "openssl"):
        need_program(program, program)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    port = free_port()
    path = os.pathsep.join(
        [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    for name in ("examples", "stream"):
        (folder / name).symlink_to(ROOT / name)
    out = folder / "out"
    err = folder / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail"],
            cwd=folder,
            env=os.environ | {"PATH": path, "PYTHONPATH": str(site), "NEXTEVENT_PORT": str(port)},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    def is_serving():
        assert shell.poll() is None, err.read_text()
        return request(port, "/readyz")[0] == 200

    try:
        for block in blocks:
            for _ in range(2 if block.startswith(NIGHTLY) else not block.startswith(NOT_RUN)):
                print(block.replace(":8066", f":{port}"), file=shell.stdin, flush=True)
            if block.startswith("nextevent serve"):
                eventually(is_serving, seconds=400)
        shell.communicate("jobs -p | xargs -r kill; wait\n", timeout=120)
    finally:
        if shell.returncode != 0:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, err.read_text()
    return out.read_text()
