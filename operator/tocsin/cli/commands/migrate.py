"""tocsin migrate"""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import Paths, Recursive, counted

if TYPE_CHECKING:
    from tocsin.resources.migration.migrate import Migration

Write = Annotated[bool, typer.Option("--write", envvar="TOCSIN_WRITE", help="Rewrite the files, and print nothing.")]


def command(paths: Paths, write: Write = False, recursive: Recursive = False) -> None:
    """Rewrite Argo Events manifests for Tocsin, and say what will behave differently.

    The new manifests go to standard output, with comments and layout kept, and the report to standard error.
    """
    if write and "-" in paths:
        raise typer.BadParameter("standard input cannot be rewritten: leave out --write")
    kinds: Counter[str] = Counter()
    resources, separator = 0, ""
    for migration in _migrations(paths, write, recursive):
        for remark in migration.remarks:
            print(remark, file=sys.stderr)
        kinds.update(remark.kind for remark in migration.remarks)
        resources += migration.resources
        if migration.has_manifests and not write:
            sys.stdout.buffer.write((separator + migration.text).encode())
            separator = "---\n" if migration.text.endswith("\n") else "\n---\n"
    sys.stdout.flush()
    summary = (
        f"{counted(resources, 'resource')} migrated: {counted(kinds['differs'], 'difference')}, "
        f"{counted(kinds['warning'], 'warning')}, {counted(kinds['error'], 'error')}"
    )
    print(summary if resources or kinds else "no Argo Events resources found", file=sys.stderr)
    if kinds["error"]:
        raise typer.Exit(1)


def _migrations(paths: list[str], write: bool, recursive: bool) -> Iterator["Migration"]:
    from tocsin.resources.loading.manifests import load
    from tocsin.resources.migration.migrate import Migration, Remark

    for path in dict.fromkeys(paths):
        if path == "-" or not Path(path).is_dir():
            yield _migrate_file(path, write)
            continue
        # The same files that every other command would read.
        folder = load([path], cross_check=False, recursive=recursive)
        unread = [Remark.of(problem) for problem in folder.problems if not problem.line]
        yield Migration(remarks=unread)
        yield from (_migrate_file(str(file), write) for file in folder.files)


def _migrate_file(path: str, write: bool) -> "Migration":
    from tocsin.resources.migration.migrate import Migration, Remark, migrate

    name = "<stdin>" if path == "-" else path
    try:
        text = (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode("utf-8-sig")
        migration = migrate(text, name)
        if write and migration.text != text:
            _replace(Path(path).resolve(), migration.text)
    except UnicodeDecodeError:
        return Migration(remarks=[Remark(name, 0, "error", (), "is not UTF-8 text: save it as UTF-8")])
    except OSError as error:
        return Migration(remarks=[Remark(name, 0, "error", (), f"is left as it is: {error.strerror}")])
    return migration


def _replace(file: Path, text: str) -> None:
    """A full disk or a kill must not leave half a manifest."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".tocsin-") as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(text.encode())
        shutil.copymode(file, draft)
        draft.replace(file)
