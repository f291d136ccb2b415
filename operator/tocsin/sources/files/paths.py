"""Which files of a folder a source watches, and what can happen to them."""

from collections.abc import Iterator
from enum import IntEnum
from pathlib import PurePosixPath

from pydantic import Field

from tocsin.core.spec import Fault, Spec
from tocsin.languages.evaluation.patterns import Pattern, compile_pattern
from tocsin.sources.base import SourceContext


class Op(IntEnum):
    CREATE = 1
    WRITE = 2
    REMOVE = 4
    RENAME = 8
    CHMOD = 16


class WatchPathConfig(Spec):
    """Which files to watch. Subfolders are not entered."""

    directory: str = Field(description="The folder, as an absolute path.")
    path: str = Field("", description="The name of one file in it.")
    path_regexp: Pattern | None = Field(None, description="An RE2 pattern, searched for in each file's name.")

    def faults(self) -> Iterator[Fault]:
        if not self.directory.startswith("/"):
            yield Fault(("directory",), "must be an absolute path")
        if bool(self.path) == bool(self.path_regexp):
            yield Fault((), "give exactly one of path and pathRegexp")
        elif "/" in str(PurePosixPath(self.path)):
            yield Fault(("path",), "must be a bare file name: put the folder in directory")

    @property
    def text(self) -> str:
        return f"{PurePosixPath(self.directory)}/{self.path or f'({self.path_regexp})'}"

    def matches(self, name: str) -> bool:
        return (
            compile_pattern(self.path_regexp)(_readable(name))
            if self.path_regexp
            else name == PurePosixPath(self.path).name
        )


def is_text(context: SourceContext, name: str) -> bool:
    """Counts a name that no event can hold."""
    if _readable(name) != name:
        context.dropped("bad_message", "a file was passed over: its name is not UTF-8")
    return _readable(name) == name


def _readable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")
