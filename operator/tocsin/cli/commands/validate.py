"""tocsin validate"""

from tocsin.cli.options import Paths, Recursive, Strict, counted, load_or_exit
from tocsin.core.errors import TocsinError


def command(paths: Paths, strict: Strict = False, recursive: Recursive = False) -> None:
    """Check manifests, and report every fault with its file, line and field."""
    manifests = load_or_exit(paths, strict=strict, recursive=recursive)
    counts = {"EventBus": len(manifests.buses), "EventSource": len(manifests.sources), "Sensor": len(manifests.sensors)}
    counts["SensorPool"] = len(manifests.pools)
    if not any(counts.values()):
        raise TocsinError(f"found no EventBus, EventSource or Sensor in {', '.join(paths)}")
    summary = ", ".join(counted(count, kind) for kind, count in counts.items() if count)
    warnings = f" ({counted(len(manifests.problems), 'warning')})" if manifests.problems else ""
    print(f"Valid: {summary}{warnings}")
