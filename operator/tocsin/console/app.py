"""The console port."""

from aiohttp import web

from tocsin.runtime.process import Process


def console_app(process: Process) -> web.Application:
    return web.Application()
