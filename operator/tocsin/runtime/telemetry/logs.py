"""Structured logs on standard error, which no fault can flood."""

import logging
import sys
import time
from dataclasses import dataclass

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from tocsin.core.printable import json_line, printable

_BURST = 5
_WINDOW_SECONDS = 30
_MOST_KINDS = 1000


@dataclass(slots=True)
class _Window:
    ends: float
    count: int = 0


class _Throttle:
    """Lets a few warnings of each kind through in a window. The next one to pass says how many were held back."""

    def __init__(self) -> None:
        self._windows: dict[tuple[object, ...], _Window] = {}

    def __call__(self, _: WrappedLogger, level: str, line: EventDict) -> EventDict:
        if level not in ("warning", "error"):
            return line
        kind = tuple(line.get(name) for name in ("event", "sensor", "trigger", "eventsource", "event_name", "reason"))
        window, now = self._windows.get(kind), time.monotonic()
        if window is None or now > window.ends:
            if window and window.count > _BURST:
                line["similar_not_logged"] = window.count - _BURST
            if len(self._windows) >= _MOST_KINDS:
                self._windows.clear()
            window = self._windows[kind] = _Window(now + _WINDOW_SECONDS)
        window.count += 1
        if window.count > _BURST:
            raise structlog.DropEvent
        return line


class _LibraryLogs(logging.Handler):
    """A library's own words can quote a URL with a password, so they are shown at debug level only."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().debug(record.getMessage(), library=record.name, exc_info=record.exc_info)


def _as_json(_: WrappedLogger, __: str, line: EventDict) -> str:
    return json_line(line, enc_hook=str)


def _made_printable(_: WrappedLogger, __: str, line: EventDict) -> EventDict:
    """Keys, IDs and causes quote events, whose text must not steer the terminal or forge a line."""
    traceback = line.pop("exception", "")
    line = {printable(name): printable(value) if isinstance(value, str) else value for name, value in line.items()}
    if traceback:
        line["exception"] = "\n".join(f"  {printable(each)}" for each in traceback.split("\n"))
    return line


def configure(level: str, as_json: bool) -> None:
    render: list[Processor] = [structlog.processors.format_exc_info, _as_json]
    if not as_json:
        plain = structlog.dev.plain_traceback
        render = [
            structlog.processors.format_exc_info,
            _made_printable,
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=plain),
        ]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            _Throttle(),
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso" if as_json else "%H:%M:%S", utc=as_json, key="timestamp"),
            *render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryLogs()], level=logging.WARNING, force=True)
