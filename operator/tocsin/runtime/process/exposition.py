"""Prometheus's text format. Its client library loads a web server, and cannot pause between a pool's members."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from tocsin.runtime.telemetry.counters import BUCKET_SECONDS, Timings

# Type, label names, meaning.
Description = tuple[str, tuple[str, ...], str]

_EDGES = [f'le="{edge}"' for edge in (*BUCKET_SECONDS, "+Inf")]
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})
_PIECE_BYTES = 32 << 10


class Exposition:
    """Takes samples in any order, and keeps those of one metric together."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[bytes]] = {}

    def add(self, name: str, description: Description, labels: tuple[str, ...], value: float | Timings) -> None:
        kind, label_names, meaning = description
        if (pieces := self._pieces.get(name)) is None:
            pieces = self._pieces[name] = [f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n".encode()]
        pairs = [f'{key}="{text.translate(_ESCAPES)}"' for key, text in sorted(zip(label_names, labels, strict=True))]
        lines = "".join(_lines(name, kind, pairs, value)).encode(errors="replace")
        if len(pieces[-1]) < _PIECE_BYTES:
            pieces[-1] += lines
        else:
            pieces.append(lines)

    def pieces(self) -> list[bytes]:
        """Never joined, since a pool's take many megabytes."""
        return [piece for pieces in self._pieces.values() for piece in pieces]


def _lines(name: str, kind: str, pairs: list[str], value: float | Timings) -> Iterator[str]:
    labels = f"{{{','.join(pairs)}}}" if pairs else ""
    if not isinstance(value, Timings):
        yield f"{name}{labels} {float(value)}\n"
        return
    if kind == "histogram":
        for edge, count in zip(_EDGES, accumulate(value.buckets), strict=True):
            yield f"{name}_bucket{{{edge},{labels[1:]} {count}.0\n"
    yield f"{name}_count{labels} {sum(value.buckets)}.0\n"
    # Each summary is in milliseconds.
    yield f"{name}_sum{labels} {value.total * (1000.0 if kind == 'summary' else 1.0)}\n"


def process_figures() -> Iterator[tuple[str, str, str, float]]:
    """The name, type, meaning and value of those that every Prometheus client gives. Only Linux has them."""
    with suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        booted = int(Path("/proc/stat").read_bytes().partition(b"\nbtime ")[2].split()[0])
        ticks, page = os.sysconf("SC_CLK_TCK"), resource.getpagesize()
        started, cpu = booted + int(fields[19]) / ticks, (int(fields[11]) + int(fields[12])) / ticks
        yield "process_virtual_memory_bytes", "gauge", "Virtual memory size in bytes.", int(fields[20])
        yield "process_resident_memory_bytes", "gauge", "Resident memory size in bytes.", int(fields[21]) * page
        yield "process_start_time_seconds", "gauge", "When the process started, as a Unix time.", started
        yield "process_cpu_seconds_total", "counter", "User and system CPU time in seconds.", cpu
        yield "process_open_fds", "gauge", "Open file descriptors.", len(list(Path("/proc/self/fd").iterdir()))
        yield "process_max_fds", "gauge", "The most that may be open.", resource.getrlimit(resource.RLIMIT_NOFILE)[0]
