"""The calls of Confluent's schema registry that Tocsin makes, as its API reference describes them."""

import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.broker_tls import PASSWORD, USERNAME
from tocsin.net.auth import basic_authorization

_FIELDS = [{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"], "default": None}]
_SCHEMAS = {7: {"type": "record", "name": "Order", "fields": _FIELDS}}
_SCHEMAS[8] = {"type": "record", "name": "Refund", "fields": [{"name": "of", "type": "Order"}]}
_REFERENCES = {8: [{"name": "Order", "subject": "shop/order", "version": 2}]}
# Schema 7, then id 3 and the union's second branch with "hi": Avro doubles each number.
ORDER_BYTES = b"\0\0\0\0\x07" + b"\x06" + b"\x02\x04hi"


@asynccontextmanager
async def schema_registry():
    served = []

    async def schema(request):
        wanted = int(request.match_info["id"])
        if request.headers.get("Authorization") != basic_authorization(USERNAME, PASSWORD):
            return web.json_response({"error_code": 401, "message": "Unauthorized"}, status=401)
        if wanted not in _SCHEMAS:
            return web.json_response({"error_code": 40403, "message": "Schema not found"}, status=404)
        served.append(wanted)
        return web.json_response({"schema": json.dumps(_SCHEMAS[wanted]), "references": _REFERENCES.get(wanted)})

    async def subject(request):
        assert (request.match_info["subject"], request.match_info["version"]) == ("shop/order", "2")
        return web.json_response({"schema": json.dumps(_SCHEMAS[7])})

    app = web.Application()
    app.router.add_get("/schemas/ids/{id}", schema)
    app.router.add_get("/subjects/{subject}/versions/{version}", subject)
    async with TestServer(app, host="127.0.0.1") as server:
        yield SimpleNamespace(url=str(server.make_url("/")), served=served)
