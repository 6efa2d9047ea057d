"""Listening for HTTP, on this machine only unless told otherwise."""

import errno
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from nextevent.errors import SettingsError
from nextevent.settings import Settings

DEFAULT_PORT = 8066


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(settings: Settings) -> socket.socket:
    """Take the port. Do this first, so that a mistake is reported before any slow work."""
    host = settings.host
    if not is_loopback(host) and not settings.no_auth:
        raise SettingsError(
            f"--host {host} would let other machines in, with no token asked. "
            "Pass --no-auth if the network is trusted."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    port = DEFAULT_PORT if settings.port is None else settings.port
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if settings.port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((host, 0), family=family, backlog=1024)
        cause = (error.strerror or "").partition(" (")[0]
        raise SettingsError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None


@asynccontextmanager
async def serving(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    # No access log, because paths can name subjects.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
