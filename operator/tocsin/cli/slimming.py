"""Keeps two libraries from loading large ones that a process which runs Sensors may never use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


@contextmanager
def _as_if_missing(module: str) -> Iterator[None]:
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]


def import_slimly() -> None:
    if "rich" not in sys.modules:
        # It takes 3 MiB, for coloured tracebacks that Tocsin does not use.
        with _as_if_missing("rich"):
            import_module("structlog")
    # A request through a proxy needs aiohttp, and its import should not hold up a Sensor that leads.
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ)
    if "aiohttp" not in sys.modules and not has_proxy:
        # It takes 11 MiB, for WebSocket URLs. Those still work.
        with _as_if_missing("aiohttp"):
            transport = import_module("nats.aio.transport")
        vars(transport).update({name: _OnFirstUse(name) for name in ("aiohttp", "multidict")})
