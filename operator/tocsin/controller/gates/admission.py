"""The validating webhook. It refuses only what it knows to be wrong: when in doubt, it lets a resource in."""

import asyncio

import msgspec
from aiohttp import web

from tocsin.controller.checks import Checked, Checks
from tocsin.controller.names import Manifest
from tocsin.controller.status.conditions import describe_faults

# The chart has the API server wait 10 s.
_COMPILE_SECONDS, _ANSWER_SECONDS = 4, 8
# Checks take turns with those of the operator's passes, which must not starve.
_MOST_WAITING = 16
_LARGEST_REVIEW = 8 << 20
_MOST_WARNINGS = 20
_UNCHECKED = "Tocsin had no time to check this, so see its status"


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    object: Manifest
    old_object: Manifest | None = None


class _Review(msgspec.Struct):
    request: _Request


class Admission:
    def __init__(self, checks: Checks) -> None:
        self._checks, self._waiting = checks, 0

    def app(self) -> web.Application:
        app = web.Application(client_max_size=_LARGEST_REVIEW)
        app.add_routes([web.post("/validate", self._answer)])
        return app

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            asked = msgspec.json.decode(await request.read(), type=_Review).request
        except (msgspec.DecodeError, RecursionError):
            raise web.HTTPBadRequest(text="that is no AdmissionReview\n") from None
        response: Manifest = {"uid": asked.uid, "allowed": True}
        # A resource that is invalid already can still be labelled, suspended and deleted.
        if asked.old_object is None or _substance(asked.old_object) != _substance(asked.object):
            response |= _verdict(await self._check(asked.object))
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    async def _check(self, document: Manifest) -> Checked | None:
        if self._waiting >= _MOST_WAITING:
            return None
        self._waiting += 1
        try:
            return await asyncio.wait_for(self._checks.once(document, _COMPILE_SECONDS), _ANSWER_SECONDS)
        except TimeoutError:
            return None
        finally:
            self._waiting -= 1


def _substance(document: Manifest) -> object:
    spec = document.get("spec")
    return spec | {"suspend": None} if isinstance(spec, dict) else spec


def _verdict(checked: Checked | None) -> Manifest:
    if checked is None or checked.ran_out_of_time:
        return {"warnings": [_UNCHECKED]}
    # A warning travels in a header, so it is one line.
    warnings = [" ".join(describe_faults([fault]).split()) for fault in checked.faults if fault.warning]
    verdict: Manifest = {"warnings": warnings[:_MOST_WARNINGS]}
    if errors := [fault for fault in checked.faults if not fault.warning]:
        verdict |= {"allowed": False, "status": {"code": 400, "message": describe_faults(errors)}}
    return verdict
