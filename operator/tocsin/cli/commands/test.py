"""tocsin test"""

import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Strict
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable


def command(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Test files, or folders to search for NAME.test.yaml.", show_default=False
        ),
    ],
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="TOCSIN_JUNIT", help="Also write the results as JUnit XML.")
    ] = None,
    only: Annotated[
        str, typer.Option(metavar="TEXT", envvar="TOCSIN_ONLY", help="Run only the tests whose name holds this.")
    ] = "",
    strict: Strict = False,
) -> None:
    """Run tests of Sensors: timed events in, firings expected. Needs no cluster, and performs no action."""
    from tocsin.offline.suites.junit import junit_xml
    from tocsin.offline.suites.runner import find_tests, run_file

    # Once each, though several test files may name one manifest.
    @cache
    def warn(warning: str) -> None:
        print(warning, file=sys.stderr)

    results = []
    for path in find_tests(paths):
        for result in run_file(path, only, strict=strict, warn=warn):
            results.append(result)
            verdict = "ERROR" if result.broken else "FAIL" if result.report else "ok"
            print(printable(f"{verdict:5} {result.file}: {result.name}"))
            for entry in result.report:
                print(textwrap.indent("\n".join(map(printable, entry.split("\n"))), " " * 8))
    if not results:
        raise TocsinError(f"no test's name holds {only!r}")
    failed = sum(bool(result.report) for result in results)
    print(f"{len(results) - failed} passed, {failed} failed")
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(junit_xml(results))
        except OSError as error:
            raise TocsinError(f"cannot write {junit}: {error.strerror}") from None
    if failed:
        raise typer.Exit(1)
