"""The entry point. A command's module is imported only when it is needed, which keeps pods small and quick to start."""

import importlib
import sys
from io import TextIOWrapper

import typer

from tocsin import __version__
from tocsin.cli.slimming import import_slimly
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable

# Each is a module of this package whose `command` is a function or, for subcommands, a Typer.
COMMANDS = (
    "run", "validate", "replay", "test", "migrate",
    "emit", "tap", "state", "why", "firings", "pending", "failed", "backfill", "console",
    "backup", "restore", "operator", "pod", "pool",
)  # fmt: skip
# Those whose module is in a folder of that package.
_FOLDERS = dict.fromkeys(("firings", "pending", "failed", "backfill"), "delivery.")
_FOLDERS |= dict.fromkeys(("backup", "restore"), "lasting.")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tocsin {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Print the version."),
) -> None:
    """Turn events into actions, on Kubernetes or on this machine."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(name="tocsin", no_args_is_help=True, pretty_exceptions_enable=False, callback=_root)
    for name in names:
        command = importlib.import_module(f"tocsin.cli.commands.{_FOLDERS.get(name, '')}{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, hidden=name in ("pod", "pool"))(command)
    return app


def main() -> None:
    # Output is UTF-8 in any locale, as input is, so what one command writes the next can read.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    if asked in (("pod",), ("pool",), ("run",)):
        import_slimly()
    try:
        build(asked or COMMANDS)()
    except TocsinError as error:
        print("\n".join(map(printable, f"tocsin: {error}".split("\n"))), file=sys.stderr)
        sys.exit(1)
