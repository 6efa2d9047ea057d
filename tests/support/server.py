"""A real `nextevent serve`, and calls to any server's API."""

import asyncio
import json
import signal
import subprocess

from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.embedded.standalone import Standalone
from nextevent.settings.loading import load_settings
from nextevent.web.app import make_app
from nextevent.web.audit import Audit
from nextevent.web.guard import Guard
from nextevent.web.server import listen, serving
from tests.support.cluster import WorkerProcess
from tests.support.commands import NEXTEVENT, eventually
from tests.support.http import request


class Client:
    def __init__(self, port, token=None):
        self.port, self._headers = port, {"Authorization": f"Bearer {token}"} if token else {}

    def call(self, method, path, body=None, **headers):
        text = body if isinstance(body, bytes | None) else json.dumps(body)
        status, answer = request(self.port, path, method, text, self._headers | headers)
        return status, json.loads(answer) if answer[:1] in ("{", "[") else answer

    def ok(self, method, path, body=None):
        status, answer = self.call(method, path, body)
        assert status == 200, answer
        return answer

    def post(self, events):
        return self.ok("POST", "/v1/events", events)

    def recommend(self, **question):
        return self.ok("POST", "/v1/recommend", question)

    def items(self, **question):
        return [entry["item"] for entry in self.recommend(**question)["items"]]


def serve_in_process(calls, service_class=Standalone, state=None, **flags):
    """Runs `calls(client)` against a server in this process. Returns the service."""

    async def run():
        settings = load_settings({"port": 0} | flags)
        service = service_class(Embedded(settings, state, "serving"))
        listener = listen(settings.server)
        guard = Guard(settings.server)
        app = make_app(service, guard, Audit(settings.server.audit_file, guard))
        async with serving(app, listener, settings.server, service.stop):
            running = asyncio.create_task(service.run())
            try:
                await asyncio.to_thread(calls, Client(listener.getsockname()[1]))
            finally:
                service.stop()
                await running
        return service

    return asyncio.run(run())


class Servers:
    def __init__(self, folder, launch=subprocess.Popen):
        self.folder, self._launch, self._started = folder, launch, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._started:
            server.stop(signal.SIGKILL)

    def start(self, *flags, environment=None, port=None, program=NEXTEVENT):
        command = [*program, "serve", *flags]
        self._started.append(
            WorkerProcess(command, self.folder / "state", environment, port, self._launch)
        )
        eventually(self._started[-1].is_ready)
        return self._started[-1]
