"""Arguments and options that commands share."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.core.printable import counted as counted

if TYPE_CHECKING:
    from tocsin.resources.loading.manifests import Manifests

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Manifests: files, folders, or - for standard input.", show_default=False),
]
Recursive = Annotated[
    bool, typer.Option("--recursive", "-R", envvar="TOCSIN_RECURSIVE", help="Also read the folders within a folder.")
]
AllowSave = Annotated[
    bool,
    typer.Option(
        "--allow-save",
        envvar="TOCSIN_ALLOW_SAVE",
        help="Let the console's editor write these files. It takes the token in the address that is printed.",
    ),
]
AsSubject = Annotated[
    str | None,
    typer.Option(
        "--as",
        metavar="SOURCE/EVENT",
        envvar="TOCSIN_AS",
        help="The file holds this event's plain data: JSON Lines, a JSON array, or CSV with a header.",
    ),
]
Strict = Annotated[
    bool, typer.Option("--strict", envvar="TOCSIN_STRICT", help="Treat unknown and duplicate fields as errors.")
]


def load_or_exit(
    paths: Sequence[str],
    *,
    strict: bool = False,
    need_references: bool = False,
    cross_check: bool = True,
    recursive: bool = False,
) -> "Manifests":
    """Print the problems, and exit with status 1 unless they are all warnings."""
    from tocsin.resources.loading.manifests import load

    return exit_on_faults(
        load(paths, strict=strict, need_references=need_references, cross_check=cross_check, recursive=recursive)
    )


def exit_on_faults(manifests: "Manifests") -> "Manifests":
    for problem in manifests.problems:
        print(problem, file=sys.stderr)
    if not manifests.ok:
        errors = sum(not problem.warning for problem in manifests.problems)
        print(f"{counted(errors, 'error')} found", file=sys.stderr)
        raise typer.Exit(1)
    return manifests


def subject_of(text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    source, _, name = text.partition("/")
    if not (source and name):
        raise typer.BadParameter("write it as SOURCE/EVENT, such as plant/telemetry", param_hint="--as")
    return source, name
