"""An aiohttp server whose one handler does nothing. Takes PORT."""

import sys

from aiohttp import web


async def nothing(_):
    return web.Response()


app = web.Application()
app.add_routes([web.post("/v1/recommend", nothing), web.get("/readyz", nothing)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None)
