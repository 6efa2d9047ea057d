"""A worker's health checks and metrics."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from nextevent.runtime.kafka.worker import Worker


def health_routes(worker: Worker) -> list[web.RouteDef]:
    registry = CollectorRegistry()
    registry.register(worker.metrics)
    ProcessCollector(registry=registry)
    return [
        _check("/healthz", worker.trouble),
        _check("/readyz", worker.unreadiness),
        web.get("/metrics", make_aiohttp_handler(registry)),
    ]


def _check(path: str, problem_of: Callable[[], str | None]) -> web.RouteDef:
    async def answer(_: web.Request) -> web.Response:
        if problem := problem_of():
            return web.json_response({"status": "failing", "detail": problem}, status=503)
        return web.json_response({"status": "ok"})

    return web.get(path, answer)
