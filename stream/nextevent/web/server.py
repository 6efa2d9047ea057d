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
from functools import partial

from aiohttp import web

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings
from nextevent.web.connections import Connection, Connections

DEFAULT_PORT = 8066
_BACKLOG = 1024
# Each takes a file some turns of the loop before it can close another, so a flood must come slowly.
_ACCEPTED_AT_ONCE = 16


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
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if server.port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((host, 0), family=family, backlog=_BACKLOG)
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
    app: web.Application, listener: socket.socket, server: ServerSettings, stop: Callable[[], None]
) -> AsyncIterator[None]:
    """Answer requests while the block runs. SIGTERM and SIGINT call `stop`."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # On Windows.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    runner = web.AppRunner(app, shutdown_timeout=2)
    await runner.setup()
    assert runner.server is not None
    connections = Connections(server)
    connect = partial(Connection, runner.server, connections)
    accepting = await loop.create_server(connect, sock=listener, backlog=_ACCEPTED_AT_ONCE)
    # The loop takes its one number for both, and has just shortened the kernel's queue.
    listener.listen(_BACKLOG)
    sweeping = asyncio.create_task(connections.keep_sweeping())
    try:
        yield
    finally:
        sweeping.cancel()
        accepting.close()
        await runner.cleanup()
