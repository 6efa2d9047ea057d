"""Listening for HTTP, on this machine only unless told otherwise.

Taking the port is apart from serving on it, so that a worker knows its address before it joins its
group. A port that was asked for is never swapped for another; only the default is.
"""

import asyncio
import errno
import ipaddress
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings

DEFAULT_PORT = 8066


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(server: ServerSettings) -> socket.socket:
    """Take the port. Do this first, so that a mistake is reported before any slow work."""
    host = server.host
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    port = DEFAULT_PORT if server.port is None else server.port
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if server.port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((host, 0), family=family, backlog=1024)
        cause = (error.strerror or "").partition(" (")[0]
        raise SettingsError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None


def address_of(listener: socket.socket, host: str, advertise: str | None) -> str:
    """Where other workers, and people, reach this server."""
    if advertise:
        return advertise.rstrip("/")
    if host in ("0.0.0.0", "::", ""):  # Every interface, which is no address to call.
        host = socket.getfqdn()
    if ":" in host:
        host = f"[{host}]"
    port = listener.getsockname()[1]
    return f"http://{host}:{port}"


@asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, stop: Callable[[], None]
) -> AsyncIterator[None]:
    """Answer requests while the block runs. SIGTERM and SIGINT call `stop`."""
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    # No access log, because paths can name subjects.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
