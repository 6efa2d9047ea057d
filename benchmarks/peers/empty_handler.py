"""An aiohttp server whose one handler does nothing. Takes PORT, and optionally --uvloop."""

import sys

import uvloop
from aiohttp import web


async def nothing(_):
    return web.Response()


app = web.Application()
app.add_routes([web.post("/v1/recommend", nothing), web.get("/readyz", nothing)])
loop = uvloop.new_event_loop() if "--uvloop" in sys.argv else None
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None, loop=loop)
