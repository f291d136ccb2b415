"""tocsin validate"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import Paths, Recursive, Strict, counted, load_or_exit
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable

if TYPE_CHECKING:
    from tocsin.resources.loading.manifests import Manifests


def command(
    paths: Paths,
    strict: Strict = False,
    recursive: Recursive = False,
    against: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TOCSIN_AGAINST",
            metavar="PATH",
            help="The manifests that run now: warn of the state that the change discards. With --strict, fail on it.",
        ),
    ] = None,
) -> None:
    """Check manifests, and report every fault with its file, line and field."""
    manifests = load_or_exit(paths, strict=strict, recursive=recursive)
    counts = {"EventBus": len(manifests.buses), "EventSource": len(manifests.sources), "Sensor": len(manifests.sensors)}
    counts["SensorPool"] = len(manifests.pools)
    if not any(counts.values()):
        raise TocsinError(f"found no EventBus, EventSource or Sensor in {', '.join(paths)}")
    summary = ", ".join(counted(count, kind) for kind, count in counts.items() if count)
    costs = _costs(manifests, against, recursive) if against else []
    for cost in costs:
        print(f"{'error' if strict else 'warning'}: {printable(cost)}", file=sys.stderr)
    if costs and strict:
        raise typer.Exit(1)
    count = len(manifests.problems) + len(costs)
    warnings = f" ({counted(count, 'warning')})" if count else ""
    print(f"Valid: {summary}{warnings}" + (". No state is discarded" if against and not costs else ""))


def _costs(new: "Manifests", paths: list[str], recursive: bool) -> list[str]:
    from tocsin.resources.loading.against import costs
    from tocsin.resources.loading.manifests import load

    old = load(paths, cross_check=False, recursive=recursive)
    if errors := [str(problem) for problem in old.problems if not problem.warning]:
        raise TocsinError("\n".join(["the manifests of --against have errors:", *errors]))
    if not (old.buses or old.sources or old.sensors):
        raise TocsinError(f"found no EventBus, EventSource or Sensor in {', '.join(paths)}")
    return list(costs(old, new))
